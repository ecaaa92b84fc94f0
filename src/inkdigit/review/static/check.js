// The checking view: its three ways to show the rows, what the keys do, and the saving of one row after another.

import { input, isUntouched, stepAlternative, warn } from "./card.js";
import { byId, counted, currentNotice, historyKey, notify, onSingleClick } from "./dom.js";
import { job } from "./job.js";
import { drawList, scrollTo } from "./list.js";
import * as rows from "./queue.js";
import { current, fillQueue, moveTo, onDraw, pictures, redraw, reveal } from "./queue.js";
import { isChecked, isDeleted, isOpen, isToBlame, nameOf, savedText, setTyped } from "./rows.js";
import { cancelTool, drawSheet, sheetPicture } from "./sheet.js";
import { isBusy, onStatus, status } from "./status.js";

const ROWS_AHEAD = 4;
const view = byId("check-view");
let panel = null; // the module of the table or the wall, while one of them is shown in place of the list
let awaited = null; // the row whose answer decides whether to move on
let warnedOf = null;
let toldUnapplied = 0;

async function showMode(mode) {
  const next = mode === "list" ? null : await import(`./${mode}.js`);
  [panel, view.dataset.mode] = [next, mode];
  for (const button of byId("modes").children) button.ariaPressed = button.value === mode;
  if (panel) return panel.enter();
  const row = current();
  fillQueue();
  if (row && isOpen(row)) reveal(row);
}

function draw(cause) {
  const row = current();
  if (cause !== "picture") drawCounts();
  view.classList.toggle("finished", !row);
  if (cause === "move") warnedOf = null;
  if (panel) return pictures.want([...panel.draw(cause), sheetPicture()]);
  scrollTo(cause === "move" ? rows.cursor : null, rows.queue.length);
  if (cause === "move") focusCard();
  const inSight = drawList(rows.queue, rows.cursor, (other) => pictures.get(job.crop(other)));
  const next = rows.queue.slice(rows.cursor + 1, rows.cursor + ROWS_AHEAD);
  const own = row ? [job.crop(row), sheetPicture()] : [];
  // While a correction is being saved, only the current row's two pictures may compete with it.
  const later = awaited
    ? []
    : [...next.flatMap((other) => [job.crop(other), job.page(other)]), ...inSight.map(job.crop)];
  pictures.want([...own, ...later]);
}

function drawCounts() {
  const counts = { open: 0, checked: 0, all: 0 };
  for (const row of job.rows) {
    counts.open += isOpen(row);
    counts.checked += isChecked(row);
    counts.all += !isDeleted(row);
  }
  for (const button of byId("filter").children) {
    button.ariaPressed = button.value === rows.filter && !rows.sought();
    button.lastChild.textContent = counted(counts[button.value]);
  }
  byId("job-name").textContent = job.name;
  document.title = job.name ? `${job.name} · inkdigit` : "inkdigit";
  const total = counts.open + counts.checked || 1;
  Object.assign(byId("progress"), { max: total, value: total - counts.open });
  byId("progress-text").textContent = `${counted(counts.open)} left`;
  [byId("finished-title").textContent, byId("finished-text").textContent] = closingWords(counts);
  byId("finished-open").hidden = !counts.open;
  byId("open-export").disabled = byId("finished-export").hidden = !counts.all;
}

function closingWords({ open, all }) {
  if (isBusy(status.pile) && !open) return ["Nothing to check yet", "More results will appear here as they are read."];
  if (!all) return ["Nothing has been read", "Drop pictures, a folder or a PDF here to start a job."];
  if (!open && !rows.sought())
    return ["Nothing is left to check", "“All” lists the sure readings too, least confident first."];
  return [rows.queue.length ? "That was the last one" : "Nothing here", `Still to check: ${counted(open)}.`];
}

function focusCard() {
  if (!panel && document.activeElement !== byId("search")) (current() ? input : byId("finished")).focus();
}

/** Return why saving a row that was not read takes a second Enter, if it does. */
function warningFor(row, text) {
  if (row.status === "failed" && !text) {
    return "Nothing could be read here. Enter again records it as empty; ↓ leaves it failed.";
  }
  const isUnread = text.includes("?") && text === row.text && row.typed === undefined;
  return isUnread ? "This was not read as a number. Type it, or press Enter again to record it as illegible." : "";
}

