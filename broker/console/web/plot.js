import { html, svg } from "./dom.js";
import { clock } from "./format.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [380, 160, 62, 10, 138];

export function trend(values) {
  const top = Math.max(1, ...values);
  const points = values.map((value, index) => [(110 * index) / (values.length - 1), 21 - (19 * value) / top]);
  return svg("svg.trend", { viewBox: "0 0 110 22", "aria-hidden": "true" }, curve("", points, 22));
}

// Each series is a tone, and a value for each of the times.
export function plot(title, times, series, label) {
  if (times.length < 2) return html("p.empty", "No history yet.");
  const top = roundUp(Math.max(...series.flatMap(([, values]) => values)));
  const x = (time) => LEFT + ((WIDTH - LEFT) * (time - times[0])) / (times.at(-1) - times[0]);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    [0, top / 2, top].map((value) => [
      svg("line.grid", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      svg("text", { x: LEFT - 7, y: y(value) + 4, "text-anchor": "end" }, value ? label(value) : "0"),
    ]),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, clock(times[0])),
    svg("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, clock(times.at(-1))),
    series.map(([tone, values]) =>
      curve(
        tone,
        values.map((value, index) => [x(times[index]), y(value)]),
        BOTTOM,
      ),
    ),
  );
}

function curve(tone, points, floor) {
  if (points.length < 2) return null;
  const line = points.map((point) => point.map((value) => value.toFixed(1))).join(" ");
  const area = `${points[0][0]},${floor} ${line} ${points.at(-1)[0]},${floor}`;
  return svg(`g.${tone}`, svg("polygon.area", { points: area }), svg("polyline.line", { points: line }));
}

// To a number whose half is round too.
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 10].find((factor) => factor * unit >= value) * unit;
}
