// The form that has the part on the table judged against one object, at its tolerance.

import { LATEST, addressed, goTo } from "./address.js";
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
addEventListener("hashchange", () => {
  if (form.hidden) nameField.value = addressed().object ?? nameField.value;
});

function update() {
  const text = nameField.value.trim();
  const object = text && objectNamed(nameMeant(text));
  nameField.setCustomValidity(object ? "" : "Choose an object of the library.");
  form.elements.tolerance.placeholder = object?.tolerance ?? "its own";
  form.querySelector(".primary").disabled = !canScan();
}
