// Work that this tab has the daemon do, one piece at a time. It is remembered across a reload.

import { ask } from "./link.js";
import { clearNotice, showNotice } from "./notice.js";

const LIFETIME = 5; // seconds after the last status seen, within which a command must arrive
const STORED = `job ${location.pathname}`;
const LESSONS = ["teach", "teach_upload"];
const RUNS = ["identify", "verify"];
const VERBS = {
  teach_upload: "teach",
  place: "change the part",
  place_upload: "change the part",
  amend: "change the object",
  roll_back: "roll back",
  forget: "remove the object",
};

/** Fires "change" when what can be done may have changed, and a job's type when it ends well. */
export const jobs = new EventTarget();
export let status = null; // null while the page is not live
let job = JSON.parse(sessionStorage.getItem(STORED));

export const isHalted = (present) => ["stopped", "fault"].includes(present?.state);
export const isWorking = () => job !== null;
export const isFree = () => status?.state === "ready" && !job;
export const canScan = () => isFree() && status.homed;
export const canCancel = () =>
  Boolean(status && job?.id && [...LESSONS, ...RUNS].includes(job.type));

export function updateJobs(present) {
  status = present;
  if (status && job?.id) checkOutcome(job);
  jobs.dispatchEvent(new Event("change"));
}

export async function begin(type, fields = {}) {
  if (job || !status) return;
  clearNotice();
  const envelope = { boot: status.boot, expires: status.time + LIFETIME };
  hold({ type, fields });
  try {
    hold({ type, fields, id: (await ask(type, { ...fields, ...envelope })).id });
  } catch (error) {
    hold(null);
    showFailure(type, error.code, error.message);
  }
}

export function cancel() {
  hold({ ...job, isCancelled: true });
  ask("cancel").catch((error) => showNotice("bad", "Could not cancel.", [error.message]));
}

function hold(next) {
  job = next;
  sessionStorage.setItem(STORED, JSON.stringify(job?.id ? job : null));
  jobs.dispatchEvent(new Event("change"));
}

async function checkOutcome({ id }) {
  const [ended] = await ask("outcome", { of: id }).then(
    ({ events = [] }) => events,
    ({ code }) => (code === "interrupted" ? [{ type: "lost" }] : []),
  );
  if (!ended || job?.id !== id) return;
  const { type, fields, isCancelled } = job;
  hold(null);
  if (ended.type === "done") {
    jobs.dispatchEvent(new CustomEvent(type, { detail: { ...ended, fields } }));
  } else if (LESSONS.includes(type)) {
    showUnlearned(fields.name, ended, isCancelled);
  } else if (ended.type === "failed" && !isCancelled) {
    // A halt has a banner of its own, which a reset that fails leaves as it was.
    const isTold = isHalted({ state: ended.error }) && type !== "reset";
    if (!isTold) showFailure(type, ended.error, ended.message);
  }
}

function showUnlearned(name, { type, error, message }, isCancelled) {
  const title = `${name} was not learned.`;
  if (type === "lost") {
    const advice = "A restart came between. Look for it in the Library, or teach it again.";
    showNotice("warning", `${name} may not have been learned.`, [advice]);
  } else if (isCancelled) showNotice("warning", title, ["The lesson was cancelled."]);
  else if (error === "stopped") showNotice("warning", title, ["The lesson was stopped."]);
  else showNotice("bad", title, [error === "fault" ? "A fault ended the lesson." : message]);
}

function showFailure(type, code, message) {
  const isPassing = ["busy", "stopped", "fault"].includes(code);
  const outdates = ({ state }) => isPassing && state === "ready";
  showNotice("bad", `Could not ${VERBS[type] ?? type}.`, [message], outdates);
}
