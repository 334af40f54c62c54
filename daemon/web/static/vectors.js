// Vectors as arrays of three numbers, and poses as the bus gives them.

export const AXES = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
export const IDENTITY = { rotation: AXES, translation: [0, 0, 0] };

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const plus = (a, b, times = 1) => a.map((value, at) => value + times * b[at]);
export const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

export function direction(azimuth, elevation) {
  return [
    Math.cos(azimuth) * Math.cos(elevation),
    Math.sin(azimuth) * Math.cos(elevation),
    Math.sin(elevation),
  ];
}

export const turned = ({ rotation }, vector) => rotation.map((row) => dot(row, vector));
export const moved = (pose, point) => plus(turned(pose, point), pose.translation);

export const turnedBack = ({ rotation: [x, y, z] }, vector) =>
  [0, 1, 2].map((at) => dot([x[at], y[at], z[at]], vector));

export const inverse = (pose) => ({
  rotation: AXES.map((axis) => turned(pose, axis)),
  translation: turnedBack(pose, pose.translation).map((value) => -value),
});

/** The pose that does `inner`, and then `outer`. */
export const composed = (outer, inner) => ({
  rotation: outer.rotation.map((row) => turnedBack(inner, row)),
  translation: moved(outer, inner.translation),
});

/** The lowest and the highest corner of the box around flat x, y, z triples. */
export function boundsOf(flat) {
  const [low, high] = [Infinity, -Infinity].map((start) => [start, start, start]);
  for (let axis = 0; axis < 3; axis++) {
    for (let at = axis; at < flat.length; at += 3) {
      if (flat[at] < low[axis]) low[axis] = flat[at];
      if (flat[at] > high[axis]) high[axis] = flat[at];
    }
  }
  return [low, high];
}