async function save(overrule = false) {
  const [row, text] = [current(), input.value.trim()];
  if (isDeleted(row)) return moveTo(rows.cursor + 1);
  // Nobody can confirm a crop that has not appeared yet.
  if (awaited === row || (text === savedText(row) && row.box && !pictures.get(job.crop(row)))) return;
  if (warningFor(row, text) && warnedOf !== text) {
    warnedOf = text;
    return warn(warningFor(row, text));
  }
  const notice = currentNotice();
  const saving = job.correct(row, text, overrule || (isToBlame(row) && text === row.correction));
  awaited = row;
  warn("");
  const error = await saving.catch((error) => error);
  const isStillHere = awaited === row && current() === row;
  if (awaited === row) awaited = null;
  const goBack = { label: "Go back to it", onclick: () => (notify(""), reveal(row)) };
  if (!error && currentNotice() === notice && byId("notice-action").hidden) notify("");
  if (error) notify(`Not saved: ${error.message}.`, isStillHere ? null : goBack);
  else if (isToBlame(row) && !isStillHere) notify(`${nameOf(row)} of ${row.file}: ${row.objections[0]}.`, goBack);
  const isSettled = !error && !isToBlame(row);
  if (isStillHere) moveTo(rows.cursor + isSettled);
  else isSettled ? redraw() : rows.requeue(row);
}

async function travel(direction) {
  const row = current();
  if (direction === "undo" && row?.typed !== undefined) return discardTyping();
  const changed = await job.travel(direction);
  notify(changed ? "" : `There is nothing to ${direction}.`);
  if (changed) reveal(changed);
  await panel?.afterTravel();
}

function discardTyping() {
  if (current()) setTyped(current(), undefined);
  moveTo(rows.cursor);
}

export function onKey(event) {
  if (event.isComposing || (event.key === "Escape" && cancelTool())) return;
  if (panel?.onKey(event)) return event.preventDefault();
  if (event.target === byId("search")) return onSearchKey(event);
  // A held key must not undo, or confirm, rows that nobody has looked at.
  if (historyKey(event)) return (event.preventDefault(), event.repeat || travel(historyKey(event)));
  if (panel || event.ctrlKey || event.metaKey || event.altKey) return;
  // After a click on the background, typing still goes to the reading.
  if (!event.target.matches("a, button, input")) focusCard();
  // Keys that are typed ahead of a slow disk are meant for the next row.
  if (awaited && awaited === current() && (event.key.length === 1 || event.key === "Backspace")) {
    awaited = null;
    moveTo(rows.cursor + 1);
  }
  const step = event.key.endsWith("Up") ? -1 : 1;
  const inInput = document.activeElement === input;
  if (event.key.match(/^Arrow(Up|Down)$/)) moveTo(rows.cursor + step);
  else if (event.key.match(/^Page(Up|Down)$/)) rows.moveToNextSheet(step);
  else if (event.key === "Escape") discardTyping();
  else if (event.key === "Enter" && inInput) event.repeat || save();
  else if (event.key === " " && inInput && isUntouched()) stepAlternative(event.shiftKey ? -1 : 1);
  else return;
  event.preventDefault();
}

function onSearchKey(event) {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  event.target.blur();
  moveTo(rows.cursor);
}

function showFilter(filter) {
  byId("search").value = "";
  fillQueue(filter);
}

export const enter = () => moveTo(rows.cursor);

onDraw(draw);
onDraw(drawSheet); // last, when the other panels have taken their room
onSingleClick(byId("save"), () => save());
onSingleClick(byId("overrule"), () => save(true));
onSingleClick(byId("undo"), () => travel("undo"));
onSingleClick(byId("redo"), () => travel("redo"));
byId("search").oninput = () => fillQueue();
byId("list").onscroll = () => redraw("picture");
byId("open-export").onclick = byId("finished-export").onclick = async () => (await import("./export.js")).openExport();
byId("finished-open").onclick = () => showFilter("open");
byId("export").onclose = focusCard;
for (const button of byId("filter").children) button.onclick = () => showFilter(button.value);
for (const button of byId("modes").children) button.onclick = () => showMode(button.value);
byId("list").onclick = ({ target }) => {
  const index = target.closest(".entry")?.dataset.index;
  byId("search").blur();
  if (index) moveTo(+index);
};
view.addEventListener("mode", ({ detail }) => showMode(detail));
addEventListener("resize", () => redraw("picture"));
addEventListener("beforeunload", (event) => {
  if (job.rows.some((row) => row.typed !== undefined || row.saving !== undefined)) event.preventDefault();
});

await job.sync();
onStatus(async () => {
  if (!job.unanswered) await job.sync();
  if (!current()) drawCounts();
  // While a pile is being read again, most of them are only waiting for their pages.
  if (isBusy(status.pile)) return;
  if (job.unapplied > toldUnapplied) {
    notify(`Earlier corrections that no longer apply: ${counted(job.unapplied)}. Export lists them.`);
  }
  toldUnapplied = job.unapplied;
});
