// Belief over the run: a column for each view, and a line for each hypothesis's running total.

import { nameOf } from "./beliefs.js";
import { byId, fill, html, svg } from "./dom.js";
import { percent } from "./words.js";

const MOST_TICKS = 4;
const LEAST_DRAWN = 0.002;

export function showTimeline(run, chosen) {
  if (!chosen) {
    const isPruned = run?.verdict?.views > 0 && !run.views.length;
    const text = isPruned ? "The journal has dropped this run's views." : "Nothing has been seen.";
    fill(byId("timeline"), html("p.hint", {}, text));
    return;
  }
  const key = [...run.tones].map(([name, tone]) => html(`li.${tone}`, {}, nameOf(name)));
  const axis = html(
    "div.axis",
    { "aria-hidden": true },
    ["100%", "50%", "0"].map((mark) => html("span", {}, mark)),
  );
  const scrolled = byId("columns")?.scrollLeft ?? 0;
  const { views } = run;
  const columns = html(
    "div",
    { "--views": views.length },
    views.map((view) => column(run, view)),
    lines(run, views),
  );
  fill(byId("timeline"), axis, html("div", { id: "columns" }, columns), html("ul.key", {}, key));
  byId("columns").scrollLeft = scrolled;
  select(chosen);
}

function select(view) {
  const radio = byId(`view-${view.view}`);
  const { offsetLeft, offsetWidth } = radio.parentElement;
  const strip = byId("columns");
  radio.checked = true;
  strip.scrollLeft = Math.min(
    offsetLeft,
    Math.max(strip.scrollLeft, offsetLeft + offsetWidth - strip.clientWidth),
  );
}

function column(run, view) {
  const { shares } = view;
  const stack = [...run.tones].filter(([name]) => shares.get(name) >= LEAST_DRAWN);
  const [[best, share]] = shares;
  const summary = `View ${view.view}, ${view.state}: ${nameOf(best).textContent} ${percent(share)}`;
  return html(
    "label",
    { title: summary },
    html("input", {
      type: "radio",
      name: "view",
      id: `view-${view.view}`,
      value: view.view,
      "aria-label": summary,
    }),
    html(
      "span.stack",
      {},
      stack.map(([name, tone]) => html(`i.${tone}`, { "--share": shares.get(name) })),
    ),
    html(
      "span.ticks",
      {},
      view.passed.slice(0, MOST_TICKS).map((name) => html(`i.${run.toneOf(name)}`, {}, "✓")),
    ),
    html("span", {}, view.view),
  );
}

function lines(run, views) {
  const totals = views.map(({ view }) => run.totals[view]?.shares);
  const drawn = [...run.tones].reverse().map(([name, tone]) => {
    const spots = totals.flatMap((shares, at) =>
      shares ? `${at + 0.5} ${1 - (shares.get(name) ?? 0)}` : [],
    );
    return [
      svg(`path.${tone}`, { d: spots.map((spot, at) => `${at ? "L" : "M"}${spot}`).join("") }),
      svg(`path.spots.${tone}`, { d: spots.map((spot) => `M${spot}h0`).join("") }),
    ];
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${totals.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
    drawn,
  );
}
