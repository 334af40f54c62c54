// The list of past runs, a page at a time, and finding runs in it.

import { addressed, goTo, runAddress } from "./address.js";
import { byId, fill, handled, html, named, valuesOf } from "./dom.js";
import { nameMeant } from "./library.js";
import { ask } from "./link.js";
import { REASONS, counted, moment } from "./words.js";

const PAGE = 50;

const search = byId("search");
let runs = [];
let hasOlder = false;
let befores = []; // the run that each page turned to lies before. The first follows the journal
let asked = 0;
let seen = null;
let shown = null;

byId("older").onclick = () => turnTo([...befores, runs.at(-1).run]);
byId("newer").onclick = () => turnTo(befores.slice(0, -1));
byId("paging").onsubmit = handled(({ target }) => {
  const number = target.elements.run.valueAsNumber;
  goTo(runAddress(number));
  if (runs.some(({ run }) => run === number)) return;
  search.reset();
  turnTo([number + 1]);
});
search.oninput = () => turnTo([]);
search.onsubmit = handled(() => {});
search.elements.reason.append(
  ...Object.entries(REASONS).map(([value, [text]]) => html("option", { value }, text)),
);
addEventListener("hashchange", () => {
  const { run, object } = addressed();
  if (run === null && object === null) turnTo([]);
});

export async function updateHistory({ boot, cursor, run }) {
  const present = `${boot} ${cursor} ${run}`;
  if (present === seen) return;
  await load();
  seen = present;
}

export function markInHistory(number) {
  shown = number;
  showRuns();
}

async function turnTo(next) {
  befores = next;
  await load().catch(() => (seen = null)); // the next pulse tries again
  byId("runs").scrollTop = 0;
}

async function load() {
  const number = ++asked;
  const { tag, object, reason } = valuesOf(search);
  const { runs: found = [] } = await ask("list_runs", {
    before: befores.at(-1),
    limit: PAGE + 1,
    tag_prefix: tag,
    object: object && nameMeant(object),
    reasons: reason ? [reason] : [],
  });
  if (number !== asked) return;
  [runs, hasOlder] = [found.slice(0, PAGE), found.length > PAGE];
  showRuns();
}

function showRuns() {
  const isSearching = Object.values(valuesOf(search)).some(Boolean);
  const none = html("li.hint", {}, isSearching ? "No run matches." : "No runs yet.");
  byId("newer").disabled = !befores.length;
  byId("older").disabled = !hasOlder;
  fill(byId("runs"), runs.length ? runs.map(entry) : none);
}

function entry({ run, started, views, verdict, reason, tag }) {
  const [text, mood] = REASONS[reason] ?? ["In progress", "busy"];
  return html(
    "li",
    {},
    html(
      `a.entry.${mood}`,
      { id: `run-${run}`, href: runAddress(run), "aria-current": run === shown && "true" },
      named(verdict ?? text),
      html("small", {}, `#${run}`),
      html("small", {}, counted(views, "view"), tag && [" · ", named(tag)]),
      html("small", {}, moment(started)),
    ),
  );
}
