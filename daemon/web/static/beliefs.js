// The belief up to the chosen view, and what that view shows by itself.

import { byId, facts, fill, html, named } from "./dom.js";
import { UNKNOWN } from "./run.js";
import { counted, duration, figures, fixed, percent, sideText, sizeText } from "./words.js";

const MOST_BARS = 6;
const LEAST_SHOWN = 0.001;
const LEAST_ALONE = 0.01; // belief that gets a bar to itself
const LEAST_NAMED = 0.1; // belief in a part
const CUT_SHORT = ["outside", "moved", "stopped", "fault", "interrupted"];
const DOUBTFUL = 0.1;
const VOTE_IN_DOUBT =
  "A vote (✓) says only that the view fits that object. It also fits untaught parts that " +
  "differ where this view did not look, so those keep a share.";

export const nameOf = (name) =>
  name === UNKNOWN ? html("em", {}, "not in the library") : named(name);

export function showTotals(run, view) {
  const totals = view && run.totals[view.view];
  const isVoid = CUT_SHORT.includes(run?.verdict?.reason);
  byId("totals").hidden = !totals;
  if (!totals) return;
  const votes = new Map(Object.entries(totals.votes));
  const title = `Belief after view ${view.view} of ${run.views.at(-1).view}`;
  fill(
    byId("totals"),
    html("h2", {}, title, html("small", {}, "votes")),
    isVoid && html("p.hint", {}, "The run did not finish. Do not act on these."),
    bars(run, totals, (name) => votes.get(name)),
    totals.parts.length > 1 &&
      facts(Object.fromEntries(totals.parts.filter(leader).map(partTotal))),
  );
}

export function showView(run, view) {
  byId("view").hidden = !view;
  if (!view) return;
  const { state, cause, passed, points, position, timings, parts } = view;
  const spent = [
    timings.scan && `${duration(timings.scan)} scanning`,
    `${duration(timings.recognize)} computing`,
  ];
  fill(
    byId("view"),
    html(
      "h2",
      {},
      `View ${view.view} alone`,
      html("small", {}, state, cause && `: ${cause.replaceAll("_", " ")}`),
    ),
    bars(
      run,
      view,
      (name) => passed.includes(name) && html("span", { title: "This view votes for it" }, "✓"),
    ),
    passed.length > 0 && view.unknown > DOUBTFUL && html("p.hint", {}, VOTE_IN_DOUBT),
    facts({
      Scan: [counted(points, "point"), position && `, ${sideText(position)}`],
      Time: spent.filter(Boolean).join(", "),
      ...(parts.length === 1
        ? { Fit: formText(parts[0]) }
        : Object.fromEntries(parts.map(partFact))),
    }),
  );
}

/** The likeliest hypotheses, any that have votes, and always the chance that it is none of them. */
function bars(run, event, votesOf) {
  const { shares } = event;
  const notable = [...shares.keys()].filter(
    (name) => name !== UNKNOWN && (shares.get(name) >= LEAST_SHOWN || votesOf(name)),
  );
  const standsOut = (name) => shares.get(name) >= LEAST_ALONE || votesOf(name);
  const listed = notable.filter(standsOut).slice(0, MOST_BARS - 1);
  const rest = notable.filter((name) => !listed.includes(name));
  const row = (label, share, tone, votes) =>
    html(
      `tr.${tone}`,
      { "--share": share },
      html("th", { scope: "row" }, label),
      html("td", {}, percent(share)),
      html("td", {}, votes || ""),
    );
  const restShare = rest.reduce((sum, name) => sum + shares.get(name), 0);
  return html(
    "table.bars",
    {},
    listed.map((name) => row(nameOf(name), shares.get(name), run.toneOf(name), votesOf(name))),
    rest.length > 0 && row(html("em", {}, counted(rest.length, "other")), restShare, "other"),
    row(nameOf(UNKNOWN), event.unknown, run.toneOf(UNKNOWN)),
  );
}

function leader({ belief }) {
  const [best] = Object.entries(belief).sort((a, b) => b[1] - a[1]);
  return best?.[1] >= LEAST_NAMED && [named(best[0]), ` ${percent(best[1])}`];
}

function partTotal(part) {
  return [
    `Part ${part.track}`,
    [leader(part), `, ${counted(Math.max(0, ...Object.values(part.votes)), "vote")}`],
  ];
}

function partFact(part, at) {
  return [`Part ${part.track ?? at}`, [html("div", {}, leader(part)), formText(part)]];
}

function formText({ size, shape, noise }) {
  const extent = sizeText(size.map((half) => 2 * half));
  const exponents = shape.map((exponent) => fixed(exponent, 2)).join(", ");
  return [html("div", {}, extent), `shape ${exponents}; noise ${figures(noise)} mm`];
}
