// The message browser. It removes nothing, and loads a page only when asked.

import { get } from "../api.js";
import { button, facts, failure, html, pill } from "../dom.js";
import { age, bytes, moment } from "../format.js";

const PREVIEW_CHARS = 200;

// `actions` makes what is offered beside each message.
export function browser(queue, actions) {
  const node = html("section.card", { "aria-label": "Messages" });
  const load = async (starts = [0]) => {
    const skip = starts.at(-1);
    const { messages = [], more, error } = await get("messages", { queue, skip }).catch((error) => ({ error }));
    const range = messages.length > 0 && html("span.muted", `${skip + 1} to ${skip + messages.length}`);
    const controls = html(
      ".row",
      range,
      skip > 0 && button("", "Previous", () => load(starts.slice(0, -1))),
      more && button("", "Next", () => load([...starts, skip + messages.length])),
      button("", "Refresh", () => load(starts)),
    );
    const nothing = error ? html(".padded", failure(error)) : html("p.empty", "No messages are available here.");
    const rows = messages.length > 0 ? messages.map((message) => messageRow(message, actions)) : [nothing];
    node.replaceChildren(html("header", html("h2", "Messages"), controls), ...rows);
  };
  load();
  return { node, load };
}

export function messageRow(message, actions) {
  const letter = message.dead_letter;
  const going = letter ? address(letter.queue, letter.qmgr) : message.destinations?.join(", ");
  const preview = message.body?.slice(0, PREVIEW_CHARS) ?? html("span.muted", "Binary data");
  const isCut = message.shown_bytes < message.length;
  return html(
    "details.message",
    html(
      "summary",
      html("span.muted", moment(message.put_time)),
      html("span.preview.mono", preview),
      html(
        ".row",
        going && html("span.muted", `to ${going.slice(0, 60)}`),
        letter && pill("bad", `${letter.reason} ${letter.reason_name}`),
      ),
      html("span.muted.number", bytes(message.length)),
    ),
    html(
      ".padded.columns",
      html(
        ".stack",
        html("pre.body", message.body ?? hexDump(message.body_base64)),
        isCut && html("p.muted", `The first ${bytes(message.shown_bytes)} are shown.`),
        actions?.(message),
      ),
      facts(descriptor(message, going)),
    ),
  );
}

const address = (queue, manager) => (manager ? `${queue}@${manager}` : queue);
const id = (digits) => (/^0*$/.test(digits) ? null : html("code", digits));

function descriptor(message, going) {
  const properties = Object.entries(message.properties).map(([name, value]) => [
    html("code", name.length > 40 ? `${name.slice(0, 39)}…` : name),
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  return [
    ["Message id", id(message.msg_id)],
    ["Correlation id", id(message.correl_id)],
    ["Group id", id(message.group_id)],
    ["Place in group", id(message.group_id) && `number ${message.seq}, offset ${message.offset}`],
    ["Going to", going],
    ["Reply to", address(message.reply_to_queue, message.reply_to_qmgr)],
    ["Put by", [message.user, message.put_appl_name].filter(Boolean).join(", ")],
    ["Delivery", `${message.persistent ? "Persistent" : "Not persistent"}, priority ${message.priority}`],
    ["Format", `${message.format || "None"}, CCSID ${message.ccsid}`],
    ["Expires in", message.expiry_ms === null ? null : age(message.expiry_ms)],
    ["Backed out", message.backout_count || null],
    ...properties,
  ];
}

function hexDump(base64) {
  const lines = atob(base64).match(/.{1,16}/gs);
  const hex = (value, digits) => value.toString(16).padStart(digits, "0");
  const line = (chunk, index) => {
    const pairs = [...chunk].map((char) => hex(char.charCodeAt(0), 2)).join(" ");
    return `${hex(index * 16, 4)}  ${pairs.padEnd(47)}  ${chunk.replace(/[^ -~]/g, ".")}`;
  };
  return lines.map(line).join("\n");
}
