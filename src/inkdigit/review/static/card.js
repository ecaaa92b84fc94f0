// The current result: its crop, the input for its reading, and its alternatives.

import { badge, byId, element, percent, sentence } from "./dom.js";
import { fileOf, isChecked, nameOf, stateOf, textOf } from "./job.js";

const DOUBTFUL_CHARACTER = 0.9;
export const input = byId("reading");
let readings = [];

export function showCard(row, rank) {
  byId("field").textContent = nameOf(row);
  byId("file").textContent = byId("file").title = fileOf(row);
  byId("rank").textContent = rank;
  readings = row.status === "failed" ? row.alternatives : [[row.text, row.confidence], ...row.alternatives];
  const buttons = readings.map(([text, chance]) => {
    const value = element("span", { className: "value" }, ...(text === row.text ? marked(row) : [text || "empty"]));
    const onclick = () => setText(text);
    return element(
      "button",
      { value: text, tabIndex: -1, onclick },
      value,
      element("small", {}, chance ? percent(chance) : ""),
    );
  });
  byId("alternatives").replaceChildren(...buttons);
  showVerdict(row);
  setText(textOf(row));
}

export function showVerdict(row) {
  const read = row.text || "empty";
  const outcome = row.correction === row.text ? "Confirmed." : `It was read as ${read}.`;
  byId("verdict").replaceChildren(badge(stateOf(row)), " ", isChecked(row) ? outcome : sentence(row.reason));
}

export function warn(message) {
  byId("verdict").replaceChildren(element("span", { className: "badge failed" }, "not saved"), " ", message);
}

/** `crop` is undefined while it is on its way. */
export function showCrop(row, crop) {
  const holder = byId("crop");
  if (!crop?.url) {
    const message = row.box ? (crop?.error.message ?? "") : "No number was found here. Type it, if you can see one.";
    holder.replaceChildren(element("p", { className: "middle quiet" }, message));
  } else if (holder.firstChild?.src !== crop.url) {
    holder.replaceChildren(element("img", { src: crop.url, alt: "The handwriting" }));
  }
}

export function stepAlternative(step) {
  if (!readings.length) return;
  const index = readings.findIndex(([text]) => text === input.value);
  setText(readings.at((index + step) % readings.length)[0]);
}

/** The text is left selected, so that typing replaces it. */
export function setText(text) {
  input.value = text;
  if (document.activeElement !== byId("search")) input.select();
  followInput();
}

function followInput() {
  input.classList.toggle("long", input.value.length > 12);
  for (const button of byId("alternatives").children) button.ariaPressed = button.value === input.value;
}

/** Return the reading with its doubtful characters underlined. */
function marked({ text, chances }) {
  if (!text || chances.length !== text.length) return [text || "empty"];
  return chances.map((chance, index) =>
    element("span", { className: chance < DOUBTFUL_CHARACTER ? "doubtful" : "" }, text[index]),
  );
}

input.oninput = followInput;
