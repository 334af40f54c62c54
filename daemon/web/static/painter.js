// Paints a picture: the table, shaded bodies and points, and the marks that lie over them.

import { screenAxes } from "./camera.js";
import { COLOURS, kindOf } from "./models.js";
import { Raster, rgb } from "./raster.js";
import { AXES, clamp, moved, plus } from "./vectors.js";

const FILL = 0.44; // the picture's radius, as a share of the canvas's shorter side
const POINT_LIFT = 0.04; // of the radius: noise puts half of a surface's points just beneath it
const POINT_SHARE = 0.4; // of their spacing, so that dense points leave the surface in sight
const MOST_PIXELS = 3e6;
const AXIS_COLOURS = { x: "#ff6b6b", y: "#5fd68a", z: "#a9c8ff" };
const LONGEST_LABEL = 24;
const TRIAL_PIXELS = 96;
const SURROUNDINGS = 4; // times a deviation's reach
const TRIAL_SIDES = [0.5, 0.85, 1.2, 0.1, -0.7].flatMap((elevation) =>
  Array.from({ length: 8 }, (_, at) => [0.3 + (at * Math.PI) / 4, elevation]),
);

const layer = document.createElement("canvas");
const rasters = new Map(); // the last draft's and the last fine one's

/**
 * `picture` has `center`, `radius` and `hasTable`; `clouds` of {points, colour, size, spacing}; `labels` of
 * {text, at, isChosen}; and `bodies` of {mesh, pose, colourAt}. The matched one also has `model`
 * and `deviations`. A draft is coarser, and several times as quick.
 */
export function paint(canvas, camera, picture, isDraft) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!(picture && width && height)) return;
  const fineness = Math.min(isDraft ? 1 : 2, Math.sqrt(MOST_PIXELS / (width * height)));
  const scale = (camera.zoom * FILL * Math.min(width, height)) / picture.radius;
  const raster = rasterOf(isDraft, Math.round(width * fineness), Math.round(height * fineness));
  raster.begin(camera.axes, camera.target ?? picture.center, scale * fineness);
  for (const body of picture.bodies) raster.drawBody(body);
  for (const cloud of picture.clouds) {
    const size = clamp(POINT_SHARE * cloud.spacing * scale, 1, cloud.size);
    raster.drawPoints(cloud, Math.max(Math.round(size * fineness), 1), POINT_LIFT * picture.radius);
  }
  Object.assign(layer, { width: raster.image.width, height: raster.image.height });
  layer.getContext("2d").putImageData(raster.image, 0, 0);

  const pen = canvas.getContext("2d");
  const project = (point) => raster.project(point).map((value) => value / fineness);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  if (picture.hasTable) paintTable(pen, project, picture);
  pen.drawImage(layer, 0, 0, width, height);
  paintRuler(pen, scale, height);
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", font: `bold ${pen.font}` });
  for (const body of picture.bodies.filter(({ model }) => model)) {
    paintAxes(pen, project, body);
    body.deviations.forEach((deviation, at) => {
      const center = moved(body.pose, deviation.center);
      const isHidden = raster.isHidden(raster.project(center), deviation.reach);
      paintFlag(pen, project(center), at + 1, COLOURS[kindOf(deviation)], isHidden);
    });
  }
  for (const label of picture.labels) paintLabel(pen, project(label.at), label);
}

/** The azimuth and elevation that best show a deviation in its surroundings; from above if close. */
export function bestSide(body, deviation) {
  const raster = new Raster(TRIAL_PIXELS, TRIAL_PIXELS);
  const [center, reach] = [moved(body.pose, deviation.center), deviation.reach];
  const shown = TRIAL_SIDES.map((side) => {
    let [within, around] = [0, 0];
    const colourAt = (_, spot) => {
      const apart = Math.hypot(...plus(deviation.center, spot, -1));
      within += apart < reach;
      around += apart < SURROUNDINGS * reach;
      return rgb(0, 0, 0);
    };
    raster.begin(screenAxes(...side), center, TRIAL_PIXELS / 2 / (SURROUNDINGS * reach));
    raster.drawBody({ ...body, colourAt });
    const isPlain = side[1] > 0 && !raster.isHidden(raster.project(center), reach);
    return Math.sqrt(within * around) / (isPlain ? 1 : 2);
  });
  return TRIAL_SIDES[shown.findIndex((count) => count >= 0.8 * Math.max(...shown))];
}

