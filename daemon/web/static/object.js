// One object of the library: its facts and revisions, and renaming, rolling back or removing it.

import { LATEST, addressed, goTo, objectAddress } from "./address.js";
import { byId, facts, fill, handled, html, named, valuesOf } from "./dom.js";
import { begin, isFree, jobs } from "./jobs.js";
import { objectNamed, sourceText } from "./library.js";
import { ask } from "./link.js";
import { modelOf } from "./models.js";
import { showNotice } from "./notice.js";
import { showHeadline } from "./verdict.js";
import { moment, sizeText } from "./words.js";

const rename = byId("rename");
let shown = null;

rename.oninput = enable;
rename.onsubmit = handled(() => begin("amend", { name: shown.name, ...valuesOf(rename) }));
byId("remove").onclick = () => begin("forget", { name: shown.name });
byId("revisions").onclick = ({ target }) => {
  if (target.matches("button"))
    begin("roll_back", { name: shown.name, revision: Number(target.value) });
};
jobs.addEventListener("change", enable);
jobs.addEventListener("amend", ({ detail: { fields } }) => {
  showNotice("good", `Renamed ${fields.name} to ${fields.new_name}.`);
  if (addressed().object === fields.name) goTo(objectAddress(fields.new_name.normalize()));
});
jobs.addEventListener("roll_back", ({ detail: { notes } }) => showNotice("good", notes.join(" ")));
jobs.addEventListener("forget", ({ detail: { fields } }) => {
  showNotice("good", `Removed ${fields.name}.`);
  if (addressed().object === fields.name) goTo(LATEST);
});

export async function showObject(name) {
  const object = objectNamed(name);
  if (object?.name !== shown?.name) {
    rename.elements.new_name.value = name;
    byId("removal").open = false;
  }
  shown = object;
  // Until all has come, so that no button acts on another object than the one that it stands under.
  byId("object").hidden = true;
  const show = (remark) => showHeadline("Library", named(name), "neutral", remark);
  show(object ? "…" : "The library has no object of this name.");
  if (!object) return;
  try {
    const [{ size }, { revisions }] = await Promise.all([
      modelOf(name),
      ask("list_revisions", { name }),
    ]);
    if (object !== shown || addressed().object !== name) return;
    show(sizeText(size));
    showDetails(object, revisions);
  } catch (error) {
    if (addressed().object === name) show(error.message);
  }
}

function showDetails(object, revisions) {
  const { label, tolerance, number, learned, picks } = object;
  fill(
    byId("object-facts"),
    facts({
      Label: label && named(label),
      Tolerance: tolerance && `±${tolerance} mm`,
      "Learned from": `${sourceText(object)}, ${moment(learned)}`,
      Number: number,
      "Pick frames": Object.keys(picks).join(", "),
    }),
  );
  fill(
    byId("revisions"),
    revisions.reverse().map(({ revision, change, saved, ...content }, at) => {
      const label = `Roll back to revision ${revision}`;
      return html(
        "li",
        {},
        html(
          "div",
          {},
          `${revision}. `,
          named(change),
          html("small", {}, `${sourceText(content)}, ${moment(saved)}`),
        ),
        at > 0 && html("button", { value: revision, "aria-label": label }, "Roll back"),
      );
    }),
  );
  byId("object").hidden = false;
  enable();
}

function enable() {
  const field = rename.elements.new_name;
  const wanted = field.value.trim().normalize();
  const isTaken = wanted !== shown?.name && objectNamed(wanted);
  field.setCustomValidity(isTaken ? "Another object has this name." : wanted ? "" : "Give a name.");
  for (const button of byId("object").querySelectorAll("button")) button.disabled = !isFree();
}
