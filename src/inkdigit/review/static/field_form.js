// Between the editor's inputs and a template's [[field]] and [[sum]] entries.

import { countOf } from "./boxes.js";
import { byId, element } from "./dom.js";

export const fieldForm = byId("field-form");
const inputs = fieldForm.elements;
const BOX = ["x", "y", "width", "height"];
const TICKS = ["luhn", "unique", "stroke_is_blank"];
const SIZES = { rows: "row_heights", columns: "column_widths" };
const ALONG = { "": "once", each_row_of: "in each row of", each_column_of: "in each column of" };

const listOf = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);
const numberIn = (name) => (inputs[name].value === "" ? null : inputs[name].valueAsNumber);
const countOrNames = (text) => (/^\s*\d+\s*$/.test(text) ? +text : listOf(text).length ? listOf(text) : null);

function choicesIn(text) {
  if (/\.(csv|tsv|txt|xlsx)$/i.test(text.trim())) return text.trim();
  // A comma between digits is a decimal mark, unless nothing else separates the choices.
  const choices = text
    .trim()
    .split(/[\s;]/.test(text.trim()) ? /,?[\s;]+/ : ",")
    .filter(Boolean);
  return choices.length ? choices : null;
}

// For each key of an entry, the inputs that it comes from and how. Null leaves the key out.
const KEYS = {
  name: [["name"], () => inputs.name.value.trim()],
  box: [BOX, () => BOX.map((name) => Math.round(numberIn(name) ?? 0))],
  type: [["type"], () => inputs.type.value || null],
  step: [["step"], () => numberIn("step")],
  digits: [["digits"], () => numberIn("digits")],
  decimals: [["decimals"], () => numberIn("decimals")],
  date_order: [["date_order"], () => inputs.date_order.value || null],
  range: [["low", "high"], () => (inputs.low.value || inputs.high.value ? [numberIn("low"), numberIn("high")] : null)],
  pattern: [["pattern"], () => inputs.pattern.value || null],
  choices: [["choices"], () => choicesIn(inputs.choices.value)],
  choices_column: [["choices_column"], () => inputs.choices_column.value.trim() || null],
  ...Object.fromEntries(TICKS.map((key) => [key, [[key], () => inputs[key].checked || null]])),
  rows: [["rows"], () => countOrNames(inputs.rows.value)],
  columns: [["columns"], () => countOrNames(inputs.columns.value)],
  gap: [
    ["gap_x", "gap_y"],
    () => (numberIn("gap_x") || numberIn("gap_y") ? [numberIn("gap_x") ?? 0, numberIn("gap_y") ?? 0] : null),
  ],
};

/** Change only the key that `input` feeds, so that the rest of an opened template stays as it was written. */
export function applyInput(field, input) {
  const [key, [, read]] = Object.entries(KEYS).find(([, [names]]) => names.includes(input.name));
  field[key] = read();
  if (field[key] === null) delete field[key];
  if (field[SIZES[key]]?.length !== countOf(field[key])) delete field[SIZES[key]];
}

export function fillFieldForm(field) {
  fieldForm.hidden = !field;
  if (!field) return;
  for (const [key, [names]] of Object.entries(KEYS)) {
    const values = names.length > 1 ? (field[key] ?? []) : [[field[key] ?? ""].flat().join(", ")];
    names.forEach((name, index) => (inputs[name].value = values[index] ?? ""));
  }
  for (const key of TICKS) inputs[key].checked = !!field[key];
  for (const name of BOX) inputs[name].disabled = !!field.corners;
  inputs.tilted.checked = !!field.corners;
}

/** Return the inputs for one sum, which they edit in place. */
export function sumInputs(sum, onRemove) {
  const parts = element("input", {
    value: (sum.parts ?? []).join(", "),
    placeholder: "a, b, c",
    ariaLabel: "Fields to add up",
  });
  const relation = element("select", { ariaLabel: "Relation" }, new Option("=", "equals"), new Option("≤", "at_most"));
  relation.value = "at_most" in sum ? "at_most" : "equals";
  const total = element("input", {
    value: sum[relation.value],
    placeholder: "total",
    ariaLabel: "A field or a number",
  });
  const remove = element("button", { onclick: onRemove, ariaLabel: "Remove sum" }, "×");
  const along = element("select", { ariaLabel: "How often it holds" });
  along.append(...Object.entries(ALONG).map(([key, label]) => new Option(label, key)));
  along.value = Object.keys(ALONG).find((key) => key in sum) ?? "";
  const grid = element("input", {
    value: sum[along.value] ?? "",
    hidden: !along.value,
    placeholder: "a grid",
    ariaLabel: "Grid",
  });
  const oninput = () => {
    for (const key of ["parts", "equals", "at_most", ...Object.keys(ALONG)]) delete sum[key];
    if (along.value) sum[along.value] = grid.value.trim();
    if (!along.value || parts.value.trim()) sum.parts = listOf(parts.value);
    grid.hidden = !along.value;
    sum[relation.value] = /^-?[\d.]+$/.test(total.value.trim()) ? +total.value : total.value.trim();
  };
  return element("div", { className: "sum", oninput }, parts, relation, total, remove, along, grid);
}
