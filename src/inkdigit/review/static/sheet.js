// The current row's sheet with its readings, and the tools that add, delete, split, join and move numbers on it.

import { request } from "./api.js";
import { byId, notify, onSingleClick, svgElement } from "./dom.js";
import { job } from "./job.js";
import { PageView, boxOf, uprightDegOf } from "./page_view.js";
import { current, pictures, redraw, reveal } from "./queue.js";
import { isDeleted, patchOf, savedText } from "./rows.js";

const SHARP_ZOOM = 1.4;
const SMALLEST_DRAG_PX = 4;
const HINTS = {
  add: "Drag a box around the number that was missed.",
  split: "Click where this number should be cut in two.",
  join: "Click the number to join this one with.",
  move: "Click the cell that this value belongs in.",
};
const holder = byId("page");
const view = new PageView(holder, () => redraw("picture"));
let tool = null;
let lastDrawing = "";
let groups = new Map(); // by row

export const sheetPicture = () => current() && job.page(current(), view.zoom > SHARP_ZOOM ? "zoomable" : "preview");

export function drawSheet(cause) {
  const row = current();
  if (cause === "move" && tool !== "add") tool = null;
  if (!row || !holder.checkVisibility()) return;
  const page = pictures.get(sheetPicture()) ?? pictures.get(job.page(row));
  drawTools(row, page);
  if (!page?.url) return ((lastDrawing = ""), view.say(page?.error.message ?? ""));
  const rows = row.sheet.filter((other) => other.box && !isDeleted(other));
  // Beside a grid that shows their readings, cells are left bare so that the writing can be compared.
  const isBare = (other) => !byId("captions").checked || (other.table && byId("check-view").dataset.mode === "table");
  const captions = rows.map((other) => (isBare(other) ? "" : savedText(other)));
  const states = rows.map(({ position, state }) => position + state);
  const drawing = JSON.stringify([
    page.url,
    row.sheet[0].path,
    holder.offsetWidth,
    innerHeight,
    view.zoom,
    captions,
    states,
  ]);
  const isNew = drawing !== lastDrawing;
  if (isNew) {
    lastDrawing = drawing;
    view.show(page, uprightDegOf(row.sheet));
    const drawn = view.groupsFor(rows.map((other, index) => boxOf(other, other.state, captions[index])));
    groups = new Map(rows.map((other, index) => [other, drawn[index]]));
    for (const [other, group] of groups) group.dataset.position = other.position;
    view.draw(drawn);
  }
  const [before, now] = [holder.querySelector(".current"), groups.get(row)];
  before?.classList.remove("current");
  now?.classList.add("current");
  if (now && cause === "move") keepInSight(now);
}

function keepInSight(group) {
  const [box, frame] = [group.getBoundingClientRect(), holder.getBoundingClientRect()];
  if (box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom) return;
  holder.scrollBy(
    (box.left + box.right - frame.left - frame.right) / 2,
    (box.top + box.bottom - frame.top - frame.bottom) / 2,
  );
}

function drawTools(row, page) {
  const isLoose = row.box && !row.field && !isDeleted(row);
  const isUsable = { add: true, split: isLoose, join: isLoose, move: !isDeleted(row) && (row.box || row.table) };
  for (const button of byId("mending").querySelectorAll("[value]")) {
    Object.assign(button, { disabled: !page?.url || !isUsable[button.value], ariaPressed: button.value === tool });
  }
  byId("delete").disabled = isDeleted(row) || !(row.box || row.table);
  byId("to-template").disabled = !page?.url;
  byId("tool-hint").textContent = tool ? `${HINTS[tool]} Esc cancels.` : "";
  holder.dataset.tool = tool ?? "";
}

/** Put the tool down, and return whether one was in hand. */
export function cancelTool() {
  const wasInHand = tool !== null;
  tool = null;
  if (wasInHand) redraw("picture");
  return wasInHand;
}

async function mend(action, body) {
  cancelTool();
  const row = await job.mend(current(), action, body);
  notify("");
  if (row) reveal(row);
}

/** If the tool to move is in hand, move the current value to `cell`, and return true. */
export function moveHere(cell) {
  return tool === "move" && !!mend("move", cell);
}

function drawNewBox(down) {
  const start = view.pointOf(down);
  const outline = svgElement("rect", { class: "new" });
  const spanTo = (event) => {
    const { x, y } = view.pointOf(event);
    return {
      x: Math.min(x, start.x),
      y: Math.min(y, start.y),
      width: Math.abs(x - start.x),
      height: Math.abs(y - start.y),
    };
  };
  holder.querySelector("svg").append(outline);
  holder.setPointerCapture(down.pointerId);
  holder.onpointermove = (move) => Object.entries(spanTo(move)).forEach((side) => outline.setAttribute(...side));
  holder.onpointerup = holder.onpointercancel = (up) => {
    holder.onpointermove = holder.onpointerup = holder.onpointercancel = null;
    outline.remove();
    const { x, y, width, height } = spanTo(up);
    if (up.type !== "pointerup" || tool !== "add" || Math.min(width, height) < SMALLEST_DRAG_PX * view.scale) return;
    const middle = view.toPage({ x: x + width / 2, y: y + height / 2 });
    mend("add", { x: middle.x, y: middle.y, width, height, upright_deg: view.uprightDeg });
  };
}

function splitAt(event, row) {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(groups.get(row).getScreenCTM().inverse());
  const share = 0.5 + x / patchOf(row).width;
  if (share > 0 && share < 1) mend("split", { share });
}

holder.onpointerdown = (down) => {
  if (down.button || !down.target.closest("svg")) return;
  const clicked = job.rows[down.target.closest("[data-position]")?.dataset.position];
  down.preventDefault();
  byId("search").blur();
  if (tool === "add") drawNewBox(down);
  else if (tool === "split") splitAt(down, current());
  else if (clicked && tool) mend(tool, { other: clicked.position });
  else if (clicked) reveal(clicked);
};
for (const button of byId("mending").querySelectorAll("[value]")) {
  button.onclick = () => {
    tool = tool === button.value ? null : button.value;
    // A cell that holds nothing may have no box on the picture, but it has one in the grid.
    if (tool === "move") byId("check-view").dispatchEvent(new CustomEvent("mode", { detail: "table" }));
    redraw("picture");
  };
}
byId("context").onmousedown = (event) => event.target.closest("button") && event.preventDefault();
onSingleClick(byId("delete"), () => mend("delete"));
byId("captions").onchange = () => redraw("move");
byId("sheet-zoom-in").onclick = () => {
  view.zoomBy(1.5);
  if (groups.has(current())) keepInSight(groups.get(current()));
};
byId("sheet-zoom-out").onclick = () => view.zoomBy(1 / 1.5);
byId("to-template").onclick = async () => {
  const page = await (await request(`${current().path}/page`)).blob();
  location.hash = "template";
  await (await import("./template.js")).takeReference(page);
};
