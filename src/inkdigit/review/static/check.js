// The checking view: which rows are queued, which is current, and what the keys do.

import { request } from "./api.js";
import { input, setText, showCard, showCrop, showVerdict, stepAlternative, warn } from "./card.js";
import { byId, counted, isUndo, notify } from "./dom.js";
import { openExport } from "./export.js";
import { Job, fileOf, isChecked, isDoubted, isOpen, nameOf, stateOf, textOf } from "./job.js";
import { drawList, scrollTo } from "./list.js";
import { PageView } from "./page_view.js";
import { Prefetcher } from "./prefetch.js";

const FILTERS = { open: isOpen, checked: isChecked, all: () => true };
const ROWS_AHEAD = 4;
const MOST_CAPTIONS = 40;
const NUMBER = /^([0-9.,/:-]*|\?)$/;
const pageView = new PageView(byId("page"));
const pictures = new Prefetcher(({ error }) => (error?.status === 409 ? reload(error.message) : drawPictures()));

let job;
let filter = "open";
let queue = []; // Checked rows stay in it until the filter changes, so that nothing jumps.
let cursor = 0; // one past the end of the queue when it is finished
let warnedOf = null;
let reloading = null;
let lastDrawing = "";

async function load() {
  job = await Job.load();
  byId("job-name").textContent = job.name;
  document.title = `${job.name} · inkdigit`;
  if (!job.setAside) return;
  notify(
    `Earlier corrections that match no row of these results: ${counted(job.setAside)}. They stay in ${job.correctionsFile}.`,
  );
}

function reload(cause) {
  reloading ??= load()
    .then(() => {
      notify(`${cause}, and has been loaded afresh. Every saved correction is kept.`);
      fillQueue();
    })
    .finally(() => (reloading = null));
}

function fillQueue(newFilter = filter) {
  filter = newFilter;
  const sought = byId("search").value.trim().toLowerCase();
  const isFound = (row) => [fileOf(row), nameOf(row), textOf(row)].some((text) => text.toLowerCase().includes(sought));
  queue = job.byUrgency.filter((row) => FILTERS[filter](row) && (!sought || isFound(row)));
  moveTo(0);
}

function moveTo(index) {
  cursor = Math.max(0, Math.min(index, queue.length));
  warnedOf = null;
  const row = queue[cursor];
  byId("card").hidden = byId("context").hidden = !row;
  byId("finished").hidden = !!row;
  scrollTo(cursor, queue.length);
  if (row) showCard(row, `${counted(cursor + 1)} of ${counted(queue.length)}`);
  focusCard();
  drawCounts();
  drawPictures();
}

function focusCard() {
  if (document.activeElement !== byId("search")) (queue[cursor] ? input : byId("finished")).focus();
}

function reveal(row) {
  if (!queue.includes(row)) queue.splice(cursor, 0, row);
  moveTo(queue.indexOf(row));
}

function drawCounts() {
  const counts = { open: 0, checked: 0, all: job.rows.length, doubted: 0 };
  for (const row of job.rows) {
    counts.open += isOpen(row);
    counts.checked += isChecked(row);
    counts.doubted += isDoubted(row);
  }
  for (const button of byId("filter").children) {
    button.ariaPressed = button.value === filter;
    button.lastChild.textContent = counted(counts[button.value]);
  }
  Object.assign(byId("progress"), { max: counts.doubted || 1, value: (counts.doubted || 1) - counts.open });
  byId("progress-text").textContent = `${counted(counts.open)} left`;
  const isDone = !counts.open && !byId("search").value;
  byId("finished-title").textContent = isDone
    ? "Nothing is left to check"
    : queue.length
      ? "That was the last one"
      : "Nothing here";
  byId("finished-text").textContent = isDone
    ? "“All” lists the sure readings too, least confident first."
    : `Still to check: ${counted(counts.open)}. They are under “To check”.`;
}

function drawPictures() {
  const cropOf = (row) => pictures.get(job.cropPath(row));
  const inSight = drawList(queue, cursor, cropOf);
  const ahead = queue.slice(cursor, cursor + ROWS_AHEAD).flatMap((row) => [job.cropPath(row), job.previewPath(row)]);
  // While a correction is being saved, only the current row's two pictures may compete with it.
  const wanted = job.unanswered ? ahead.slice(0, 2) : [...ahead, ...inSight.map(job.cropPath)];
  pictures.want(wanted.filter(Boolean));
  const row = queue[cursor];
  if (!row) return;
  showCrop(row, cropOf(row));
  drawPage(row, pictures.get(job.previewPath(row)));
}

