// What the page says about a row. `typed` is text that has not been sent, and `saving` text that is on its way.

import { sentence } from "./dom.js";

export const isOpen = ({ state }) => state === "unsure" || state === "failed" || state === "disputed";
export const isChecked = ({ state }) => state === "checked";
export const isDeleted = ({ state }) => state === "deleted";
export const savedText = (row) => row.saving ?? row.correction ?? row.text;
export const textOf = (row) => row.typed ?? savedText(row);
export const stateOf = (row) => (row.typed !== undefined ? "unsaved" : row.saving !== undefined ? "saving" : row.state);
export const fileOf = (row) => row.file + (row.page > 1 ? `, page ${row.page}` : "");

export function nameOf({ field, table, row, column, line, box }) {
  if (field) return field;
  if (row !== null) return `${table > 1 ? `Table ${table}, row` : "Row"} ${row}, column ${column}`;
  return line !== null ? `Line ${line}` : box ? "Added number" : "Whole page";
}

/** Keep what has been typed for a row, so that it is not lost when the row is left. */
export function setTyped(row, text) {
  if (text === undefined || text.trim() === savedText(row)) delete row.typed;
  else row.typed = text;
}

/** Return whether a checked row breaks a rule, or a sum whose other fields have all been checked too. */
export function isToBlame(row) {
  const mayLieElsewhere = (objection) =>
    row.sheet.some((other) => other.correction === null && other.objections.includes(objection));
  return row.state === "disputed" && !row.objections.every(mayLieElsewhere);
}

export function explain(row) {
  const outcome = row.correction === row.text ? "Confirmed" : `It was read as ${row.text || "empty"}`;
  const kept = row.overruled.map((objection) => `kept although ${objection}`);
  const own = row.correction === null ? row.reason.split(" | ").filter(Boolean).map(sentence) : [outcome];
  if (isDeleted(row)) return "It is left out of every export.";
  // An objection starts with a value or a field's name, which must keep its case.
  return [...row.objections, ...(row.state === "disputed" ? [] : own), ...kept].map((part) => `${part}.`).join(" ");
}

/** Return the rectangle around a row's writing: its middle, its size, and the clockwise turn that sets it level. */
export function patchOf({ box: [left, top, across, down], turnDeg, tilted }) {
  const [width, height, tiltDeg] = tilted ?? (turnDeg % 180 ? [down, across, 0] : [across, down, 0]);
  return { x: left + across / 2, y: top + down / 2, width, height, uprightDeg: turnDeg - tiltDeg };
}
