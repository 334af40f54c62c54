// The table of a verify's dimensions: nominal and measured, with what failed on top.

import { html } from "./dom.js";
import { unbroken } from "./words.js";

const RESULTS = {
  fail: ["out", "bad"],
  incomplete: ["open", "warning"],
  pass: ["in", "good"],
  exempt: ["exempt", "neutral"],
};
const MOST_ROWS = 100;

/** `button(place, ...children)` makes a button that turns the picture to that place. */
export function measurementsTable(features, button) {
  const order = Object.keys(RESULTS);
  const sorted = features.toSorted((a, b) => order.indexOf(a.result) - order.indexOf(b.result));
  const row = ({ name, center, kind, nominal, measured, uncertainty, result }) => {
    const [word, mood] = RESULTS[result];
    const place = { center, area: kind === "size" ? 0 : nominal ** 2 };
    const margin = Math.ceil(100 * uncertainty) / 100;
    const value = measured === null ? "–" : `${measured.toFixed(2)} ±${margin.toFixed(2)}`;
    return html(
      `tr.${mood}`,
      {},
      html("th", { scope: "row" }, button(place, unbroken(name))),
      [nominal.toFixed(2), value, word].map((text) => html("td", {}, text)),
    );
  };
  return [
    html(
      "table.measurements",
      {},
      html(
        "tr",
        {},
        ["mm", "nominal", "measured", "limits"].map((text) => html("th", { scope: "col" }, text)),
      ),
      sorted.slice(0, MOST_ROWS).map(row),
    ),
    sorted.length > MOST_ROWS && html("p.hint", {}, `And ${sorted.length - MOST_ROWS} more.`),
  ];
}
