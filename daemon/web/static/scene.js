// The 3D picture: a view with the object that it matched, or an object of the library alone.

import { Camera, besideSensor } from "./camera.js";
import { byId, fill, html, named } from "./dom.js";
import { findsWith, showFinds } from "./finds.js";
import { bodyOfFit } from "./fits.js";
import { ask } from "./link.js";
import { matchOf } from "./matches.js";
import { COLOURS, PLAIN, colouring, kindOf, modelOf, withReach } from "./models.js";
import { bestSide, paint } from "./painter.js";
import { rgb } from "./raster.js";
import { showSphere, towardSensor } from "./sphere.js";
import { IDENTITY, boundsOf, moved, plus } from "./vectors.js";
import { counted } from "./words.js";

const MOST_EARLIER = 8;
const EARLIER_POINTS = 10000; // in all
const SETTLE_MS = 150; // after which a draft is painted again, finely
const CLOSE_UP = 1.6;
const KEY = {
  checked: "checked",
  unchecked: "not checked",
  excess: "excess",
  missing: "missing",
  unread: "no readings",
};

const canvas = byId("scene");
const layers = byId("layers");
let chosen = { run: null, view: null, advice: [], object: null };
let scenes = new Map(); // of the views on show, by their time
let picture = null;
let subject = null; // the run or the object that the camera was set up for
let wantsFit = null; // until the operator says, it shows when no object does
let frame = null;
let settling = null;
let loading = null;
let isOutdated = false;
const camera = new Camera(canvas, redraw);

for (const [kind, colour] of Object.entries(COLOURS)) {
  document.body.style.setProperty(`--${kind}`, `rgb(${colour})`);
}
layers.onchange = ({ target }) => {
  if (target.name === "parts") wantsFit = target.checked;
  refresh();
};
new ResizeObserver(redraw).observe(canvas);

/** Show a `run` at a `view`, with its `advice`; or else an `object`, by name. */
export function showScene({ run = null, view = null, advice = [], object = null }) {
  const mark = [run?.number, view?.time, run?.verdict?.time, object].join();
  const isNew = mark !== chosen.mark;
  chosen = { run, view, advice, object, mark };
  if (isNew) refresh();
  else showSphere(camera, chosen);
}

/** Turn to a deviation, or to any other `center` and `area` in the matched object's frame. */
export async function turnTo(place) {
  layers.elements.object.checked = true;
  await refresh();
  const body = picture?.bodies.find(({ model }) => model);
  if (!body) return;
  const side = bestSide(body, withReach(place, body.model));
  camera.lookAt(moved(body.pose, place.center), side, CLOSE_UP);
  byId("stage").scrollIntoView({ block: "nearest" });
}

/** One load at a time: views that come and go meanwhile are never fetched. */
export function refresh() {
  isOutdated = true;
  return (loading ??= loadUntilCurrent());
}

async function loadUntilCurrent() {
  while (isOutdated) {
    isOutdated = false;
    const load = chosen.object === null ? loadView : loadObject;
    await load(chosen).catch((error) => present(null, error.message));
  }
  loading = null;
}

async function loadObject({ object }) {
  const model = await modelOf(object);
  aim(`object ${object}`, besideSensor([0, -1, 0.4]));
  present(framed([], [bodyOf(model, { pose: IDENTITY })], false), "In its own frame");
}

async function loadView({ run, view }) {
  const match = run && matchOf(run, view);
  const [[scene = { surfaces: [] }, ...earlier], { body, remark }, finds] = await Promise.all([
    view ? scenesUpTo(run, view) : [],
    match ? placed(match, run) : {},
    run ? findsWith(run) : [],
  ]);
  const { points, parts, object, others } = layers.elements;
  showFinds(finds, run?.number);
  others.parentElement.hidden = !finds.length;
  layers.elements.earlier.parentElement.hidden = finds.length > 0;
  if (!run) return present(null, "");
  const around = others.checked ? finds.filter(({ number }) => number !== run.number) : [];
  const neighbours = (await Promise.all(around.map((find) => namedBody(find, run)))).flat();
  parts.checked = wantsFit ?? !(body && object.checked);
  const fits = parts.checked ? scene.surfaces.map(bodyOfFit) : [];
  const [faint, own] = cloudsOf(scene, [...earlier, ...around.map((find) => find.scene)]);
  const whole = framed([faint, own], body ? [body] : fits, Boolean(view?.position));
  const count = scene.points ? counted(view.points, "point") : "the journal has dropped its points";
  const [worst, toward] = [!around.length && body?.deviations[0], view && towardSensor(view)];
  aim(`run ${run.number}`, worst ? bestSide(body, worst) : toward && besideSensor(toward));
  present(
    whole && {
      ...whole,
      bodies: [...(object.checked ? [body ?? [], neighbours].flat() : []), ...fits],
      clouds: points.checked ? [faint, own] : [faint],
      hasFits: fits.length > 0,
      labels: others.checked ? finds.flatMap((find) => labelOf(find, run)) : [],
    },
    [html("div", {}, `Run #${run.number}`, view && `, view ${view.view}: ${count}`), remark],
    body && object.checked ? keyOf(match) : [],
  );
}

