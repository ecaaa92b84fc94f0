// The current result: its crop, the input for its reading, and its alternatives.

import { alternativesOf, badge, byId, counted, element, emptyText, percent } from "./dom.js";
import { job } from "./job.js";
import { current, cursor, onDraw, pictures, queue, redraw } from "./queue.js";
import { explain, fileOf, isDeleted, isToBlame, nameOf, setTyped, stateOf, textOf } from "./rows.js";

const DOUBTFUL_CHARACTER = 0.9;
export const input = byId("reading");
let readings = [];
let warning = "";

function drawCard(cause) {
  const row = current();
  if (!row) return;
  drawCrop(row, pictures.get(job.crop(row)));
  if (cause === "picture") return;
  if (cause === "move") warning = "";
  byId("field").textContent = nameOf(row);
  byId("file").textContent = byId("file").title = fileOf(row);
  byId("rank").textContent = `${counted(cursor + 1)} of ${counted(queue.length)}`;
  byId("printed").hidden = row.writing !== "printed";
  byId("overrule").hidden = !row.objections.length;
  drawVerdict(byId("verdict"), row);
  drawAlternatives(row);
  Object.assign(input, { readOnly: isDeleted(row), placeholder: emptyText(row.status) });
  if (cause === "move" || (row.typed === undefined && input.value.trim() !== textOf(row))) showText(textOf(row));
  followInput();
}

export function drawVerdict(holder, row) {
  const advice =
    isToBlame(row) && row.typed === undefined ? " Type another value, or press Enter to keep this one." : "";
  holder.replaceChildren(badge(stateOf(row)), " ", warning || explain(row) + advice);
}

function drawAlternatives(row) {
  readings = [...(row.status === "failed" ? [] : [[row.text, row.confidence]]), ...alternativesOf(row)];
  const buttons = readings.map(([text, chance]) => {
    const value = element("span", { className: "value" }, ...(text === row.text ? marked(row) : [text || "empty"]));
    const properties = { value: text, tabIndex: -1, onclick: () => setText(text) };
    return element("button", properties, value, element("small", {}, chance ? percent(chance) : ""));
  });
  byId("alternatives").replaceChildren(...buttons);
}

/** `crop` is undefined while it is on its way. */
function drawCrop(row, crop) {
  const holder = byId("crop");
  if (!crop?.url) {
    const message = row.box ? (crop?.error.message ?? "") : "No number was found here. Type it, if you can see one.";
    holder.replaceChildren(element("p", { className: "middle quiet" }, message));
  } else if (holder.firstChild?.src !== crop.url) {
    holder.replaceChildren(element("img", { src: crop.url, alt: "The handwriting" }));
  }
}

/** Say why the current row is not saved, until the user moves. */
export function warn(message) {
  warning = message;
  redraw();
}

/** Whether the input still holds a reading that the page put there, and that the next key would replace. */
export const isUntouched = () =>
  input.selectionEnd - input.selectionStart === input.value.length &&
  (current().typed === undefined || readings.some(([text]) => text === input.value));

export function stepAlternative(step) {
  if (!readings.length) return;
  const index = readings.findIndex(([text]) => text === input.value);
  setText(readings.at((index + step) % readings.length)[0]);
}

function setText(text) {
  showText(text);
  input.oninput();
}

/** The text is left selected, so that typing replaces it. */
function showText(text) {
  input.value = text;
  input.setSelectionRange(0, text.length);
}

function followInput() {
  input.classList.toggle("long", input.value.length > 12);
  for (const button of byId("alternatives").children) button.ariaPressed = button.value === input.value;
}

/** Return the reading with its doubtful characters underlined. */
function marked({ text, chances, status }) {
  if (!text || chances.length !== text.length) return [text || emptyText(status)];
  return chances.map((chance, index) =>
    element("span", { className: chance < DOUBTFUL_CHARACTER ? "doubtful" : "" }, text[index]),
  );
}

input.oninput = () => {
  setTyped(current(), input.value);
  followInput();
};
// A click on a button leaves the keys with the input.
byId("card").onmousedown = (event) => event.target.closest("button") && event.preventDefault();
for (const button of byId("fractions").children) {
  button.onclick = () => {
    input.value = input.value.replace(/[½¼¾]$/, "") + button.textContent;
    input.focus();
    input.oninput();
  };
}
onDraw(drawCard);
