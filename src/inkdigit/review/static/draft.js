// Changes to a template's draft that reach beyond one field: its sums follow a field's name, and its boxes a turn.

import { cornersOf, placeLike } from "./boxes.js";

const TOTALS = ["equals", "at_most"];
const GRIDS = ["each_row_of", "each_column_of"];

const gridOf = (sum) => sum[GRIDS.find((key) => key in sum)];

/** Return whether `reference`, in a sum, names this field or cells of it. */
function refersTo(reference, { name, rows, columns }) {
  const isGrid = rows !== undefined || columns !== undefined;
  return typeof reference === "string" && (reference === name || (isGrid && reference.startsWith(`${name}.`)));
}

/** Return whether a wildcard in a sum picks this field. */
function isPicked(pattern, { name }) {
  const expression = String(pattern)
    .replace(/[.+^${}()|\\]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return /[*?]/.test(pattern) && !/[[\]]/.test(pattern) && new RegExp(`^${expression}$`).test(name);
}

/** Return `sums` with `name` in place of that of `field`. */
export function renamedIn(sums, field, name) {
  const follow = (reference) => (refersTo(reference, field) ? name + reference.slice(field.name.length) : reference);
  return sums.map((sum) => {
    const renamed = { ...sum };
    for (const key of [...TOTALS, ...GRIDS]) if (key in sum) renamed[key] = follow(sum[key]);
    // The parts of a sum along a grid are its rows or columns, and no fields.
    if (!sum.parts || gridOf(sum)) return renamed;
    const picks = (one) => sum.parts.some((part) => isPicked(part, one));
    renamed.parts = [...sum.parts.map(follow), ...(picks(field) && !picks({ name }) ? [name] : [])];
    return renamed;
  });
}

/** Return `sums` without `field` among their parts, and without those that have lost their total or every part. */
export function removedFrom(sums, field) {
  return sums
    .filter((sum) => ![...TOTALS, ...GRIDS].some((key) => refersTo(sum[key], field)))
    .map((sum) => (gridOf(sum) ? sum : { ...sum, parts: sum.parts.filter((part) => !refersTo(part, field)) }))
    .filter((sum) => gridOf(sum) || sum.parts.length);
}

/** Return the draft on a page of this `height` after a quarter turn clockwise, which makes rows of columns. */
export function turned({ fields, sums, ignore }, height) {
  const reversed = (list) => (Array.isArray(list) ? list.toReversed() : list);
  const turnedField = (field) => {
    const corners = cornersOf(field).map(([x, y]) => [height - y, x]);
    const { rows, columns, row_heights, column_widths, gap } = field;
    return {
      ...field,
      ...placeLike(field, [corners[3], ...corners.slice(0, 3)]),
      ...{ rows: columns, columns: reversed(rows), row_heights: column_widths, column_widths: reversed(row_heights) },
      gap: reversed(gap),
    };
  };
  const turnedSum = (sum) => ({ ...sum, each_row_of: sum.each_column_of, each_column_of: sum.each_row_of });
  const turnedBox = (box) => turnedField({ box }).box;
  const draft = { fields: fields.map(turnedField), sums: sums.map(turnedSum), ignore: ignore.map(turnedBox) };
  return JSON.parse(JSON.stringify(draft)); // without the keys that have no value
}

/** The steps that can be undone and redone. Each is a draft, as text, with the reference that it lies on. */
export class History {
  #done = [];
  #undone = [];

  /** Return whether this is a new step. */
  remember(draft, reference) {
    const [text, last] = [JSON.stringify(draft), this.#done.at(-1)];
    if (text === last?.text && reference === last.reference) return false;
    this.#done.push({ text, reference });
    this.#undone = [];
    return true;
  }

  /** Go one step back or forward, and return the draft and the reference. */
  travel(direction) {
    if (direction === "undo" && this.#done.length > 1) this.#undone.push(this.#done.pop());
    if (direction === "redo" && this.#undone.length) this.#done.push(this.#undone.pop());
    return [JSON.parse(this.#done.at(-1).text), this.#done.at(-1).reference];
  }
}
