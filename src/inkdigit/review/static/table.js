// The current sheet as grids that can be typed in, with a spare row and column for what the reader missed.

import { json } from "./api.js";
import { drawVerdict } from "./card.js";
import { byId, counted, element, emptyText, historyKey, notify } from "./dom.js";
import { job } from "./job.js";
import { current, pictures, redraw, reveal } from "./queue.js";
import { fileOf, isDeleted, isOpen, isToBlame, nameOf, setTyped, stateOf, textOf } from "./rows.js";
import { moveHere } from "./sheet.js";

const holder = byId("grids");
let drawnFor = null; // the first row of the sheet
let grids = new Map(); // by table number; they only ever grow, so that typing in them is never interrupted
let others = new Map(); // the input of each row that has no cell to itself

const liveRows = (sheet) => sheet.filter((row) => !isDeleted(row));
const inputs = () => [...holder.querySelectorAll("input.cell")];
const sheets = () => job.rows.filter((row) => row.position === row.sheetId);

export function enter() {
  const row = current() ?? job.rows.find(isOpen) ?? job.rows[0];
  if (row === current()) redraw();
  else if (row) reveal(row);
  focusCurrent();
}

export function draw(cause) {
  const row = current();
  if (!row) return [];
  const crop = pictures.get(job.crop(row))?.url;
  byId("cell-crop").hidden = !crop;
  if (crop && byId("cell-crop").src !== crop) byId("cell-crop").src = crop;
  if (cause === "picture") return [job.crop(row)];
  if (row.sheet[0] !== drawnFor) startSheet(row);
  const [all, rows] = [sheets(), liveRows(row.sheet)];
  byId("sheet-name").textContent = byId("sheet-name").title = fileOf(row);
  byId("sheet-rank").textContent = `${counted(all.indexOf(drawnFor) + 1)} of ${counted(all.length)}`;
  const tables = Map.groupBy(rows, ({ table }) => table);
  if (!row.field && !rows.some(({ table }) => table)) tables.set(1, []);
  for (const input of inputs()) input.row = null;
  for (const [table, cells] of tables) if (table) drawGrid(table, cells, !row.field);
  drawOthers(rows.filter((other) => inputAt(other)?.row !== other));
  for (const input of inputs()) drawInput(input);
  drawVerdict(byId("cell-verdict"), row);
  byId("cell-verdict").prepend(element("b", {}, nameOf(row)), " ");
  if (cause === "move" && document.activeElement.row !== row) focusCurrent();
  return [job.crop(row)];
}

function startSheet(row) {
  [drawnFor, grids, others] = [row.sheet[0], new Map(), new Map()];
  holder.replaceChildren(element("div", { className: "others" }));
  queueMicrotask(loadNames);
}

async function loadNames() {
  const sheet = drawnFor;
  const { names } = await json(`${sheet.path}/headings`);
  for (const input of sheet === drawnFor ? holder.querySelectorAll("th input") : []) {
    if (input !== document.activeElement) input.value = names[input.cell.table]?.[input.cell.column] ?? "";
  }
}

const inputAt = ({ table, row, column }) => grids.get(table)?.rows[row]?.cells[column]?.firstChild;

function drawGrid(table, cells, hasSpares) {
  if (!grids.has(table)) {
    grids.set(table, element("table"));
    holder.lastChild.before(element("h2", {}, `Table ${table}`), grids.get(table));
  }
  const grid = grids.get(table);
  const [height, width] = ["row", "column"].map((key) => Math.max(0, ...cells.map((cell) => cell[key])) + hasSpares);
  for (let row = 0; row <= Math.max(height, grid.rows.length - 1); row++) {
    const line = grid.rows[row] ?? grid.insertRow();
    if (!line.cells.length) line.append(element("th", {}, row ? `${row}` : ""));
    for (let column = line.cells.length; column <= Math.max(width, grid.rows[0].cells.length - 1); column++) {
      const cell = { table, row, column };
      line.append(row ? element("td", {}, cellInput(cell, `Row ${row}, column ${column}`)) : headingOf(cell));
    }
  }
  for (const cell of cells) inputAt(cell).row ??= cell;
}

function headingOf(cell) {
  const onchange = async ({ target }) => {
    await job.mend(current(), "name", { ...cell, text: target.value });
    notify("");
  };
  const ariaLabel = `Name of column ${cell.column}`;
  return element("th", {}, element("input", { cell, onchange, ariaLabel, placeholder: cell.column, maxLength: 200 }));
}

