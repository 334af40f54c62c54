// The things that one survey found. Each is a run of its own, and they are shown together.

import { runAddress } from "./address.js";
import { byId, fill, html, named } from "./dom.js";
import { ask } from "./link.js";
import { REASONS, percent } from "./words.js";

const MOST_FINDS = 24; // around the one on show

let known = new Map(); // of the last scene, by run

/** The `number`, `view`, `verdict` and `scene` of each find, this run's too; none if it is alone. */
export async function findsWith({ number, verdict }) {
  const [first, last] = verdict?.scene_runs ?? [number, number];
  if (first === last) return [];
  const start = Math.max(first, Math.min(number - MOST_FINDS / 2, last - MOST_FINDS + 1));
  const runs = Array.from(
    { length: Math.min(MOST_FINDS, last - start + 1) },
    (_, at) => start + at,
  );
  const kept = (run) => known.get(run)?.verdict.boot === verdict.boot && known.get(run);
  const finds = await Promise.all(runs.map((run) => kept(run) || load(run)));
  // A survey that was cut short left its later numbers to other runs.
  const own = finds.filter((find) => find?.verdict?.scene_runs?.[0] === first);
  known = new Map(own.map((find) => [find.number, find]));
  return own;
}

async function load(run) {
  const { events = [] } = await ask("snapshot", { run }).catch((error) => {
    if (error.code !== "invalid") throw error;
    return {};
  });
  const [view, verdict] = ["view", "verdict"].map((kind) =>
    events.find(({ type }) => type === kind),
  );
  const scene = view && (await ask("get_scene", { cursor: view.cursor }));
  return { number: run, view, verdict, scene };
}

export function showFinds(finds, shown) {
  byId("finds").hidden = !finds.length;
  if (!finds.length) return;
  const [first, last] = finds[0].verdict.scene_runs;
  const entry = ({ number, verdict: { object, reason, confidence, visible } }) => {
    const [text, mood] = REASONS[reason];
    return html(
      `a.entry.${mood}`,
      {
        id: `find-${number}`,
        href: runAddress(number),
        "aria-current": number === shown && "true",
      },
      named(object ?? text),
      html("small", {}, `#${number}`),
      object &&
        html("small", {}, percent(confidence), visible && `, ${Math.round(100 * visible)}% shows`),
    );
  };
  fill(
    byId("finds"),
    html("h2", {}, "In this scene", html("small", {}, `runs ${first} to ${last}`)),
    html("div.list", {}, finds.map(entry)),
  );
}
