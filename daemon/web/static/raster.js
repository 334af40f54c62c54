// A depth buffer for triangles and points, so that large meshes turn smoothly with no GPU.

import { boundsOf, clamp, dot, plus, turnedBack } from "./vectors.js";

const LIGHT = [-0.36, -0.48, 0.8]; // rightward, downward, near
const AMBIENT = 0.5;
const STEP_PIXELS = 8; // a jump in depth of so many pixels' width gets an outline
const OUTLINE = 0.55;

/** A pixel as ImageData holds it. */
export const rgb = (red, green, blue) => (255 << 24) | (blue << 16) | (green << 8) | red;

/** Flat typed arrays of vertices and faces, with each face's unit normal. */
export function meshOf(vertices, faces) {
  const normals = new Float32Array(faces.length);
  for (let at = 0; at < faces.length; at += 3) {
    const edge = (corner, axis) =>
      vertices[3 * faces[at + corner] + axis] - vertices[3 * faces[at] + axis];
    const x = edge(1, 1) * edge(2, 2) - edge(1, 2) * edge(2, 1);
    const y = edge(1, 2) * edge(2, 0) - edge(1, 0) * edge(2, 2);
    const z = edge(1, 0) * edge(2, 1) - edge(1, 1) * edge(2, 0);
    const length = Math.sqrt(x * x + y * y + z * z) || 1;
    normals[at] = x / length;
    normals[at + 1] = y / length;
    normals[at + 2] = z / length;
  }
  return { vertices, faces, normals };
}

