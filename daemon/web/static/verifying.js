// The form that has the part on the table judged against one object, at its tolerance.

import { LATEST, goTo } from "./address.js";
import { byId, handled, valuesOf } from "./dom.js";
import { begin, canScan, jobs } from "./jobs.js";
import { nameMeant, objectNamed } from "./library.js";

const form = byId("verify");
const { name: nameField } = form.elements;

form.oninput = update;
form.onsubmit = handled(() => {
  const { name, tolerance, underside } = valuesOf(form);
  begin("verify", {
    name: nameMeant(name),
    tolerance: tolerance && Number(tolerance),
    exempt: underside ? ["underside"] : [],
    tag: valuesOf(byId("identify")).tag,
  });
  goTo(LATEST);
});
jobs.addEventListener("change", update);

/** Until the operator opens the form, it holds the object on show. */
export function offerToVerify(name) {
  if (form.hidden && name) nameField.value = name;
  update();
}

function update() {
  const text = nameField.value.trim();
  const object = text && objectNamed(nameMeant(text));
  nameField.setCustomValidity(object ? "" : "Choose an object of the library.");
  form.elements.tolerance.placeholder = object?.tolerance ?? "its own";
  form.querySelector(".primary").disabled = !canScan();
}
