import { post } from "../api.js";
import { button, heading, html, patch, pill, table } from "../dom.js";
import { counted, number, rate, sentence, stateName, stateTone } from "../format.js";
import { refresh } from "../state.js";

const STARTERS = new Set(["SDR", "SVR", "RQSTR", "CLUSSDR"]);

export function channelsView() {
  const list = html("section.card");
  const update = (overview) => {
    const backlog = (channel) => overview.routes.find((route) => route.channel === channel.name)?.backlog;
    const partner = (channel) =>
      channel.type === "SVRCONN"
        ? counted(overview.clients[channel.name], "client")
        : channel.partner || channel.connection_name;
    const between = (cell) => (channel) => channel.type !== "SVRCONN" && cell(channel);
    const columns = [
      ["Channel", (channel) => [html("strong", channel.name), html("span.muted", ` ${channel.type}`)]],
      ["State", (channel) => pill(stateTone(channel.state), stateName(channel.state))],
      ["Partner", partner],
      ["Rate", between((channel) => rate(channel.rate)), "number"],
      ["Backlog", (channel) => backlog(channel) !== undefined && number(backlog(channel)), "number"],
      ["In doubt", between((channel) => number(channel.in_doubt)), "number"],
      ["Link", detail, "wraps"],
      ["", channelButton, "number"],
    ];
    patch(
      list,
      table(
        columns,
        overview.channels.filter((channel) => channel.type !== "CLNTCONN"),
        "No channels are defined.",
      ),
    );
  };
  return { node: html(".stack", heading("Channels"), list), update };
}

export function channelButton({ name, type, state }) {
  const starts = state === "STOPPED" || (state === "INACTIVE" && STARTERS.has(type));
  return button(starts ? "primary" : "", starts ? "Start" : "Stop", async () => {
    if (!starts && !confirm(`Stop channel ${name}? It carries nothing until it is started again.`)) return null;
    await post("channel", { action: starts ? "start" : "stop", name });
    refresh();
    return `Channel ${name} was told to ${starts ? "start" : "stop"}.`;
  });
}

function detail({ problem, link }) {
  if (problem) return [html(".toned.bad", `${sentence(problem.cause)}.`), html(".muted", problem.remedy)];
  if (!link) return null;
  const roundTrip = ((link.round_trip_us ?? 0) / 1000).toFixed(1);
  return html(
    ".muted",
    `${link.transport} to ${link.remote_address}, ${roundTrip} ms, ${link.loss_percent.toFixed(1)}% loss`,
  );
}
