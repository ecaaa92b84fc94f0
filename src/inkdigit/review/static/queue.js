// Which rows are listed, and which of them is current. The panels of the checking view all draw from here.

import { byId, notify } from "./dom.js";
import { job } from "./job.js";
import { Prefetcher } from "./prefetch.js";
import { fileOf, isChecked, isDeleted, isOpen, nameOf, patchOf, textOf } from "./rows.js";

const FILTERS = { open: isOpen, checked: isChecked, all: (row) => !isDeleted(row) };
const drawers = [];

export let filter = "open";
export let queue = []; // Checked rows stay in it until the filter changes, so that nothing jumps.
export let cursor = 0; // one past the end of the queue when it is finished
export const current = () => queue[cursor];
export const sought = () => byId("search").value.trim().toLowerCase();

/** `drawer` is told why: "move" to another row, a change of "rows", or the arrival of a "picture". */
export const onDraw = (drawer) => drawers.push(drawer);
export const redraw = (cause = "rows") => drawers.forEach((drawer) => drawer(cause));
export const pictures = new Prefetcher(() => redraw("picture"));

/** A search looks under every tab. */
function wanted() {
  const text = sought();
  if (!text) return FILTERS[filter];
  const isFound = (row) => [fileOf(row), nameOf(row), textOf(row)].some((one) => one.toLowerCase().includes(text));
  return (row) => !isDeleted(row) && isFound(row);
}

export function fillQueue(newFilter = filter) {
  filter = newFilter;
  queue = job.byUrgency().filter(wanted());
  moveTo(0);
}

export function moveTo(index) {
  const row = queue[Math.max(0, index)];
  queue = queue.filter((other) => other === row || !isDeleted(other));
  cursor = row ? queue.indexOf(row) : queue.length;
  redraw("move");
}

export function reveal(row) {
  if (!queue.includes(row)) queue.splice(cursor, 0, row);
  moveTo(queue.indexOf(row));
}

/** Have a row that was passed come up once more, at the end. */
export function requeue(row) {
  const here = current();
  queue = [...queue.filter((other) => other !== row), row];
  moveTo(queue.indexOf(here ?? row));
}

/** Move to the nearest row of another sheet, in the direction of `step`. */
export function moveToNextSheet(step) {
  let index = cursor;
  while (queue[index] && queue[index].sheet === current().sheet) index += step;
  moveTo(index);
}

/** Keep the user's place while rows come, go and change. `changed` is null if all may have. */
job.onChange = (changed) => {
  const [here, isWanted] = [current(), wanted()];
  const exists = (row) => job.rows[row.position] === row;
  const stays = (row) => exists(row) && (row === here || isWanted(row) || row.correction !== null);
  const listed = new Set(queue);
  const fresh = (changed ?? job.byUrgency()).filter((row) => !listed.has(row) && isWanted(row));
  const [passed, ahead] = [queue.slice(0, cursor).filter(exists), queue.slice(cursor + 1).filter(stays)];
  const place = here && (exists(here) ? here : successorOf(here));
  const near = new Set(fresh.filter((row) => changed && row.sheet === here?.sheet));
  const after = [...near, ...ahead, ...fresh.filter((row) => !near.has(row))];
  const others = (rows) => rows.filter((row) => row !== place);
  queue = [...others(passed), ...(place ? [place] : []), ...others(after)];
  cursor = others(passed).length;
  redraw(current() === here ? "rows" : "move");
};

/** Return the row that has taken the place of one that is gone, and hand it what was being typed. */
function successorOf(gone) {
  const distance = (row) => Math.hypot(patchOf(row).x - patchOf(gone).x, patchOf(row).y - patchOf(gone).y);
  const onPage = job.rows.filter((row) => row.file === gone.file && row.page === gone.page && row.box && gone.box);
  const [heir] = onPage.filter((row) => distance(row) < patchOf(gone).height / 2 && !isDeleted(row));
  if (gone.typed === undefined) return heir;
  if (heir) heir.typed = gone.typed;
  else
    notify(`The results were written again without ${nameOf(gone)} of ${fileOf(gone)}. You had typed ${gone.typed}.`);
  return heir;
}
