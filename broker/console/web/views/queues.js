import { heading, html, link, patch, table } from "../dom.js";
import { age, number, rate } from "../format.js";
import { trend } from "../plot.js";

const MOST_ROWS = 200;

export function queuesView() {
  let latest;
  const list = html("section.card");
  const update = (overview) => {
    latest = overview;
    const wanted = filter.value.trim().toUpperCase();
    const queues = busiest(overview.queues, system.checked).filter((queue) =>
      queue.name.toUpperCase().includes(wanted),
    );
    const rest = queues.length - MOST_ROWS;
    patch(
      list,
      queueTable(queues.slice(0, MOST_ROWS), overview),
      rest > 0 && html("p.empty", `And ${rest} more. Narrow the filter.`),
    );
  };
  const oninput = () => latest && update(latest);
  const filter = html("input", {
    type: "search",
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    oninput,
  });
  const system = html("input", { type: "checkbox", oninput });
  return {
    node: html(".stack", heading("Queues", html("label.muted", system, " Empty system queues"), filter), list),
    update,
  };
}

export function busiest(queues, withSystem) {
  const shown = queues.filter((queue) => withSystem || queue.depth > 0 || !queue.name.startsWith("SYSTEM."));
  return shown.sort((one, other) => other.depth - one.depth || other.added - one.added);
}

export function queueTable(queues, overview) {
  const name = (queue) => [
    html("a", { href: link("queues", queue.name) }, queue.name),
    queue.transmission && html("span.muted", " transmission"),
  ];
  const columns = [
    ["Queue", name],
    ["Depth", (queue) => number(queue.depth), "number"],
    ["Of MAXDEPTH", fullness],
    ["Last 5 min", (queue) => trend(overview.trends[queue.name])],
    ["Oldest", (queue) => age(queue.oldest_age_ms), "number"],
    ["In", (queue) => rate(queue.in_rate), "number"],
    ["Out", (queue) => rate(queue.out_rate), "number"],
    ["Readers", (queue) => queue.input_handles, "number"],
  ];
  return table(columns, queues, "No queues to show.");
}

function fullness({ depth, max_depth }) {
  const share = max_depth > 0 ? depth / max_depth : 1;
  const tone = share >= 1 ? "bad" : share >= 0.8 ? "warn" : "";
  return [html(`progress.${tone}`, { value: Math.min(share, 1) }), html("span.muted", `${Math.floor(share * 100)}%`)];
}
