// The banner that tells how a command ended.

import { byId, fill, html } from "./dom.js";
import { prose } from "./words.js";

let boot = null;
let isOutdated = () => false;

/** It stays until the next command, a restart of the daemon, or a status that `outdates` it. */
export function showNotice(mood, title, lines = [], outdates = () => false) {
  isOutdated = outdates;
  Object.assign(byId("notice"), { hidden: false, className: `banner ${mood}` });
  fill(
    byId("notice-text"),
    html("strong", {}, title),
    lines.map((line) => html("p", {}, prose(line))),
  );
}

export function clearNotice() {
  byId("notice").hidden = true;
  fill(byId("notice-text"));
}

export function updateNotice(status) {
  if (status.boot !== boot || isOutdated(status)) clearNotice();
  boot = status.boot;
}

byId("dismiss").onclick = clearNotice;
