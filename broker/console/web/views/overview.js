import { card, heading, html, link, patch, pill, tile } from "../dom.js";
import { bytes, counted, number, rate, sum } from "../format.js";
import { map } from "../map.js";
import { findingRows } from "./findings.js";
import { busiest, queueTable } from "./queues.js";

const MOST_FINDINGS = 20;
const MOST_QUEUES = 6;

export function overviewView() {
  const node = html(".stack");
  const update = (overview) =>
    patch(
      node,
      heading(overview.name, verdict(overview.attention)),
      attention(overview),
      tiles(overview),
      card("Network", html("a", { href: link("channels") }, "All channels"), map(overview)),
      card(
        "Busiest queues",
        html("a", { href: link("queues") }, "All queues"),
        queueTable(busiest(overview.queues).slice(0, MOST_QUEUES), overview),
      ),
    );
  return { node, update };
}

function verdict(findings) {
  const stuck = findings.filter((finding) => finding.stuck).length;
  const others = findings.length - stuck;
  return [stuck > 0 && pill("bad", `${stuck} stuck`), others > 0 && pill("warn", `${others} to watch`)];
}

function attention(overview) {
  const rest = overview.attention.length - MOST_FINDINGS;
  if (overview.attention.length === 0) {
    return html(
      ".notice.good",
      html("strong", "Nothing is stuck. "),
      "No route is blocked, no queue is full, and there are no dead letters.",
    );
  }
  const rows = findingRows(overview.attention.slice(0, MOST_FINDINGS), overview);
  return html(
    "section.card",
    { "aria-label": "Needs attention" },
    rows,
    rest > 0 && html("p.empty", `And ${rest} more.`),
  );
}

function tiles({ queues, routes, channels, store }) {
  const depth = sum(queues, (queue) => queue.depth);
  const backlog = sum(routes, (route) => route.backlog);
  const links = channels.filter((channel) => !channel.type.endsWith("CONN") && channel.state !== "INACTIVE");
  const running = links.filter((channel) => channel.state === "RUNNING").length;
  return html(
    ".columns.tiles",
    tile("Messages held", number(depth), `${number(backlog)} for other sites`),
    tile(
      "Arriving",
      rate(sum(queues, (queue) => queue.in_rate)),
      `${rate(sum(queues, (queue) => queue.out_rate))} leaving`,
    ),
    tile(
      "Channels running",
      `${running} of ${links.length}`,
      `${counted(
        sum(links, (channel) => channel.in_doubt),
        "message",
      )} in doubt`,
    ),
    tile(
      "Time to sync",
      store.sync_ms === null ? "Idle" : `${store.sync_ms.toFixed(2)} ms`,
      `${counted(store.stalls, "stall")} since the start`,
    ),
    tile("Disk free", bytes(store.disk_free_bytes), `${bytes(store.reserve_bytes)} more in reserve`),
  );
}