/** Another find of the scene, in one plain colour; nothing unless it has a name. */
async function namedBody(find, run) {
  const match = find.verdict.object && matchOf(find, null);
  const { body } = match ? await placed(match, run) : {};
  return body ? { mesh: body.mesh, pose: body.pose, colourAt: () => PLAIN } : [];
}

function labelOf({ number, verdict, scene }, run) {
  if (!scene?.points?.length) return [];
  const text = `#${number} ${verdict.object ?? "?"}`;
  return { text, at: middleOf(scene.points), isChosen: number === run.number };
}

const middleOf = (points) => plus(...boundsOf(points.flat())).map((value) => value / 2);

/** The view's scene, then those of the earlier views that are wanted. */
async function scenesUpTo(run, view) {
  const isEarlier = (other) => other.view < view.view && other.to_table && view.to_table;
  const earlier = layers.elements.earlier.checked
    ? run.views.filter(isEarlier).slice(-MOST_EARLIER)
    : [];
  const sceneOf = async ({ time, cursor }) => [
    time,
    scenes.get(time) ?? (await ask("get_scene", { cursor })),
  ];
  scenes = new Map(await Promise.all([view, ...earlier].map(sceneOf)));
  return [...scenes.values()];
}

/** The match's body, if it can be drawn truly, and a line for the caption. */
async function placed(match, run) {
  const line = (...more) => html("div", {}, `${match.role}: `, named(match.name), more);
  if (!match.pose) return { remark: line(" (its pose in this view is not known)") };
  try {
    return { body: bodyOf(await modelOf(match.name, run.number), match), remark: line() };
  } catch (error) {
    if (error.code !== "invalid") throw error;
    return { remark: line(" (not drawn: it was changed or removed after this run)") };
  }
}

function bodyOf(model, { pose, deviations = [], checkedPatches }) {
  const spots = deviations.map((one) => withReach(one, model));
  const colourAt = colouring(model, spots, checkedPatches);
  return { model, mesh: model.mesh, pose, deviations: spots, colourAt };
}

function cloudsOf({ points }, others) {
  const rest = others.flatMap((other) => other?.points ?? []);
  const stride = Math.ceil(rest.length / EARLIER_POINTS);
  const thinned = rest.filter((_, at) => at % stride === 0);
  return [
    cloudOf(thinned, { colour: rgb(190, 200, 212), size: 1.5 }),
    cloudOf(points ?? [], { colour: rgb(255, 255, 255), size: 2.5, showsThrough: true }),
  ];
}

function cloudOf(points, looks) {
  const across = Math.hypot(...plus(...boundsOf(points.flat()), -1));
  return { ...looks, points, spacing: across / 2 / Math.sqrt(points.length) };
}

/** A picture around all of these; null if there is nothing. */
function framed(clouds, bodies, hasTable) {
  const everything = [...clouds.flatMap(({ points }) => points), ...bodies.flatMap(someVertices)];
  if (!everything.length) return null;
  const center = middleOf(everything);
  const distances = everything.map((point) => Math.hypot(...plus(point, center, -1)));
  const radius = distances.reduce((a, b) => Math.max(a, b)) || 1;
  return { center, radius, clouds, bodies, labels: [], hasTable };
}

function someVertices({ mesh: { vertices }, pose }) {
  const step = 3 * Math.ceil(vertices.length / 6000);
  return Array.from({ length: Math.ceil(vertices.length / step) }, (_, at) =>
    moved(pose, vertices.subarray(at * step, at * step + 3)),
  );
}

function keyOf({ checkedPatches, deviations = [] }) {
  return [...(checkedPatches ? ["checked", "unchecked"] : []), ...new Set(deviations.map(kindOf))];
}

function aim(next, side) {
  if (next !== subject) camera.reset();
  subject = next;
  camera.follow(side);
}

function present(next, caption, key = []) {
  picture = next;
  fill(byId("scene-caption"), caption);
  fill(
    byId("colours"),
    key.map((kind) => html("li", { "--tone": `var(--${kind})` }, KEY[kind])),
  );
  byId("scale").hidden = !picture?.hasFits;
  redraw();
}

function redraw() {
  clearTimeout(settling);
  frame ??= requestAnimationFrame(() => {
    frame = null;
    paint(canvas, camera, picture, true);
    showSphere(camera, chosen);
    settling = setTimeout(() => paint(canvas, camera, picture, false), SETTLE_MS);
  });
}
