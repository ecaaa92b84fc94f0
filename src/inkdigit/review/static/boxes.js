// Drawing, moving and resizing a template's fields. One has a box, [x, y, width, height], or if it is tilted four
// corners, clockwise from the top left. Both are in the reference's pixels.

import { svgElement } from "./dom.js";

const HANDLE_PX = 5;
const CAPTION_PX = 13;
const SMALLEST_DRAG_PX = 4;
const MOST_CELLS_DRAWN = 5000;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const rectangle = (left, top, right, bottom) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];
export const countOf = (axis) => axis?.length ?? (axis || 1);
export const cornersOf = ({ corners, box }) => corners ?? rectangle(box[0], box[1], box[0] + box[2], box[1] + box[3]);

export function boundsOf(corners) {
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => Math.round(corner[axis])));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return [left, top, Math.max(Math.max(...xs) - left, 1), Math.max(Math.max(...ys) - top, 1)];
}

/** Return the place of `field`, as {box} or {corners}, shifted and kept on `page`. */
export function moved(field, across, down, page) {
  const [x, y, width, height] = boundsOf(cornersOf(field));
  const [right, lower] = [clamp(across, -x, page.width - width - x), clamp(down, -y, page.height - height - y)];
  return placeLike(
    field,
    cornersOf(field).map(([x, y]) => [x + right, y + lower]),
  );
}

/** Return the place of `field` with one corner at `point`. A box stays a rectangle. */
export function withCorner(field, corner, [x, y], page) {
  const [corners, point] = [cornersOf(field), [clamp(x, 0, page.width), clamp(y, 0, page.height)]];
  return field.corners
    ? { corners: corners.with(corner, point) }
    : { box: boundsOf([corners[(corner + 2) % 4], point]) };
}

export const placeLike = (field, corners) => (field.corners ? { corners } : { box: boundsOf(corners) });

export function drawFields(view, fields, selected) {
  const scale = view.scale;
  const groups = fields.map((field, index) => {
    const corners = cornersOf(field);
    const group = svgElement("g", { class: index === selected ? "current" : "", "data-index": index });
    const caption = { x: corners[0][0], y: corners[0][1] - (CAPTION_PX * scale) / 3, "font-size": CAPTION_PX * scale };
    group.append(
      svgElement("polygon", { points: corners }),
      ...cellsOf(field),
      svgElement("text", caption, field.name),
    );
    if (index !== selected) return group;
    corners.forEach(([cx, cy], corner) => {
      group.append(svgElement("circle", { cx, cy, r: HANDLE_PX * scale, "data-corner": corner }));
    });
    return group;
  });
  view.draw(groups);
}

function cellsOf(field) {
  const [corners, count] = [cornersOf(field), countOf(field.rows) * countOf(field.columns)];
  if (count === 1 || count > MOST_CELLS_DRAWN) return [];
  const [, , width, height] = boundsOf(corners);
  const [gapX, gapY] = field.gap ?? [0, 0];
  const project = perspectiveOf(corners);
  const columns = spansOf(field.columns, field.column_widths, gapX / width);
  return spansOf(field.rows, field.row_heights, gapY / height).flatMap(([top, bottom]) =>
    columns.map(([left, right]) =>
      svgElement("polygon", { class: "cell", points: rectangle(left, top, right, bottom).map(project) }),
    ),
  );
}

/** Return where each row or column starts and ends, as shares of the whole. */
function spansOf(axis, sizes, gap) {
  const shares = sizes ?? Array(countOf(axis)).fill(1);
  const room = (1 - (shares.length - 1) * gap) / shares.reduce((sum, share) => sum + share);
  let end = -gap;
  return room > 0 ? shares.map((share) => [(end += gap), (end += share * room)]) : [];
}

/** Return the projection of the unit square onto four corners. */
function perspectiveOf([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [skewX, skewY] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2) || 1;
  const g = (skewX * (y3 - y2) - (x3 - x2) * skewY) / area;
  const h = ((x1 - x2) * skewY - skewX * (y1 - y2)) / area;
  const along = (start, right, below, u, v) =>
    (start + (right * (1 + g) - start) * u + (below * (1 + h) - start) * v) / (1 + g * u + h * v);
  return ([u, v]) => [along(x0, x1, x3, u, v), along(y0, y1, y3, u, v)];
}

/**
 * Follow a drag that `down` begins in `holder`: on a corner of `field` it resizes, inside it moves, and without a field
 * it draws a box. `onPlace` gets each new place, and `onEnd` whether the pointer went far enough to count.
 */
export function followDrag(down, holder, view, page, field, onPlace, onEnd) {
  const start = view.pointOf(down);
  const before = field ? { ...field } : { box: [clamp(start.x, 0, page.width), clamp(start.y, 0, page.height), 0, 0] };
  const corner = field ? down.target.dataset.corner : 2;
  let hasMoved = false;
  holder.setPointerCapture(down.pointerId);
  holder.onpointermove = (move) => {
    hasMoved ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > SMALLEST_DRAG_PX;
    if (!hasMoved) return;
    const { x, y } = view.pointOf(move);
    onPlace(corner ? withCorner(before, +corner, [x, y], page) : moved(before, x - start.x, y - start.y, page));
  };
  holder.onlostpointercapture = () => {
    holder.onpointermove = null;
    onEnd(hasMoved);
  };
}
