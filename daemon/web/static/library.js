// The list of known objects.

import { addressed, objectAddress } from "./address.js";
import { byId, fill, html, named } from "./dom.js";
import { ask } from "./link.js";
import { forgetModels } from "./models.js";
import { counted, moment } from "./words.js";

const MOST_LISTED = 200;

let objects = [];
let revision = null;

export const objectNamed = (name) => objects.find((object) => object.name === name);

/** The objects whose name or label holds each word, whatever the case, accents and separators. */
function objectsLike(text) {
  const words = folded(text).split(/[\s_\-.]+/);
  return objects.filter(({ searched }) => words.every((word) => searched.includes(word)));
}

/** The text itself, unless it leaves no doubt which object it stands for. */
export function nameMeant(text) {
  const like = objectsLike(text);
  return !objectNamed(text) && like.length === 1 ? like[0].name : text;
}

/** Resolves to whether the library has changed. */
export async function updateLibrary(status) {
  const present = `${status.boot} ${status.library_revision}`;
  if (present === revision) return false;
  ({ objects = [] } = await ask("list_objects"));
  objects.sort((a, b) => byName(a.name, b.name));
  for (const object of objects) object.searched = folded(`${object.name} ${object.label ?? ""}`);
  revision = present;
  forgetModels();
  fill(byId("object-count"), objects.length.toLocaleString("en"));
  fill(
    byId("object-names"),
    objects.map(({ name }) => html("option", { value: name })),
  );
  showLibrary();
  return true;
}

const byName = new Intl.Collator([], { numeric: true }).compare;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

byId("filter").oninput = showLibrary;
addEventListener("hashchange", showLibrary);

function showLibrary() {
  const found = objectsLike(byId("filter").value);
  const unlisted = found.length - MOST_LISTED;
  const none = objects.length ? "No object matches." : "Nothing has been taught yet. Press Teach.";
  fill(
    byId("library"),
    found.slice(0, MOST_LISTED).map(entry),
    unlisted > 0 &&
      html("li.hint", {}, `${unlisted.toLocaleString("en")} more. Filter to find them.`),
    !found.length && html("li.hint", {}, none),
  );
}

export const sourceText = ({ scans }) => (scans ? counted(scans, "scan") : "mesh");

function entry(object) {
  const { name, number, label, tolerance, learned } = object;
  const current = name === addressed().object && "true";
  return html(
    "li",
    {},
    html(
      "a.entry",
      { id: `object-${number}`, href: objectAddress(name), "aria-current": current },
      named(name),
      html("small", {}, label && named(label)),
      html("small", {}, sourceText(object), tolerance && `, ±${tolerance} mm`),
      html("small", {}, moment(learned)),
    ),
  );
}
