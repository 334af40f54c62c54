// The library's objects as meshes, coloured by what a verdict says of them.

import { ask } from "./link.js";
import { meshOf, rgb } from "./raster.js";
import { boundsOf, cross, dot, plus } from "./vectors.js";

export const COLOURS = {
  checked: [50, 140, 240],
  unchecked: [128, 132, 138],
  excess: [255, 150, 40],
  missing: [235, 70, 190],
  unread: [240, 225, 70],
};
export const PLAIN = rgb(60, 170, 150); // says nothing of what was checked
const BY_DIGIT = Array.from({ length: 10 }, (_, digit) =>
  rgb(...plus(COLOURS.unchecked, plus(COLOURS.checked, COLOURS.unchecked, -1), digit / 9)),
);
const KEPT = 16;
const CELLS = 128; // along the longest side, in which the nearest patch is remembered
const LEAST_SPOT = 0.06; // of an object's radius, so that a small deviation still shows

const models = new Map(); // promises

export const forgetModels = () => models.clear();

/** An object's model, as it is now or as a run knew it. */
export function modelOf(name, run = null) {
  const key = JSON.stringify([name, run]);
  if (!models.has(key)) {
    const coming = ask("get_model", { name, run }).then(({ model }) => unpacked(model));
    coming.catch(() => models.delete(key));
    models.set(key, coming);
    if (models.size > KEPT) models.delete(models.keys().next().value);
  }
  return models.get(key);
}

function unpacked({ size, triangles, patches, patch_normals, takes_underside }) {
  const vertices = new Float32Array(bytesOf(triangles));
  const [low, high] = boundsOf(vertices);
  return {
    size,
    takesUnderside: takes_underside,
    mesh: meshOf(
      vertices,
      new Uint32Array(vertices.length / 3).map((_, at) => at),
    ),
    low,
    high,
    center: plus(low, high).map((value) => value / 2),
    radius: Math.hypot(...plus(high, low, -1)) / 2,
    patches: new Float32Array(bytesOf(patches)),
    patchNormals: new Float32Array(bytesOf(patch_normals)),
  };
}

function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at)).buffer;
}

export const kindOf = ({ depth }) => (depth > 0 ? "excess" : depth < 0 ? "missing" : "unread");

/**
 * A place with its `reach`: how far from its centre it is coloured. The bus gives an area and no
 * outline, and the centre may be off the surface, as a hole's is.
 */
export function withReach(place, model) {
  const radius = Math.max(Math.sqrt(place.area / Math.PI), LEAST_SPOT * model.radius);
  return { ...place, reach: Math.hypot(radius, distanceTo(model.mesh, place.center)) };
}

/** To the nearest corner of a mesh of loose triangles, or straight onto a face if that is nearer. */
function distanceTo({ vertices, normals }, point) {
  let least = Infinity;
  for (let at = 0; at < vertices.length; at += 3) {
    least = Math.min(least, squaredDistance(point, vertices, at));
  }
  for (let at = 0; at < normals.length; at += 3) {
    let height = 0;
    for (let axis = 0; axis < 3; axis++) {
      height += normals[at + axis] * (vertices[3 * at + axis] - point[axis]);
    }
    if (height ** 2 >= least) continue;
    const corners = [0, 3, 6].map((next) => plus(point, vertices.subarray(3 * at + next), -1));
    const turnOf = (corner, next) => dot(cross(corner, corners.at(next - 2)), normals.subarray(at));
    if (corners.every((corner, next) => turnOf(corner, next) > 0)) least = height ** 2;
  }
  return Math.sqrt(least);
}

/** The `colourAt` of a body. Where deviations overlap, the smaller one shows. */
export function colouring(model, deviations, checkedPatches) {
  const spots = deviations
    .map((one) => ({ ...one, colour: rgb(...COLOURS[kindOf(one)]) }))
    .sort((a, b) => a.reach - b.reach);
  const digitAt = checkedPatches && patchDigits(model, checkedPatches);
  return (_, spot, normal) => {
    for (const { center, reach, colour } of spots) {
      if (squaredDistance(spot, center, 0) < reach ** 2) return colour;
    }
    return digitAt ? BY_DIGIT[digitAt(spot, normal)] : PLAIN;
  };
}

/** A function from a spot and its normal to the digit of the patch that it belongs to. */
function patchDigits({ low, high, patches, patchNormals }, digits) {
  const cell = Math.max(...plus(high, low, -1)) / CELLS;
  const counts = plus(high, low, -1).map((side) => Math.floor(side / cell) + 3);
  const known = new Uint8Array(6 * counts[0] * counts[1] * counts[2]); // each digit plus 1
  const width = Math.hypot(...patchNormals.subarray(0, 3));
  const lookUp = (spot, normal) => {
    const scaled = normal.map((value) => value * width);
    let [nearest, least] = [0, Infinity];
    for (let at = 0; at < patches.length; at += 3) {
      const apart = squaredDistance(spot, patches, at) + squaredDistance(scaled, patchNormals, at);
      if (apart < least) [nearest, least] = [at / 3, apart];
    }
    return Number(digits[nearest]);
  };
  return (spot, normal) => {
    let key = 0;
    let main = 0;
    for (let axis = 0; axis < 3; axis++) {
      key = key * counts[axis] + Math.floor((spot[axis] - low[axis]) / cell + 1.5);
      if (Math.abs(normal[axis]) > Math.abs(normal[main])) main = axis;
    }
    key = 6 * key + 2 * main + (normal[main] > 0 ? 1 : 0);
    return (known[key] ||= 1 + lookUp(spot, normal)) - 1;
  };
}

const squaredDistance = (point, flat, at) =>
  (point[0] - flat[at]) ** 2 + (point[1] - flat[at + 1]) ** 2 + (point[2] - flat[at + 2]) ** 2;
