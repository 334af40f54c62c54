// The rig's state: the header, its banners and the card of facts.

import { byId, facts, fill, html } from "./dom.js";
import { duration, fixed, moment, positionText, prose, sentence, sideText } from "./words.js";

const STATES = {
  starting: ["Starting", "busy"],
  ready: ["Ready", "good"],
  homing: ["Homing", "busy"],
  moving: ["Moving", "busy"],
  ranging: ["Laser on", "busy"],
  running: ["Identifying", "busy"],
  learning: ["Learning", "busy"],
  stopped: ["Stopped", "bad"],
  fault: ["Fault", "bad"],
  closing: ["Shutting down", "warning"],
};

let lastLive = null;

export function showStatus(status) {
  lastLive = Date.now() / 1000;
  document.body.classList.remove("stale");
  fill(byId("rig-name"), status.rig);
  byId("simulated").hidden = !status.simulated;
  showState(...STATES[status.state]);
  showProgress(status.progress);
  showAlarm(alarmOf(status));
  const { position, has_rig } = status;
  const { runs, views, faults } = status.counters;
  fill(
    byId("rig"),
    html("h2", {}, "Rig"),
    facts({
      Position: !position && (has_rig ? "not known" : "no hardware"),
      Table: position && sideText(position),
      Sensor: position && positionText(position, ["x", "y"]),
      "Since start": `runs ${runs}, views ${views}, faults ${faults}`,
      Journal: `${fixed(status.journal_bytes / 1e6)} of ${fixed(status.journal_limit / 1e6)} MB`,
      Version: status.version,
    }),
  );
}

export function showStale(cause) {
  document.body.classList.add("stale");
  showState("Not live", "bad");
  showProgress(null);
  const age = lastLive
    ? `What is shown dates from ${moment(lastLive)}, and the rig may have moved on.`
    : "";
  showAlarm(["bad", "Not live.", `${cause} ${age}`]);
}

function alarmOf({ state, fault, has_rig, homed }) {
  if (state === "fault")
    return ["bad", "Fault.", `${sentence(fault)} Once the cause is mended, press Reset.`];
  if (state === "stopped")
    return ["bad", "Stopped.", "The rig takes no work until you press Reset."];
  if (state === "ready" && has_rig && !homed) {
    return ["warning", "Not homed.", "Keep clear of the stages and press Home."];
  }
  return null;
}

function showAlarm(alarm) {
  byId("alarm").hidden = !alarm;
  if (!alarm) return;
  const [mood, title, text] = alarm;
  byId("alarm").className = `banner ${mood}`;
  fill(byId("alarm"), html("div", {}, html("strong", {}, title), html("p", {}, prose(text))));
}

function showState(text, mood) {
  fill(byId("state"), text);
  byId("state").className = mood;
  document.title = `${text} · ${byId("rig-name").textContent}`;
}

function showProgress(progress) {
  byId("progress").hidden = !progress;
  if (!progress) return;
  const { task, done, total, seconds_left } = progress;
  byId("progress").firstChild.value = total ? done / total : 0;
  fill(byId("task"), task, seconds_left >= 1 && `, ${duration(seconds_left)} left`);
}
