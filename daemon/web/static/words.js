// Numbers and states as people read them.

import { html } from "./dom.js";

export const REASONS = {
  identified: ["Identified", "good"],
  unknown: ["Not in the library", "warning"],
  indistinguishable: ["Cannot be told apart", "warning"],
  empty: ["Empty table", "neutral"],
  several: ["More than one part", "warning"],
  outside: ["Out of reach", "warning"],
  budget: ["Not sure", "warning"],
  moved: ["The part or the rig moved", "bad"],
  stopped: ["Stopped", "bad"],
  fault: ["Ended by a fault", "bad"],
  interrupted: ["Interrupted", "bad"],
  failed: ["Out of tolerance", "bad"],
  incomplete: ["Not fully inspected", "warning"],
};

/** The daemon's words. Where it advises a command that the page has a button for, that is named. */
export function prose(message) {
  const pressed = (_, r, command) =>
    `${r === "R" ? "P" : "p"}ress ${command[0].toUpperCase()}${command.slice(1)}`;
  return message
    .replace(/(r)un `beliefscan (reset|home)`/gi, pressed)
    .replace(" with `beliefscan learn`", " with the Teach button")
    .replace(" --tolerance", " tolerance")
    .split("`")
    .map((text, at) => (at % 2 ? html("code", {}, text) : unbroken(text)));
}

export const sentence = (text) =>
  `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;

/** Keeps the coordinates of a place on one line. */
export const unbroken = (text) =>
  text
    .split(/(\(-?[\d.]+, -?[\d.]+, -?[\d.]+\))/)
    .map((piece, at) => (at % 2 ? html("span.unbroken", {}, piece) : piece));

/** Rounded down, so that no belief reads as surer than it is. */
export function percent(share) {
  if (share > 0.9999) return ">99.99%";
  if (share < 0.001) return "<0.1%";
  const decimals = share > 0.99 ? 2 : 1;
  return `${(Math.floor(share * 10 ** (decimals + 2)) / 10 ** decimals).toFixed(decimals)}%`;
}

export const fixed = (value, decimals = 1) => String(Number(value.toFixed(decimals)) + 0);
export const figures = (value) => String(Number(value.toPrecision(2)));
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const sizeText = (size) =>
  `${size.map((side) => (side < 1 ? figures(side) : fixed(side))).join(" × ")} mm`;

export function duration(seconds) {
  if (seconds < 1) return `${figures(seconds * 1000)} ms`;
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const CALENDAR = new Intl.DateTimeFormat([], {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});

/** A Unix time, with its date unless that is today. */
export function moment(time) {
  const date = new Date(time * 1000);
  return (date.toDateString() === new Date().toDateString() ? CLOCK : CALENDAR).format(date);
}

export function positionText(position, axes) {
  const unit = (axis) => (axis.length > 1 ? "°" : "\u00a0mm");
  const known = axes.filter((axis) => axis in position);
  return known.map((axis) => `${axis}\u00a0${fixed(position[axis])}${unit(axis)}`).join(", ");
}

export const sideText = (position) => positionText(position, ["turn", "tilt"]);
