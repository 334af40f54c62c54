// The run that the page shows, kept up to date from the daemon's journal.

import { ask } from "./link.js";

export const UNKNOWN = Symbol("unknown");
const MOST_TONES = 5;
const LEAST_TONED = 0.01;
const FETCH_BATCH = 100;

/** An event's probabilities by hypothesis, largest first. A Map, since names may be any text. */
function sharesOf({ belief, unknown }) {
  return new Map([...Object.entries(belief), [UNKNOWN, unknown]].sort((a, b) => b[1] - a[1]));
}

class Run {
  views = []; // these and the totals are events, with their `shares` added
  totals = []; // the votes event after each view
  verdict = null;
  /** The CSS class that colours each hypothesis of note. */
  tones = new Map();
  #peaks = new Map(); // the highest share that each object has had

  constructor(summary, events) {
    this.number = summary.run;
    this.summary = summary;
    this.take(events);
  }

  take(events) {
    for (const event of events) {
      if (event.type === "view") this.views.push(this.#ranked(event));
      if (event.type === "votes") this.totals[event.views] = this.#ranked(event);
      if (event.type === "verdict") this.verdict = event;
    }
    this.#chooseTones();
  }

  toneOf(name) {
    return this.tones.get(name) ?? "other";
  }

  #ranked(event) {
    const shares = sharesOf(event);
    for (const [name, share] of shares) {
      if (share < LEAST_TONED) break;
      if (name !== UNKNOWN) this.#peaks.set(name, Math.max(this.#peaks.get(name) ?? 0, share));
    }
    return { ...event, shares };
  }

  // The present leaders get tones first, then whatever came highest earlier. A tone once given stays.
  #chooseTones() {
    const present = (name) => this.totals.at(-1)?.shares.get(name) ?? 0;
    const merit = (name) =>
      present(name) >= LEAST_TONED ? 1 + present(name) : this.#peaks.get(name);
    const chosen = [...this.#peaks.keys()].sort((a, b) => merit(b) - merit(a)).slice(0, MOST_TONES);
    const kept = new Map([...this.tones].filter(([name]) => chosen.includes(name)));
    const all = Array.from({ length: MOST_TONES }, (_, index) => `tone${index}`);
    const free = all.filter((tone) => ![...kept.values()].includes(tone));
    this.tones = new Map(chosen.map((name) => [name, kept.get(name) ?? free.shift()]));
    this.tones.set(UNKNOWN, "untaught");
  }
}

/** Follows the latest run, or stays on one that was chosen. */
export class Follower {
  run = null; // also if the journal has none of the number wanted
  #wanted;
  #status = null; // as of which the run is complete
  #queue = Promise.resolve();
  #changed;

  constructor(wanted, changed) {
    this.#wanted = wanted;
    this.#changed = changed;
  }

  /** Show a run by its number, or with null the latest. */
  show(number) {
    return this.#inTurn(() => {
      [this.#wanted, this.#status] = [number, null];
      return this.#load(null);
    });
  }

  catchUp(status) {
    return this.#inTurn(async () => {
      const { run } = this;
      const isPinned = this.#wanted !== null;
      if (status.boot !== this.#status?.boot) return this.#load(status);
      if (isPinned && run?.verdict) return;
      if (!isPinned && status.run > (run?.number ?? 0)) return this.#load(status);
      const behind = status.cursor - this.#status.cursor;
      if (behind <= 0) return;
      const events = run && behind <= FETCH_BATCH ? await this.#fetch() : [];
      if (!events.length || events.some((event) => event.run !== run.number)) {
        return this.#load(status);
      }
      this.#status.cursor = events.at(-1).cursor;
      run.take(events);
      this.#changed();
    });
  }

  // What has been pruned cannot be fetched; the snapshot that follows gives what is left.
  #fetch() {
    return ask("fetch", { after: this.#status.cursor }).then(
      ({ events = [] }) => events,
      () => [],
    );
  }

  async #load(lastStatus) {
    const asked = ask("snapshot", { run: this.#wanted }).catch((error) => {
      if (error.code !== "invalid") throw error;
      return { status: lastStatus };
    });
    const { status, runs = [], events = [] } = await asked;
    this.run = runs.length ? new Run(runs[0], events) : null;
    this.#status = status;
    this.#changed();
  }

  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }
}
