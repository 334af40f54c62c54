// What the operator can have the rig do.

import { LATEST, goTo } from "./address.js";
import { byId, handled, valuesOf } from "./dom.js";
import {
  begin,
  canCancel,
  canScan,
  cancel,
  isFree,
  isHalted,
  isWorking,
  jobs,
  status,
} from "./jobs.js";
import { clearNotice, showNotice } from "./notice.js";

const STOP_PATIENCE_MS = 3000;

const identify = byId("identify");

byId("stop").onsubmit = handled(stop);
addEventListener("keydown", ({ key, repeat }) => key === "Escape" && !repeat && stop(), true);
identify.onsubmit = handled(() => {
  const { views, tag } = valuesOf(identify);
  begin("identify", { views: views && Number(views), tag });
  goTo(LATEST);
});
byId("home").onclick = () => begin("home");
byId("reset").onclick = () => begin("reset");
byId("cancel").onclick = cancel;
jobs.addEventListener("change", enable);

async function stop() {
  clearNotice();
  try {
    const response = await fetch("stop", {
      method: "POST",
      priority: "high",
      keepalive: true,
      signal: AbortSignal.timeout(STOP_PATIENCE_MS),
    });
    if (!response.ok) throw new Error(await response.text());
    // Otherwise the rig's own state says so, in a moment.
    if (!status || status.state === "starting") {
      showNotice("warning", "The daemon has taken the stop.", [], isHalted);
    }
  } catch (error) {
    const cause = error.name === "TimeoutError" ? "No answer came in time." : error.message;
    const wasLive = status !== null;
    const isAtRest = (next) => isHalted(next) || (!wasLive && next.state === "ready");
    showNotice(
      "bad",
      "The stop was NOT confirmed. Use the rig's emergency stop.",
      [cause],
      isAtRest,
    );
  }
}

function enable() {
  identify.querySelector("button").disabled = !(canScan() && status.objects);
  byId("home").disabled = !(isFree() && status.has_rig);
  byId("reset").disabled = isWorking() || !isHalted(status);
  byId("cancel").hidden = !canCancel();
  byId("no-rig").hidden = status?.has_rig !== false;
  byId("no-objects").hidden = !(isFree() && !status.objects);
}