function drawOthers(rows) {
  for (const [row, label] of others) if (!rows.includes(row)) (label.remove(), others.delete(row));
  for (const row of rows) {
    if (!others.has(row)) {
      others.set(row, element("label", {}, element("span"), cellInput(null, null)));
      holder.lastChild.append(others.get(row));
    }
    others.get(row).firstChild.textContent = nameOf(row);
    others.get(row).lastChild.row = row;
  }
}

function cellInput(cell, ariaLabel) {
  return element("input", { className: "cell", cell, ariaLabel, maxLength: 200, autocomplete: "off" });
}

function drawInput(input) {
  const { row } = input;
  const text = row ? textOf(row) : (input.unsent ?? "");
  if (input.value.trim() !== text.trim()) input.value = text;
  input.className = `cell ${row ? `${stateOf(row)} ${row.writing}` : ""}`;
  input.placeholder =
    row && row.status !== "blank" && !row.text && row.correction === null ? emptyText(row.status) : "";
  input.ariaCurrent = row === current() ? "true" : null;
}

function focusCurrent() {
  const input = inputs().find(({ row }) => row === current());
  input?.focus();
  input?.select();
}

/** Save what has been typed. With `isConfirming`, a reading that was left as it is counts as checked too. */
async function save(input, isConfirming) {
  const { row, cell, unsent } = input;
  if (row && (row.typed !== undefined || (isConfirming && isOpen(row)))) {
    const text = input.value.trim();
    await job.correct(row, text, isToBlame(row) && text === row.correction).finally(redraw);
    const goBack = { label: "Go back to it", onclick: () => (notify(""), reveal(row)) };
    isToBlame(row) ? notify(`${nameOf(row)}: ${row.objections[0]}.`, goBack) : notify("");
  } else if (!row && unsent?.trim() && !input.readOnly) {
    input.readOnly = true;
    await job.mend(drawnFor, "fill", { ...cell, text: unsent }).finally(() => (input.readOnly = false));
    input.unsent = undefined;
  }
}

function step(input, down) {
  const all = inputs();
  const next = input.cell ? inputAt({ ...input.cell, row: input.cell.row + down }) : all[all.indexOf(input) + down];
  (next?.matches(".cell") ? next : input).focus();
  document.activeElement.select();
}

function turnSheet(by) {
  const all = sheets();
  const next = all[all.indexOf(drawnFor) + by];
  document.activeElement.blur();
  if (next) reveal(next.sheet.find(isOpen) ?? liveRows(next.sheet)[0] ?? next);
}

/** Return whether the key was used. */
export function onKey(event) {
  const input = event.target;
  const by = event.key.endsWith("Up") ? -1 : 1;
  if (event.key.match(/^Page(Up|Down)$/)) turnSheet(by);
  else if (event.key === "Enter" && input.matches("th input")) inputAt({ ...input.cell, row: 1 })?.focus();
  else if (!input.matches("input.cell")) return false;
  else if (event.key === "Enter") event.repeat || (save(input, true), step(input, 1));
  else if (event.key.match(/^Arrow(Up|Down)$/)) step(input, by);
  else if (event.key === "Escape" || (historyKey(event) === "undo" && input.unsent)) {
    input.row ? setTyped(input.row, undefined) : (input.unsent = undefined);
    redraw();
  } else return false;
  return true;
}

export const afterTravel = loadNames;

holder.oninput = ({ target }) => (target.row ? setTyped(target.row, target.value) : (target.unsent = target.value));
holder.onmousedown = (event) => {
  const { row, cell } = event.target;
  if (!event.target.matches("input.cell")) return;
  if (moveHere(row ? { other: row.position } : cell)) event.preventDefault();
};
holder.addEventListener("focusin", ({ target }) => {
  target.select?.();
  if (target.row && target.row !== current()) reveal(target.row);
});
// Leaving a cell saves it, as in a spreadsheet. Leaving the window does not, since the value may be half typed.
holder.addEventListener("focusout", ({ target }) => {
  if (target.matches("input.cell") && target !== document.activeElement) save(target, false);
});
byId("previous-sheet").onclick = () => turnSheet(-1);
byId("next-sheet").onclick = () => turnSheet(1);
