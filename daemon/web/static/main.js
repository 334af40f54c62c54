// Joins the panels, and keeps them in step with the daemon and with the page's address.

import "./controls.js";
import "./placing.js";
import { LATEST, addressed, goTo } from "./address.js";
import { showTotals, showView } from "./beliefs.js";
import { byId } from "./dom.js";
import { showFindings } from "./findings.js";
import { markInHistory, updateHistory } from "./history.js";
import { updateJobs } from "./jobs.js";
import { updateLibrary } from "./library.js";
import { ask } from "./link.js";
import { matchOf } from "./matches.js";
import { updateNotice } from "./notice.js";
import { showObject } from "./object.js";
import { showStale, showStatus } from "./rig.js";
import { Follower } from "./run.js";
import { refresh, showScene, turnTo } from "./scene.js";
import { offerRun, teachFromShownRun } from "./teaching.js";
import { showTimeline } from "./timeline.js";
import { showVerdict } from "./verdict.js";
import { offerToVerify } from "./verifying.js";

const STALE_AFTER_MS = 3000;
const RETRY_MS = 500;

const follower = new Follower(addressed().run, showRun);
let chosenView = null; // null follows the newest
let advice = null;

function showRun() {
  const { run } = follower;
  offerRun(run);
  if (addressed().object !== null) return;
  document.body.classList.remove("of-object");
  showVerdict(run);
  showFindings(run?.verdict, showPlace);
  offerToVerify(run?.verdict?.object ?? run?.verdict?.nearest?.object);
  markInHistory(run?.number);
  showChosenView();
}

function viewOnShow() {
  const views = follower.run?.views ?? [];
  return views.find((each) => each.time === chosenView?.time) ?? views.at(-1);
}

function showChosenView() {
  if (addressed().object !== null) return;
  const { run } = follower;
  const [view, newest] = [viewOnShow(), run?.views.at(-1)];
  const isAdvised =
    advice &&
    advice.boot === newest?.boot &&
    advice.run === run.number &&
    advice.view === newest.view;
  // Of an empty table, a belief is only the prior.
  const weighed = run?.verdict?.reason === "empty" ? undefined : view;
  showTimeline(run, weighed);
  showTotals(run, weighed);
  showView(run, weighed);
  showScene({ run, view, advice: isAdvised && !run.verdict ? advice.positions : [] });
}

function showPlace(place) {
  if (!matchOf(follower.run, viewOnShow()).pose) chosenView = null;
  showChosenView();
  turnTo(place);
}

function showAddressedObject() {
  const { object } = addressed();
  if (object === null) return;
  document.body.classList.add("of-object");
  markInHistory(null);
  showObject(object);
  offerToVerify(object);
  showScene({ object });
}

function goStale(cause) {
  showStale(cause);
  updateJobs(null);
}

/** The page counts as live only once every panel has caught up with a fresh status. */
async function takePulse() {
  const { status, advice: advised, trouble } = await ask("next_pulse");
  if (!status) throw new Error(trouble);
  const [hasNewLibrary] = await Promise.all([
    updateLibrary(status),
    follower.catchUp(status),
    updateHistory(status),
  ]);
  if (hasNewLibrary) {
    showAddressedObject();
    refresh();
  }
  showStatus(status);
  updateNotice(status);
  updateJobs(status);
  if (advised?.time !== advice?.time) {
    advice = advised;
    showChosenView();
  }
}

addEventListener("hashchange", async () => {
  chosenView = null;
  showAddressedObject();
  await follower.show(addressed().run).catch(() => {}); // the next pulse tries again
  byId("outcome").scrollIntoView({ block: "start" });
});
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.href === location.href) goTo(location.hash);
});
byId("follow").onclick = () => goTo(LATEST);
byId("teach-this").onclick = teachFromShownRun;
byId("timeline").onchange = ({ target }) => {
  const { views } = follower.run;
  chosenView = views.slice(0, -1).find(({ view }) => view === Number(target.value));
  showChosenView();
};

for (;;) {
  const watchdog = setTimeout(goStale, STALE_AFTER_MS, "No news is coming from the rig.");
  try {
    await takePulse();
  } catch (error) {
    goStale(error.message);
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
  clearTimeout(watchdog);
}
