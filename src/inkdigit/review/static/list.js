// The list of crops and readings. Only the rows in sight exist, so 100,000 scroll as lightly as ten.

import { badge, byId, element, valueOf } from "./dom.js";
import { fileOf, nameOf, stateOf, textOf } from "./rows.js";

const ROW_PX = 58;
const ROWS_KEPT_ABOVE = 2;
const scroller = byId("list");
const holder = byId("list-rows");
let entries = new Map(); // by what they show, so that one which has not changed is not made again

/** Make room for `count` rows, and bring the one at `index` near the top, unless that is null. */
export function scrollTo(index, count) {
  holder.style.height = `${count * ROW_PX}px`;
  if (index !== null) scroller.scrollTop = (index - ROWS_KEPT_ABOVE) * ROW_PX;
}

/** Draw the part of `queue` that is in sight, and return it. `cropOf` gives a row's picture, once it has come. */
export function drawList(queue, cursor, cropOf) {
  const first = Math.floor(scroller.scrollTop / ROW_PX);
  const rows = queue.slice(first, first + Math.ceil(scroller.clientHeight / ROW_PX) + 1);
  const earlier = entries;
  entries = new Map();
  rows.forEach((row, offset) => {
    const [index, url] = [first + offset, cropOf(row)?.url];
    const key = JSON.stringify([index, url, stateOf(row), textOf(row), row.file, nameOf(row)]);
    const entry = earlier.get(key) ?? makeEntry(row, index, url);
    entry.ariaCurrent = index === cursor ? "true" : null;
    entries.set(key, entry);
  });
  for (const [key, entry] of earlier) if (!entries.has(key)) entry.remove();
  let previous = null;
  for (const entry of entries.values()) {
    if (!entry.isConnected) previous ? previous.after(entry) : holder.prepend(entry);
    previous = entry;
  }
  return rows;
}

function makeEntry(row, index, url) {
  const about = [row.writing === "printed" && "printed", nameOf(row), fileOf(row).split(/[/\\]/).pop()];
  const entry = element(
    "div",
    { className: "entry", role: "listitem", title: fileOf(row) },
    element("span", { className: "thumbnail" }, url ? element("img", { src: url, alt: "" }) : ""),
    valueOf(textOf(row), row.status),
    badge(stateOf(row)),
    element("span", { className: "quiet" }, about.filter(Boolean).join(" · ")),
  );
  entry.dataset.index = index;
  Object.assign(entry.style, { top: `${index * ROW_PX}px`, height: `${ROW_PX}px` });
  return entry;
}
