import { get, post } from "../api.js";
import { card, failure, form, heading, html, link, pill, table } from "../dom.js";
import { number } from "../format.js";
import { messageRow } from "./messages.js";

export function findView() {
  const node = html(
    ".stack",
    heading("Find a message"),
    question("Is it on this queue manager?", "Message id or correlation id, in hex", "Search", search),
    question("Where would it stop on its way?", "QUEUE or QUEUE@QMGR", "Trace", trace),
  );
  return { node };
}

function question(title, hint, verb, answer) {
  const input = html("input.grow.mono", { placeholder: hint, "aria-label": hint, required: "", spellcheck: "false" });
  const output = html(".stack");
  return card(
    title,
    null,
    html(
      ".padded.stack",
      form("row", output, () => answer(input.value), input, html("button.primary", verb)),
      output,
    ),
  );
}

async function search(id) {
  const { found, unsearched } = await get("find", { id });
  return [
    found.map(({ queue, message }) =>
      card(["On ", html("a", { href: link("queues", queue) }, queue)], null, messageRow(message)),
    ),
    found.length === 0 &&
      html("p", "No available message has that id. It may have been got or sent on, or have expired."),
    unsearched.map(({ queue, why }) => html("p.muted", `It could also be on ${queue}: ${why}.`)),
  ];
}

async function trace(destination) {
  const hops = await post("route", { destination });
  const { problem } = hops.at(-1);
  const columns = [
    ["Queue manager", (hop) => html("strong", hop.queue_manager)],
    ["Queue", (hop) => hop.queue],
    ["Depth", (hop) => number(hop.depth), "number"],
    ["Channel", (hop) => hop.channel],
    ["", (hop) => (hop.problem ? pill("bad", "Stops here") : pill("good", hop.channel ? "Passes" : "Arrives"))],
  ];
  return [html(".card", table(columns, hops)), problem && failure(problem)];
}
