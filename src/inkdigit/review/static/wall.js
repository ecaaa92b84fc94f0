// A wall of crops whose readings are probably right, to be confirmed together. It holds only as many as are in sight.

import { byId, counted, element, notify, onSingleClick, valueOf } from "./dom.js";
import { job } from "./job.js";
import { pictures, redraw } from "./queue.js";
import { fileOf, isOpen, nameOf } from "./rows.js";

const TILE_PX = { width: 170, height: 104 };
const holder = byId("tiles");
const rejected = new WeakSet(); // these are left to be checked one by one
let tiles = [];
let waiting = 0;
let isConfirming = false;

export async function enter() {
  const rows = (await job.easyRows()).filter((row) => !rejected.has(row) && row.typed === undefined);
  const columns = Math.max(1, Math.floor(holder.clientWidth / TILE_PX.width));
  const count = columns * Math.max(1, Math.floor(holder.clientHeight / TILE_PX.height));
  holder.style.gridTemplateColumns = `repeat(${columns}, minmax(0, 1fr))`;
  holder.style.gridAutoRows = `${TILE_PX.height}px`;
  // Side by side with its like, a wrong reading stands out.
  const shown = rows.slice(0, count).sort((one, other) => one.text.localeCompare(other.text, "en", { numeric: true }));
  [tiles, waiting] = [shown.map(tileOf), rows.length - shown.length];
  const nothing = element("p", { className: "middle quiet" }, "No easy readings are left. Check the rest one by one.");
  holder.replaceChildren(...(tiles.length ? tiles : [nothing]));
  redraw();
  holder.focus();
}

function tileOf(row) {
  const title = `${nameOf(row)} · ${fileOf(row)}`;
  const tile = element("button", { className: "tile", title, row, text: row.text }, element("span"), valueOf(row.text));
  tile.onclick = () => {
    rejected.has(row) ? rejected.delete(row) : rejected.add(row);
    redraw();
  };
  return tile;
}

/** Only a reading that is on the screen beside its crop, and is still the row's, can be confirmed. */
const isSound = ({ row, text }) => job.rows[row.position] === row && isOpen(row) && row.text === text;
const accepted = () => tiles.filter((tile) => isSound(tile) && tile.querySelector("img") && !rejected.has(tile.row));

export function draw() {
  for (const tile of tiles) {
    const crop = pictures.get(job.crop(tile.row));
    if (crop?.url && !tile.querySelector("img")) tile.firstChild.append(element("img", { src: crop.url, alt: "" }));
    Object.assign(tile, { ariaPressed: rejected.has(tile.row), disabled: !isSound(tile) });
  }
  const isLoading = tiles.some(({ row }) => !pictures.get(job.crop(row)));
  byId("confirm-wall").disabled = isLoading || isConfirming || !tiles.length;
  byId("wall-count").textContent = counted(accepted().length);
  byId("wall-waiting").textContent = waiting ? `${counted(waiting)} more follow.` : "";
  return tiles.map(({ row }) => job.crop(row));
}

async function confirm() {
  if (byId("confirm-wall").disabled) return;
  const rows = accepted().map(({ row }) => row);
  isConfirming = true;
  draw();
  try {
    if (rows.length) await job.confirm(rows);
    notify("");
  } finally {
    isConfirming = false;
    await enter();
  }
}

/** Return whether the key was used. */
export function onKey(event) {
  if (event.key !== "Enter" || event.target.matches("header *")) return false;
  if (!event.repeat) confirm();
  return true;
}

export const afterTravel = enter;
onSingleClick(byId("confirm-wall"), confirm);
