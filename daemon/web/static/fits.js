// Fitted parts as bodies, coloured by how sure their surface is. One scale serves every run.

import { byId, fill, html } from "./dom.js";
import { meshOf, rgb } from "./raster.js";
import { IDENTITY, clamp } from "./vectors.js";

const RAMP = [
  [38, 70, 150],
  [32, 140, 170],
  [70, 190, 140],
  [235, 205, 80],
  [240, 110, 60],
];
const MARKS = [0.01, 0.1, 1, 10]; // mm

byId("scale").style.setProperty("--ramp", RAMP.map((colour) => `rgb(${colour})`).join());
fill(
  byId("scale").lastChild,
  MARKS.map((mark) => html("span", {}, mark)),
);

/** From a `PartMesh` of scene.py. */
export function bodyOfFit({ vertices, faces, errors }) {
  const colours = errors.map((error) => colourOf(error ?? Infinity));
  return {
    mesh: meshOf(Float32Array.from(vertices.flat()), Uint32Array.from(faces.flat())),
    pose: IDENTITY,
    colourAt: (face) => colours[face],
  };
}

function colourOf(error) {
  const share = Math.log(error / MARKS[0]) / Math.log(MARKS.at(-1) / MARKS[0]);
  const place = clamp(share, 0, 0.9999) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return rgb(...from.map((value, at) => value + (to[at] - value) * (place % 1)));
}
