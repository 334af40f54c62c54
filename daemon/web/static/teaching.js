// The Teach form. It offers only what the daemon will take for this name and this source.

import { addressed } from "./address.js";
import { FileChooser } from "./chooser.js";
import { byId, fill, handled, named, valuesOf } from "./dom.js";
import { begin, canScan, isFree, jobs, status } from "./jobs.js";
import { objectNamed } from "./library.js";
import { modelOf } from "./models.js";
import { showNotice } from "./notice.js";
import { openPanel } from "./panels.js";

const TEACHABLE = ["identified", "unknown", "indistinguishable", "budget"];

const form = byId("teach");
const { name: nameField, source, known } = form.elements;
const chooser = new FileChooser(byId("teach-file"), update);
let offered = null; // the verdict of the run that can be learned from
let shown = null; // the same, for the run on show
let chosenFor = null; // the object that the choice of adding or replacing was made for
let turnable = null; // the last such object that proved to take an underside

form.oninput = update;
form.onsubmit = handled(beginLesson);
form.elements.file.addEventListener("change", ({ target }) => {
  nameField.value ||= target.files[0]?.name.replace(/\.[^.]*$/, "") ?? "";
  update();
});
jobs.addEventListener("change", update);
for (const type of ["teach", "teach_upload"]) jobs.addEventListener(type, finishLesson);

/** Once chosen, a run stays chosen until the operator goes to another. */
export function offerRun(run) {
  shown = TEACHABLE.includes(run?.verdict?.reason) && run.views.length ? run.verdict : null;
  if (shown && addressed().run === shown.run) offered = shown;
  update();
}

export function teachFromShownRun() {
  offered = shown;
  if (offered) source.value = "run";
  openPanel(form);
  update();
}

function beginLesson() {
  const { name, label, tolerance } = valuesOf(form);
  const lesson = { name, label, tolerance: tolerance && Number(tolerance) };
  if (known.value) lesson[known.value] = true;
  if (source.value === "file") begin("teach_upload", { ...lesson, ...chooser.fields });
  else begin("teach", { ...lesson, run: source.value === "run" ? offered.run : null });
}

function finishLesson({ detail: { fields, notes } }) {
  showNotice(notes.length ? "warning" : "good", `Learned ${fields.name}.`, notes);
  form.reset();
  if (!form.hidden) openPanel(null);
  byId("show-library").checked = true;
  update();
}

function update() {
  if (source.value !== "run") offered = shown;
  if (status) offer(source, { rig: status.has_rig, run: Boolean(offered), file: true });
  fill(byId("teach-run"), offered && `The scans of run ${offered.run}`);
  byId("teach-file").hidden = byId("teach-file").disabled = source.value !== "file";
  const name = nameField.value.trim().normalize();
  nameField.setCustomValidity(name ? "" : "Give the part a name.");
  offerForKnown(objectNamed(name));
  const other = source.value === "run" && offered.object !== name && offered.object;
  byId("teach-warning").hidden = !other;
  fill(
    byId("teach-warning"),
    other && [
      `Run ${offered.run} was identified as `,
      named(other),
      ". Under another name, the two may be confused.",
    ],
  );
  const isReady = { rig: canScan(), run: isFree(), file: isFree() && chooser.fields }[source.value];
  form.querySelector(".primary").disabled = !isReady;
}

function offerForKnown(object) {
  if (object?.name !== chosenFor?.name || object?.revision !== chosenFor?.revision) {
    for (const radio of known) radio.checked = false;
    chosenFor = object;
    if (object?.scans) askOfUnderside(object);
  }
  const add = Boolean(object?.scans) && source.value !== "file";
  const underside = add && source.value === "rig" && turnable === chosenFor;
  offer(known, { add, underside, replace: Boolean(object) });
  byId("teach-known").hidden = !object;
}

async function askOfUnderside(object) {
  const model = await modelOf(object.name).catch(() => null);
  if (model?.takesUnderside && object === chosenFor) turnable = object;
  update();
}

function offer(radios, works) {
  for (const radio of radios) {
    radio.parentElement.hidden = radio.disabled = !works[radio.value];
    radio.checked &&= works[radio.value];
  }
}
