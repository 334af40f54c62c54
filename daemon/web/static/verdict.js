// The card on top: how the run on show ended, and what to do next.

import { addressed, runAddress } from "./address.js";
import { byId, fill, html, named } from "./dom.js";
import { REASONS, counted, moment, percent, prose, sentence, unbroken } from "./words.js";

const MOST_RIVALS = 6;
const LONG_TITLE = 30;
const NEXT_STEPS = {
  unknown: "If it is a new part, teach it.",
  empty: "Put a part on the table, and press Identify.",
  budget: "Identify it again with more views, or lay it another way.",
  indistinguishable: "Lay it another way, and identify it again.",
};

export function showHeadline(heading, title, mood, ...remarks) {
  const { run, object } = addressed();
  const text = title.textContent ?? title;
  byId("outcome").className = `card live ${mood}`;
  byId("follow").hidden = run === null && object === null;
  byId("teach-this").hidden = true;
  fill(
    byId("verdict"),
    html("small", {}, heading),
    html(text.length > LONG_TITLE ? "h2.long" : "h2", { title: text }, title),
    remarks.map((remark) => remark && html("p", {}, remark)),
  );
}

export function showVerdict(run) {
  const wanted = addressed().run;
  if (!run && wanted !== null) {
    showHeadline("", `There is no run ${wanted}`, "neutral", "Choose one from the list.");
  } else if (!run) {
    showHeadline("", "No runs yet", "neutral", "The next one will show here as it happens.");
  } else {
    const { started, tag } = run.summary;
    const heading = [
      wanted === null ? "Latest run " : "Run ",
      html("a", { href: runAddress(run.number) }, `#${run.number}`),
      ` · ${moment(started)}`,
      tag && [" · ", named(tag)],
    ];
    showHeadline(heading, ...headline(run));
    byId("teach-this").hidden = run.verdict?.reason !== "unknown";
  }
}

function headline({ verdict, views }) {
  if (!verdict) return ["Looking…", "busy", `No verdict yet, ${afterText(views.length)}.`];
  const { reason, object, label, confidence, candidates, nearest, inspection } = verdict;
  const after = afterText(verdict.views);
  const category = label && [" Label: ", named(label), "."];
  if (inspection && reason !== "empty") return inspectionHeadline(inspection, reason, after);
  if (reason === "identified") {
    const sureness = `Identified with confidence ${percent(confidence)} ${after}.`;
    return [named(object), "good", [sureness, category]];
  }
  return [
    ...(REASONS[reason] ?? [reason, "warning"]),
    nearest && [html("strong", {}, "Nearest: ", named(nearest.object)), differenceText(nearest)],
    [
      `No object was named, ${after}. `,
      causeText(verdict) ?? NEXT_STEPS[reason],
      category,
      rivalsText(candidates, reason === "several"),
    ],
  ];
}

function inspectionHeadline({ object, result, tolerance, detail }, reason, after) {
  const terms = ` at ±${tolerance} mm, ${after}.`;
  if (result === "pass") return [named(object), "good", [html("strong", {}, "Passed"), terms]];
  const why = prose(sentence(detail));
  return [...REASONS[reason], [html("strong", {}, "Compared with ", named(object)), terms], why];
}

const afterText = (views) => (views ? `after ${counted(views, "view")}` : "with no view taken");

function differenceText({ deviations: [worst, ...rest] }) {
  return worst && [" · ", unbroken(worst.detail), rest.length > 0 && `, and ${rest.length} more`];
}

/** Less what is told of the nearest object already, and the advice to reset, which held only then. */
function causeText({ reason, detail }) {
  if (!detail || reason === "stopped" || detail.startsWith("nearest is ")) return null;
  return prose(sentence(detail.replace(/ \([^(]*`beliefscan reset`\)$/, "")));
}

function rivalsText(candidates, areAllThere) {
  const [opening, joint] = areAllThere ? [" Found: ", " and "] : [" It may be ", " or "];
  const more = candidates.length - MOST_RIVALS;
  const listed = candidates.slice(0, MOST_RIVALS);
  return (
    candidates.length > 0 && [
      listed.map((name, at) => [at ? joint : opening, named(name)]),
      more > 0 ? `${joint}${more} more.` : ".",
    ]
  );
}
