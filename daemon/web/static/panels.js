// The forms that fold out under their buttons. One is open at a time.

import { byId } from "./dom.js";

const buttons = [...document.querySelectorAll("#operate [aria-controls]")];
const panelOf = (button) => byId(button.getAttribute("aria-controls"));

/** Open this form, or with null none. */
export function openPanel(wanted) {
  for (const button of buttons) {
    const panel = panelOf(button);
    if (panel !== wanted && panel.contains(document.activeElement)) button.focus();
    panel.hidden = panel !== wanted;
    button.ariaExpanded = panel === wanted;
  }
  wanted?.elements[0].focus();
}

for (const button of buttons) {
  button.onclick = () => openPanel(panelOf(button).hidden ? panelOf(button) : null);
}
