// The form that changes the part on a simulated rig.

import { FileChooser } from "./chooser.js";
import { byId, handled, valuesOf } from "./dom.js";
import { begin, isFree, jobs, status } from "./jobs.js";
import { showNotice } from "./notice.js";
import { openPanel } from "./panels.js";

const form = byId("place");
const chooser = new FileChooser(byId("place-file"), enable);

form.elements.name.oninput = () => chooser.clear();
form.elements.file.oninput = () => (form.elements.name.value = "");
form.oninput = form.onchange = enable;
form.onsubmit = handled(() => {
  const { name, yaw, rest } = valuesOf(form);
  const lying = { yaw: Number(yaw), rest: Number(rest) };
  if (chooser.hasFile) begin("place_upload", { ...chooser.fields, ...lying });
  else begin("place", { objects: name ? [{ name, ...lying }] : [] });
});
jobs.addEventListener("change", enable);
for (const type of ["place", "place_upload"]) jobs.addEventListener(type, finish);

function finish({ detail: { fields, notes } }) {
  const title = fields.objects?.length === 0 ? "The table is clear." : "The part is on the table.";
  showNotice(notes.length ? "warning" : "good", title, notes);
  if (!form.hidden) openPanel(null);
}

function enable() {
  if (status) byId("open-place").hidden = !status.simulated;
  form.elements.name.placeholder = chooser.hasFile ? "the file below" : "none: clear the table";
  form.querySelector(".primary").disabled = !isFree() || (chooser.hasFile && !chooser.fields);
}
