// A form's CAD file: sent to the page's server as soon as it is chosen, to learn its size.

import { fill, html } from "./dom.js";
import { counted, prose, sizeText } from "./words.js";

const UNITS = { um: "µm", in: "inch" };

export class FileChooser {
  #upload = null;
  #sending = null;
  #elements;

  /** `box` holds a file input, a select for the units, and a paragraph. */
  constructor(box, changed) {
    const [input, units, note] = box.querySelectorAll("input, select, p");
    this.#elements = { input, units, note };
    input.addEventListener("change", () => this.#send(input.files[0]).then(changed));
    input.form.addEventListener("reset", () => this.#send(null).then(changed));
  }

  get hasFile() {
    return this.#elements.input.files.length > 0;
  }

  /** The fields that name the file in a request; null until it has been read. */
  get fields() {
    return this.#upload && { upload: this.#upload.id, units: this.#elements.units.value };
  }

  clear() {
    this.#elements.input.value = "";
    this.#send(null);
  }

  async #send(file) {
    this.#sending?.abort();
    const { signal } = (this.#sending = new AbortController());
    this.#show(null, file && `Reading ${file.name}…`);
    if (!file) return;
    try {
      const address = `upload?${new URLSearchParams({ name: file.name })}`;
      const response = await fetch(address, { method: "POST", body: file, signal });
      if (!response.ok) throw new Error(await response.text());
      const upload = await response.json();
      this.#show(upload, [counted(upload.triangles, "triangle"), ...upload.remarks].join("; "));
    } catch (error) {
      if (!signal.aborted) this.#show(null, html("strong.bad", {}, prose(error.message)));
    }
  }

  #show(upload, text) {
    const { units, note } = this.#elements;
    const choices = Object.entries(upload?.sizes ?? {}).map(([unit, size]) =>
      html("option", { value: unit }, `${UNITS[unit] ?? unit}: ${sizeText(size)}`),
    );
    const question = choices.length > 1 && html("option", { value: "" }, "Choose its units…");
    this.#upload = upload;
    units.replaceChildren();
    fill(units, question, choices);
    units.selectedIndex = 0;
    units.hidden = units.disabled = !upload;
    fill(note, text);
  }
}
