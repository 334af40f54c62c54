// What a verdict says beside a name: where the part differs, what went unchecked, and how it lies.

import { byId, facts, fill, html, named } from "./dom.js";
import { measurementsTable } from "./measurements.js";
import { kindOf } from "./models.js";
import { AXES, cross, dot, moved, turned } from "./vectors.js";
import { figures, fixed, percent, unbroken } from "./words.js";

const MOST_FEATURES = 6;
const DEGREES = 180 / Math.PI;

/** `turnTo` is called with the `center` and `area` of what the operator picks. */
export function showFindings(verdict, turnTo) {
  const { object, nearest, inspection } = verdict ?? {};
  byId("findings").hidden = !(object || nearest);
  if (byId("findings").hidden) return;
  const { checked, resolution, unchecked, features = [] } = inspection ?? verdict;
  const deviations = nearest?.deviations ?? [];
  const pose = verdict.pose ?? nearest?.pose;
  const places = [];
  const button = (place, ...children) =>
    html("button", { id: `place-${places.length}`, value: places.push(place) - 1 }, children);
  const item = (place, mark, tone, text) =>
    html(
      "li",
      {},
      button(
        place,
        html("i", { "--tone": `var(--${tone})` }, mark),
        html("span", {}, unbroken(text)),
      ),
    );
  const title = inspection ? "Compared with " : nearest ? "Nearest: " : "Matched: ";
  fill(
    byId("findings"),
    html("h2", {}, html("span", {}, title, named(object ?? nearest.object))),
    !(object || inspection || deviations.length) &&
      html("p.hint", {}, "No single difference stands out."),
    html(
      "ol.places",
      {},
      deviations.map((one, at) => item(one, at + 1, kindOf(one), one.detail)),
      unchecked
        .slice(0, MOST_FEATURES)
        .map((one) =>
          item({ ...one, area: one.width ** 2 }, "?", "unchecked", featureText(one, inspection)),
        ),
      unchecked.length > MOST_FEATURES &&
        html("li.hint", {}, `${unchecked.length - MOST_FEATURES} more were not checked.`),
    ),
    features.length > 0 && measurementsTable(features, button),
    facts({
      Tolerance: inspection && `±${inspection.tolerance} mm`,
      Checked: checked !== null && `${Math.floor(100 * checked)}% of the surface`,
      Resolution: resolution && `${figures(resolution)} mm in overall size`,
      ...(pose && poseFacts(pose)),
    }),
    pose?.rivals.length > 0 && html("p.caution.warning", {}, rivalsText(pose.rivals)),
  );
  byId("findings").onclick = ({ target }) => {
    const pressed = target.closest("button");
    if (pressed) turnTo(places[pressed.value]);
  };
}

const listed = (values, decimals) => values.map((value) => fixed(value, decimals)).join(", ");

/** An inspection gives the width of the stretch that it missed, not that of the feature. */
function featureText({ kind, width, center }, inspection) {
  const what = inspection ? `${fixed(width)} mm of a ${kind}` : `the ${fixed(width)} mm ${kind}`;
  return `not checked: ${what} at (${listed(center, 0)})`;
}

function rivalsText(rivals) {
  const share = rivals.reduce((sum, { probability }) => sum + probability, 0);
  return `It may also lie another way (${percent(share)}). Look again before you grip it.`;
}

/** A symmetric object's origin may be anywhere around its centre, so that is given instead. */
function poseFacts(pose) {
  const { rotations, axes, center } = pose.symmetry;
  const isSymmetric = (axes.length > 0 || rotations.length > 1) && center.length > 0;
  const point = isSymmetric ? center : [0, 0, 0];
  const spread = figures(spreadAt(pose, point));
  return {
    Frame: pose.frame,
    [isSymmetric ? "Centre" : "Origin"]: `${listed(moved(pose, point))} ±\u00a0${spread}\u00a0mm`,
    ...orientationFacts(pose),
  };
}

function orientationFacts(pose) {
  const { rotations, axes } = pose.symmetry;
  if (axes.length > 1) return { Orientation: "open: it looks the same from every side" };
  const variance = [3, 4, 5].reduce((sum, at) => sum + pose.covariance[at][at], 0);
  const spread = `±\u00a0${figures(Math.sqrt(variance))}°`;
  if (axes.length) {
    const ends = rotations.length > 1 ? "; its ends look alike" : "";
    return {
      Axis: `${listed(turned(pose, axes[0]), 3)} ${spread}`,
      Symmetry: `the turn about this axis is open${ends}`,
    };
  }
  const angles = anglesOf(pose.rotation).map((angle) => `${fixed(angle * DEGREES)}°`);
  return {
    "Roll, pitch, yaw": `${angles.join(", ")} ${spread}`,
    Symmetry: rotations.length > 1 && `one of ${rotations.length} orientations that look the same`,
  };
}

/** About the fixed x, y and z, in that order. The yaw takes up whatever the roll leaves. */
function anglesOf([x, y, z]) {
  const level = Math.hypot(z[1], z[2]);
  const roll = level > 0.01 ? Math.atan2(z[1], z[2]) : 0;
  const [sine, cosine] = [Math.sin(roll), Math.cos(roll)];
  const yaw = Math.atan2(sine * x[2] - cosine * x[1], cosine * y[1] - sine * y[2]);
  return [roll, Math.atan2(-z[0], level), yaw];
}

/** The root mean square error of where a point of the object lies, in mm. */
function spreadAt(pose, point) {
  const arm = turned(pose, point).map((value) => value / DEGREES);
  const variances = AXES.map((axis) => {
    const slopes = [...axis, ...cross(arm, axis)];
    const weighted = pose.covariance.map(
      (row) => dot(row, slopes) + dot(row.slice(3), slopes.slice(3)),
    );
    return slopes.reduce((sum, slope, at) => sum + slope * weighted[at], 0);
  });
  return Math.sqrt(Math.max(variances[0] + variances[1] + variances[2], 0));
}
