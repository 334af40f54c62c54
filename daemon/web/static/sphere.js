// The view sphere: where the run has looked from, and where the daemon advises looking next.

import { byId, fill, html, svg } from "./dom.js";
import { direction, dot, turned } from "./vectors.js";
import { fixed, sideText } from "./words.js";

const RADIUS = 100;
const MOST_VIEWS = 24;
const MOST_ADVISED = 3;
const STEPS = 48;

const circle = (pointAt) =>
  Array.from({ length: STEPS + 1 }, (_, at) => pointAt((2 * Math.PI * at) / STEPS));
const GRATICULE = [
  ...[-2, -1, 0, 1, 2].map((ring) => circle((angle) => direction(angle, (ring * Math.PI) / 6))),
  ...[0, 1, 2, 3].map((spoke) => circle((angle) => direction((spoke * Math.PI) / 4, angle))),
];

/** From the object to a view's sensor, in the frame of its scene; null if that is not known. */
export function towardSensor({ toward, to_table }) {
  return toward && to_table ? turned(to_table, toward) : toward;
}

export function showSphere(camera, { run, view, advice }) {
  const { axes } = camera;
  const project = (point) => axes.map((axis) => Number((dot(axis, point) * RADIUS).toFixed(1)));
  const placed = run?.views.filter((each) => each.toward && each.to_table) ?? [];
  const views = placed.filter((each, at) => each === view || at >= placed.length - MOST_VIEWS);
  const advised = advice.slice(0, MOST_ADVISED);
  const marks = [
    ...advised
      .map(({ toward }, rank) => mark(project(toward), rank ? "spare" : "advised", rank ? "" : "→"))
      .reverse(),
    ...views.map((each) =>
      mark(project(towardSensor(each)), each === view ? "chosen" : "taken", each.view),
    ),
  ];
  fill(
    byId("sphere"),
    svg("circle.globe", { r: RADIUS }),
    svg("path.graticule", { d: GRATICULE.map((line) => nearSide(line.map(project))).join("") }),
    marks.sort((a, b) => a.near - b.near).map(({ element }) => element),
  );
  byId("viewpoints").hidden = !marks.length;
  byId("advice").hidden = !advised.length;
  fill(byId("advice"), advised.slice(0, 1).map(adviceText));
}

function mark([x, y, near], kind, text) {
  const element = svg(
    `g.${kind}.${near < 0 ? "far" : "near"}`,
    {},
    svg("line", { x2: x, y2: y }),
    svg("circle", { cx: x, cy: y, r: text ? 16 : 7 }),
    svg("text", { x, y }, text),
  );
  return { near, element };
}

function nearSide(points) {
  return points
    .map(([x, y, near], at) => (near < 0 ? "" : `${points[at - 1]?.[2] >= 0 ? "L" : "M"}${x} ${y}`))
    .join("");
}

function adviceText({ position, gain, seconds }) {
  return [
    html("strong", {}, "→ Advised next view"),
    html("p", {}, sideText(position)),
    html("p", {}, `${gain < 0.01 ? "<0.01" : fixed(gain, 2)} bits, ${fixed(seconds)} s away`),
  ];
}
