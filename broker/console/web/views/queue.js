import { get } from "../api.js";
import { card, failure, heading, html, link, patch, pill, tile } from "../dom.js";
import { age, compact, counted, number, rate } from "../format.js";
import { plot } from "../plot.js";
import { perSecond } from "../state.js";
import { findingRows } from "./findings.js";
import { browser } from "./messages.js";

export function queueView(name) {
  const [summary, plots] = [html(".stack"), html(".columns")];
  const update = async (overview) => {
    const queue = overview.queues.find((it) => it.name === name);
    const findings = overview.attention.filter((finding) => finding.queue === name);
    const rows = findingRows(
      findings.map((finding) => ({ ...finding, queue: null })),
      overview,
    );
    patch(summary, rows.length > 0 && html("section.card", rows), queue && tiles(queue));
    patch(plots, await get("history", { queue: name }).then(history, failure));
  };
  const title = heading([html("a", { href: link("queues") }, "Queues"), html("span.muted", " / "), name]);
  return { node: html(".stack", title, summary, plots, browser(name).node), update };
}

function tiles(queue) {
  return html(
    ".columns.tiles",
    tile("Depth", number(queue.depth), `of ${number(queue.max_depth)}`),
    tile(
      "Oldest",
      age(queue.oldest_age_ms),
      `${number(queue.uncommitted)} uncommitted, ${number(queue.in_doubt)} in doubt`,
    ),
    tile("In", rate(queue.in_rate), counted(queue.output_handles, "writer")),
    tile("Out", rate(queue.out_rate), counted(queue.input_handles, "reader")),
  );
}

function history(samples) {
  const times = samples.map((sample) => sample.time_ms);
  const of = (field) => samples.map((sample) => sample[field]);
  const rates = (field) =>
    of(field)
      .slice(1)
      .map((count, index) => perSecond(samples[index][field], count, times[index + 1] - times[index]));
  const framed = (title, legend, ...rest) => card(title, html(".row", legend), html(".padded", plot(title, ...rest)));
  return [
    framed("Depth", null, times, [["", of("depth")]], compact),
    framed(
      "Messages a second",
      [pill("", "In"), pill("good", "Out")],
      times.slice(1),
      [
        ["", rates("added")],
        ["good", rates("removed")],
      ],
      compact,
    ),
    framed(
      "Oldest age, in seconds",
      null,
      times,
      [["warn", of("oldest_age_ms").map((millis) => millis / 1000)]],
      compact,
    ),
  ];
}