export class Raster {
  #depths; // nearness, in pixels
  #faces; // of the body in hand, counted from 1

  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.#depths = new Float32Array(width * height);
    this.#faces = new Int32Array(width * height);
  }

  /** Clear it, and look at `center` with the screen's `axes`, at `scale` pixels to a millimetre. */
  begin(axes, center, scale) {
    Object.assign(this, { axes, center, scale });
    this.pixels.fill(0);
    this.#depths.fill(-Infinity);
  }

  /** [x, y, nearness] in pixels. */
  project(point) {
    const { width, height } = this.image;
    const offset = plus(point, this.center, -1);
    const [x, y, near] = this.axes.map((axis) => this.scale * dot(axis, offset));
    return [x + width / 2, y + height / 2, near];
  }

  isHidden([x, y, near], lift) {
    return (
      near + lift * this.scale < this.#depths[Math.floor(y) * this.image.width + Math.floor(x)]
    );
  }

  /**
   * Draw both sides of a mesh in a pose. `colourAt(face, spot, normal)` colours each pixel, from
   * its place and its visible side's normal in the mesh's frame.
   */
  drawBody({ mesh, pose, colourAt }) {
    const axes = this.axes.map((axis) => turnedBack(pose, axis));
    const origin = this.project(pose.translation);
    const { vertices, faces } = mesh;
    const placed = new Float32Array(vertices.length);
    for (let axis = 0; axis < 3; axis++) {
      const [x, y, z] = axes[axis].map((value) => value * this.scale);
      for (let at = 0; at < vertices.length; at += 3) {
        placed[at + axis] =
          origin[axis] + x * vertices[at] + y * vertices[at + 1] + z * vertices[at + 2];
      }
    }
    const [low, high] = boundsOf(placed);
    const { width, height } = this.image;
    const rows = [low[1], high[1]].map((y) => width * clamp(Math.ceil(y), 0, height));
    this.#faces.fill(0, ...rows);
    for (let at = 0; at < faces.length; at += 3) {
      this.#fill(placed, 3 * faces[at], 3 * faces[at + 1], 3 * faces[at + 2], at / 3);
    }
    this.#shade(mesh.normals, axes, origin, rows, colourAt);
  }

  /** Squares `size` pixels wide. Those more than `lift` mm inside a body show faintly, or not. */
  drawPoints({ points, colour, showsThrough }, size, lift) {
    const { width, height } = this.image;
    const { pixels } = this;
    const quarter = (pixel) => (pixel >> 2) & 0x3f3f3f;
    for (const point of points) {
      const place = this.project(point);
      const [left, top] = place.map((value) => Math.round(value - size / 2));
      if (left < 0 || top < 0 || left + size > width || top + size > height) continue;
      const isHidden = this.isHidden(place, lift);
      if (isHidden && !showsThrough) continue;
      for (let y = top; y < top + size; y++) {
        for (let at = y * width + left; at < y * width + left + size; at++) {
          pixels[at] = isHidden
            ? rgb(0, 0, 0) | (3 * quarter(pixels[at]) + quarter(colour))
            : colour;
        }
      }
    }
  }

  // Row by row between the edges, since the box around one of CAD's long slivers is mostly empty.
  #fill(placed, first, second, third, face) {
    let [a, b, c] = [first, second, third];
    if (placed[a + 1] > placed[b + 1]) [a, b] = [b, a];
    if (placed[b + 1] > placed[c + 1]) [b, c] = [c, b];
    if (placed[a + 1] > placed[b + 1]) [a, b] = [b, a];
    const { width, height } = this.image;
    const top = Math.max(Math.ceil(placed[a + 1]), 0);
    const bottom = Math.min(Math.ceil(placed[c + 1]), height);
    if (top >= bottom) return;
    const x0 = placed[a];
    const y0 = placed[a + 1];
    const z0 = placed[a + 2];
    const x1 = placed[b] - x0;
    const y1 = placed[b + 1] - y0;
    const z1 = placed[b + 2] - z0;
    const x2 = placed[c] - x0;
    const y2 = placed[c + 1] - y0;
    const z2 = placed[c + 2] - z0;
    const area = x1 * y2 - x2 * y1;
    const perColumn = (z1 * y2 - z2 * y1) / area;
    const perRow = (z2 * x1 - z1 * x2) / area;
    const depths = this.#depths;
    const faces = this.#faces;
    for (let row = top; row < bottom; row++) {
      const y = row - y0;
      const long = x0 + (x2 * y) / y2;
      const short = x0 + (y < y1 ? (x1 * y) / y1 : x1 + ((x2 - x1) * (y - y1)) / (y2 - y1));
      const end = Math.min(Math.ceil(Math.max(long, short)), width);
      for (let x = Math.max(Math.ceil(Math.min(long, short)), 0); x < end; x++) {
        const near = z0 + perColumn * (x - x0) + perRow * y;
        const at = row * width + x;
        if (near > depths[at]) {
          depths[at] = near;
          faces[at] = face + 1;
        }
      }
    }
  }

  #shade(normals, [right, down, near], origin, [start, end], colourAt) {
    const { width } = this.image;
    const { pixels, scale } = this;
    const [depths, faces] = [this.#depths, this.#faces];
    const light = turnedBack({ rotation: [right, down, near] }, LIGHT);
    const [spot, normal] = [new Float64Array(3), new Float64Array(3)];
    for (let at = start; at < end; at++) {
      const face = faces[at] - 1;
      if (face < 0) continue;
      const x = ((at % width) - origin[0]) / scale;
      const y = (Math.floor(at / width) - origin[1]) / scale;
      const z = (depths[at] - origin[2]) / scale;
      let facing = 0;
      let lit = 0;
      for (let axis = 0; axis < 3; axis++) facing += normals[3 * face + axis] * near[axis];
      for (let axis = 0; axis < 3; axis++) {
        spot[axis] = x * right[axis] + y * down[axis] + z * near[axis];
        normal[axis] = Math.sign(facing) * normals[3 * face + axis];
        lit += normal[axis] * light[axis];
      }
      const isBehindStep =
        at >= width &&
        at + width < faces.length &&
        Math.max(depths[at - 1], depths[at + 1], depths[at - width], depths[at + width]) >
          depths[at] + STEP_PIXELS;
      const shade = (AMBIENT + (1 - AMBIENT) * Math.max(lit, 0)) * (isBehindStep ? OUTLINE : 1);
      const colour = colourAt(face, spot, normal);
      pixels[at] = rgb(
        shade * (colour & 255),
        shade * ((colour >> 8) & 255),
        shade * ((colour >> 16) & 255),
      );
    }
  }
}
