// The one orthographic camera that the scan and the view sphere are seen through. Up is +z.

import { clamp, direction } from "./vectors.js";

const RADIANS_PER_PIXEL = 0.01;
const KEY_TURN = Math.PI / 12;
const KEY_ZOOM = 1.25;
const ASIDE = 0.7; // radians from the sensor, so that some of the unseen side shows too
const FROM_BELOW = -0.8; // as in a camera's own frame, which is shown with its y downward
const ABOVE = 0.6; // the elevation that the camera leans toward, so that the table shows

/** The screen's rightward, downward and near axes, for an eye that lies along a direction. */
export const screenAxes = (azimuth, elevation) => [
  direction(azimuth + Math.PI / 2, 0),
  direction(azimuth, elevation - Math.PI / 2),
  direction(azimuth, elevation),
];

/** The azimuth and elevation of an eye near a sensor that lies along this vector. */
export function besideSensor([x, y, z]) {
  if (z < FROM_BELOW) return [-Math.PI / 2, -Math.PI / 2 + ASIDE / 2];
  return [Math.atan2(y, x) + ASIDE, (Math.atan2(z, Math.hypot(x, y)) + ABOVE) / 2];
}

export class Camera {
  zoom = 1;
  target = null; // the point in the middle, if not the picture's centre
  #azimuth = 0;
  #elevation = 0;
  #home = besideSensor([0, -1, 0]);
  #isSteered = false;
  #moved;

  /** Steered by dragging, pinching, the wheel and keys on `element`. */
  constructor(element, moved) {
    this.#moved = moved;
    this.#listenToPointers(element);
    element.ondblclick = () => this.reset();
    element.onkeydown = (event) => this.#press(event);
    const wheel = (event) => {
      event.preventDefault();
      this.#steer(0, 0, KEY_ZOOM ** -Math.sign(event.deltaY));
    };
    element.addEventListener("wheel", wheel, { passive: false });
    this.reset();
  }

  /** Look from this azimuth and elevation, unless the operator has chosen a side. */
  follow(side) {
    this.#home = side ?? this.#home;
    if (!this.#isSteered) this.reset();
  }

  lookAt(target, [azimuth, elevation], zoom) {
    this.target = target;
    [this.#azimuth, this.#elevation, this.zoom] = [azimuth, elevation, zoom];
    this.#steer(0, 0);
  }

  get axes() {
    return screenAxes(this.#azimuth, this.#elevation);
  }

  reset() {
    [this.#azimuth, this.#elevation] = this.#home;
    this.zoom = 1;
    this.target = null;
    this.#isSteered = false;
    this.#moved();
  }

  #steer(rightward, downward, zoom = 1) {
    this.#azimuth -= rightward;
    this.#elevation = clamp(this.#elevation + downward, -Math.PI / 2, Math.PI / 2);
    this.zoom = clamp(this.zoom * zoom, 0.3, 20);
    this.#isSteered = true;
    this.#moved();
  }

  #press(event) {
    const move = {
      ArrowLeft: [-KEY_TURN, 0],
      ArrowRight: [KEY_TURN, 0],
      ArrowUp: [0, -KEY_TURN],
      ArrowDown: [0, KEY_TURN],
      "+": [0, 0, KEY_ZOOM],
      "=": [0, 0, KEY_ZOOM],
      "-": [0, 0, 1 / KEY_ZOOM],
    }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") this.reset();
    if (!move) return;
    event.preventDefault();
    this.#steer(...move);
  }

  #listenToPointers(element) {
    const held = new Map();
    element.onpointerdown = (event) => {
      element.setPointerCapture(event.pointerId);
      held.set(event.pointerId, event);
    };
    element.onlostpointercapture = (event) => held.delete(event.pointerId);
    element.onpointermove = (event) => {
      const last = held.get(event.pointerId);
      if (!last) return;
      held.set(event.pointerId, event);
      const other = [...held.values()].find((each) => each !== event);
      const gap = ({ x, y }) => Math.hypot(x - other.x, y - other.y) + 1;
      if (other) this.#steer(0, 0, gap(event) / gap(last));
      else
        this.#steer((event.x - last.x) * RADIANS_PER_PIXEL, (event.y - last.y) * RADIANS_PER_PIXEL);
    };
  }
}
