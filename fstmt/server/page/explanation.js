// The explanation, which is fetched only while it is open.

import { oneAtATime, post } from "./api.js";
import { byId, drawing, element, errorMessage, note, scroller } from "./dom.js";
import { getConstraints } from "./rules.js";

export const explain = oneAtATime(async (isWanted) => {
  if (!byId("explanation").open) return;
  const q = byId("source").value;
  const nodes = q.trim()
    ? await post("v1/explain", { q, constraints: getConstraints({ withChoices: true }) }).then(render, (error) => [errorMessage(error)])
    : [note("Type a sentence, and this will show how it was translated.")];
  if (isWanted()) byId("explanation-body").replaceChildren(...nodes);
});

function render({ sections, drawing: svg }) {
  const paths = {
    title: "The paths that came closest",
    notes: ["Each path from left to right is a translation, and the best is bold. Numbers are probabilities."],
    rows: [],
  };
  return [...[...sections, paths].flatMap(renderSection), drawing(svg)];
}

function renderSection({ title, notes, columns, rows }) {
  const nodes = [element("h2", {}, title), ...notes.map(note)];
  if (!rows.length) return nodes;
  const renderRow = (tag, cells) => element("tr", {}, ...cells.map((cell, column) => renderCell(tag, cell, rows[0][column])));
  return [...nodes, scroller(title, element("table", {}, renderRow("th", columns), ...rows.map((row) => renderRow("td", row))))];
}

function renderCell(tag, cell, firstInColumn) {
  const properties = typeof firstInColumn === "number" ? { className: "number" } : { dir: "auto" };
  return element(tag, properties, typeof cell === "number" ? cell.toFixed(2) : cell);
}
