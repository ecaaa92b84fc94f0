// Drawing, moving and resizing a template's boxes. A box is [x, y, width, height] in the reference's pixels.

import { svgElement } from "./dom.js";

const HANDLE_PX = 5;
const SMALLEST_DRAG_PX = 4;
const MOST_CELLS_DRAWN = 5000;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const cornersOf = ([x, y, width, height]) => [
  [x, y],
  [x + width, y],
  [x + width, y + height],
  [x, y + height],
];

/** Return `box` shifted, and kept on `page`. */
export function moved([x, y, width, height], across, down, page) {
  return [clamp(x + across, 0, page.width - width), clamp(y + down, 0, page.height - height), width, height];
}

/** Return the box between two corners, kept on `page`. */
export function spanning([x0, y0], [x1, y1], page) {
  const [left, right] = [x0, x1].map((x) => clamp(x, 0, page.width)).sort((a, b) => a - b);
  const [top, bottom] = [y0, y1].map((y) => clamp(y, 0, page.height)).sort((a, b) => a - b);
  return [left, top, Math.max(right - left, 1), Math.max(bottom - top, 1)];
}

export function drawFields(view, fields, selected) {
  const groups = fields.map((field, index) => {
    const group = view.box(field.box, index === selected ? "current" : "", field.name);
    group.dataset.index = index;
    group.append(...cellsOf(field));
    if (index !== selected) return group;
    cornersOf(field.box).forEach(([cx, cy], corner) => {
      group.append(svgElement("circle", { cx, cy, r: HANDLE_PX * view.scale, "data-corner": corner }));
    });
    return group;
  });
  view.draw(groups);
}

function cellsOf({ box: [left, top, fullWidth, fullHeight], rows, columns, gap: [gapX, gapY] = [0, 0] }) {
  const [down, across] = [rows, columns].map((count) => count?.length ?? (count || 1));
  const [width, height] = [(fullWidth + gapX) / across - gapX, (fullHeight + gapY) / down - gapY];
  if (down * across === 1 || down * across > MOST_CELLS_DRAWN || width <= 0 || height <= 0) return [];
  return Array.from({ length: down * across }, (_, cell) => {
    const [x, y] = [left + (cell % across) * (width + gapX), top + Math.floor(cell / across) * (height + gapY)];
    return svgElement("rect", { class: "cell", x, y, width, height });
  });
}

/**
 * Follow a drag that `down` begins in `holder`: on a corner of `box` it resizes, inside it moves, and without a box it
 * draws one. `onBox` gets each new box, and `onEnd` whether the pointer went far enough to count.
 */
export function followDrag(down, holder, view, page, box, onBox, onEnd) {
  const start = view.pointOf(down);
  const corner = down.target.dataset.corner;
  const anchor = !box ? [start.x, start.y] : corner && cornersOf(box)[(+corner + 2) % 4];
  let hasMoved = false;
  holder.setPointerCapture(down.pointerId);
  holder.onpointermove = (move) => {
    hasMoved ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > SMALLEST_DRAG_PX;
    if (!hasMoved) return;
    const { x, y } = view.pointOf(move);
    onBox(anchor ? spanning(anchor, [x, y], page) : moved(box, x - start.x, y - start.y, page));
  };
  holder.onlostpointercapture = () => {
    holder.onpointermove = null;
    onEnd(hasMoved);
  };
}