function drawPage(current, page) {
  const drawing = JSON.stringify([
    current.position,
    page?.url,
    innerWidth,
    innerHeight,
    current.sheet.map(textOf),
    current.sheet.map(stateOf),
  ]);
  if (page?.url && drawing === lastDrawing) return;
  lastDrawing = drawing;
  byId("to-template").disabled = !page?.url;
  if (!page?.url) return pageView.say(page?.error.message ?? "");
  pageView.show(page, current.turnDeg);
  const isCaptioned = current.sheet.length > 1 && current.sheet.length <= MOST_CAPTIONS;
  const others = current.sheet.filter((row) => row !== current);
  const boxes = [...others, current]
    .filter((row) => row.box)
    .map((row) => {
      const box = pageView.box(row.box, row === current ? "current" : stateOf(row), isCaptioned ? textOf(row) : "");
      box.dataset.position = row.position;
      return box;
    });
  pageView.draw(boxes);
}

/** Return why saving `text` takes a second Enter, if it does. */
function warningFor(row, text) {
  if (row.status === "failed" && !text)
    return "Nothing could be read here. Enter again records it as empty; ↓ leaves it failed.";
  // A classifier's own labels need not be digits.
  const wasRead = !text.includes("?") && [row.text, ...row.alternatives.map(([other]) => other)].includes(text);
  return NUMBER.test(text) || wasRead ? "" : "This is not a number. Enter again keeps it as it is.";
}

/** Return the place of the nearest row of another page, in the direction of `step`. */
function nextPage(step) {
  let index = cursor;
  while (queue[index] && queue[index].sheet === queue[cursor].sheet) index += step;
  return index;
}

async function save() {
  const [row, text] = [queue[cursor], input.value.trim()];
  // Nobody can confirm a crop that has not appeared yet.
  if (text === textOf(row) && row.box && !pictures.get(job.cropPath(row))) return;
  if (warningFor(row, text) && warnedOf !== text) {
    warnedOf = text;
    return warn(warningFor(row, text));
  }
  // Move on at once, so that the next keys of a fast typist land in the next row.
  const saving = job.correct(row, text);
  moveTo(cursor + 1);
  try {
    await saving;
  } catch (error) {
    if (error.status === 409) return reload(`The last correction was not saved: ${error.message}`);
    reveal(row);
    setText(text);
    warn("Press Enter to try again.");
    return notify(`Not saved: ${error.message}`);
  }
  if (row === queue[cursor]) showVerdict(row);
  drawCounts();
  drawPictures();
}

async function undo() {
  const row = await job.undo().catch((error) => {
    if (error.status !== 409) throw error;
    reload(error.message);
  });
  if (row) reveal(row);
}

export function onKey(event) {
  // After a click on the background, typing still goes to the reading.
  if (!event.target.matches("a, button, input") && !event.ctrlKey && !event.metaKey) focusCard();
  const row = queue[cursor];
  const isEditing = row && input.value !== textOf(row);
  const step = event.key.endsWith("Up") ? -1 : 1;
  const inInput = document.activeElement === input;
  if (event.isComposing) return;
  if (event.target === byId("search")) {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.target.blur();
    moveTo(cursor);
  } else if (event.key.match(/^Arrow(Up|Down)$/)) moveTo(cursor + step);
  else if (event.key.match(/^Page(Up|Down)$/)) moveTo(nextPage(step));
  else if (isUndo(event)) isEditing ? moveTo(cursor) : undo();
  else if (event.key === "Escape") moveTo(cursor);
  // A held key must not confirm rows that nobody has looked at.
  else if (event.key === "Enter" && inInput) event.repeat || save();
  else if (event.key === " " && inInput) stepAlternative(event.shiftKey ? -1 : 1);
  else return;
  event.preventDefault();
}

export function enter() {
  queue.length ? moveTo(cursor) : fillQueue();
}

byId("save").onclick = save;
byId("undo").onclick = undo;
byId("search").oninput = () => fillQueue();
byId("list").onscroll = drawPictures;
byId("open-export").onclick = byId("finished-export").onclick = () => openExport(job);
byId("export").onclose = focusCard;
for (const button of byId("filter").children) button.onclick = () => fillQueue(button.value);
byId("list").onclick = ({ target }) => {
  const index = target.closest(".entry")?.dataset.index;
  byId("search").blur();
  if (index) moveTo(+index);
};
byId("page").onpointerdown = (event) => {
  const position = event.target.closest("[data-position]")?.dataset.position;
  if (!position) return;
  event.preventDefault();
  byId("search").blur();
  reveal(job.rows[position]);
};
byId("to-template").onclick = async () => {
  const page = await (await request(`${job.path(queue[cursor])}/page`)).blob();
  location.hash = "template";
  await (await import("./template.js")).takePicture(page);
};
addEventListener("resize", drawPictures);
addEventListener("beforeunload", (event) => job.unanswered && event.preventDefault());

await load();