function rasterOf(key, width, height) {
  const image = rasters.get(key)?.image;
  if (image?.width !== width || image.height !== height)
    rasters.set(key, new Raster(width, height));
  return rasters.get(key);
}

// CAD origins often lie far outside the part, so the axes are drawn from its middle.
function paintAxes(pen, project, { model, pose }) {
  const along = (axis, length) => project(moved(pose, plus(model.center, axis, length)));
  Object.entries(AXIS_COLOURS).forEach(([name, colour], at) => {
    const length = (model.high[at] - model.low[at]) / 2 + 0.2 * model.radius;
    pen.fillStyle = pen.strokeStyle = colour;
    trace(pen, [along(AXES[at], 0), along(AXES[at], length)]);
    pen.stroke();
    const [x, y] = along(AXES[at], length + 0.07 * model.radius);
    pen.fillText(name, x, y);
  });
}

function paintFlag(pen, [x, y], number, colour, isHidden) {
  const angle = 2.4 * number - 3.3; // so that neighbours' flags lean apart
  const head = [x + 30 * Math.cos(angle), y + 30 * Math.sin(angle)];
  pen.globalAlpha = isHidden ? 0.4 : 1;
  pen.strokeStyle = "#fff";
  trace(pen, [[x, y], head]);
  pen.stroke();
  pen.fillStyle = `rgb(${colour})`;
  pen.beginPath();
  pen.arc(...head, 10, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  pen.fillStyle = "#11151c";
  pen.fillText(number, ...head);
  pen.globalAlpha = 1;
}

function paintLabel(pen, [x, y], { text, isChosen }) {
  const shown = text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL)}…` : text;
  const width = pen.measureText(shown).width + 8;
  pen.fillStyle = isChosen ? "#ffffff" : "#11151cc0";
  pen.fillRect(x - width / 2, y - 9, width, 18);
  pen.fillStyle = isChosen ? "#11151c" : "#e8ecf2";
  pen.fillText(shown, x, y);
}

function paintTable(pen, project, { center, radius }) {
  const step = roundLength(radius / 2);
  const cells = Math.ceil((1.4 * radius) / step);
  const [x, y] = center.map((value) => Math.round(value / step));
  pen.strokeStyle = "#ffffff1c";
  for (let at = -cells; at <= cells; at++) {
    for (const ends of [
      [
        [at, -cells],
        [at, cells],
      ],
      [
        [-cells, at],
        [cells, at],
      ],
    ]) {
      trace(
        pen,
        ends.map(([across, along]) => project([(x + across) * step, (y + along) * step, 0])),
      );
      pen.stroke();
    }
  }
}

function paintRuler(pen, scale, height) {
  const length = roundLength(120 / scale);
  const [left, right, level] = [16, 16 + length * scale, height - 16];
  pen.fillStyle = pen.strokeStyle = "#c3cbd6";
  trace(pen, [
    [left, level - 5],
    [left, level],
    [right, level],
    [right, level - 5],
  ]);
  pen.stroke();
  pen.fillText(`${Number(length.toPrecision(1))} mm`, left + 5, level - 6);
}

/** The largest of 1, 2, 5, 10, 20... that does not exceed `most`. */
function roundLength(most) {
  const decade = 10 ** Math.floor(Math.log10(most));
  return decade * ([5, 2].find((step) => step * decade <= most) ?? 1);
}

function trace(pen, corners) {
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
}
