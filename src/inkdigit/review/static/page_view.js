// A page that zooms, with boxes on it. It is an SVG whose units are the page's own pixels, turned so that it is level.

import { alternativesOf, badge, element, percent, sentence, svgElement, valueOf } from "./dom.js";
import { patchOf } from "./rows.js";

const CAPTION_PX = 13;
const CHARACTER_ASPECT = 0.7;
const LARGEST_ZOOM = 16;

export class PageView {
  zoom = 1;
  uprightDeg = 0;
  #holder;
  #url = null;
  #toView = new DOMMatrix();
  #svg = null;
  #boxes = null;
  #onZoom;

  /** `onZoom` draws the boxes again, since captions and handles keep their size on the screen. */
  constructor(holder, onZoom = () => {}) {
    [this.#holder, this.#onZoom] = [holder, onZoom];
    holder.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-50, Math.min(event.deltaY, 50)) / 200), event);
    };
  }

  /** Show `page` ({url, width, height}), turned clockwise. */
  show({ url, width, height }, uprightDeg = 0) {
    if (url === this.#url && uprightDeg === this.uprightDeg) return;
    const turn = new DOMMatrix().rotate(uprightDeg);
    const [cos, sin] = [Math.abs(turn.a), Math.abs(turn.b)];
    const [across, down] = [cos * width + sin * height, sin * width + cos * height];
    this.#toView = new DOMMatrix()
      .translate(across / 2, down / 2)
      .multiply(turn)
      .translate(-width / 2, -height / 2);
    const image = svgElement("image", {
      href: url,
      width,
      height,
      transform: this.#toView,
      preserveAspectRatio: "none",
    });
    this.#boxes = svgElement("g");
    this.#svg = svgElement("svg", { viewBox: `0 0 ${across} ${down}` }, image, this.#boxes);
    const scrolled = [this.#holder.scrollLeft, this.#holder.scrollTop];
    this.#holder.replaceChildren(this.#svg);
    this.#holder.scrollTo(...scrolled);
    [this.#url, this.uprightDeg] = [url, uprightDeg];
  }

  say(message) {
    this.#url = null;
    this.#holder.replaceChildren(element("p", { className: "middle quiet" }, message));
  }

  draw(groups) {
    this.#boxes.replaceChildren(...groups);
  }

  /** Zoom about the pointer, or else about the middle of what is in sight. */
  zoomBy(factor, pointer = null) {
    if (!this.#url) return;
    const { left, top, width, height } = this.#holder.getBoundingClientRect();
    const still = pointer ?? { clientX: left + width / 2, clientY: top + height / 2 };
    const point = new DOMPoint(still.clientX, still.clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    this.zoom = Math.max(1, Math.min(this.zoom * factor, LARGEST_ZOOM));
    this.#holder.style.setProperty("--zoom", this.zoom);
    const { x, y } = point.matrixTransform(this.#svg.getScreenCTM());
    this.#holder.scrollBy(x - still.clientX, y - still.clientY);
    this.#onZoom();
  }

  /** How many of the page's pixels one pixel of the screen covers. */
  get scale() {
    return 1 / this.#svg.getScreenCTM().a;
  }

  /** Return where the pointer is on the level page. */
  pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return { x: Math.round(x), y: Math.round(y) };
  }

  toPage = (point) => this.#toView.inverse().transformPoint(point);

  /** Return a group for each of `boxes` ({patch, className, caption, isCell}), with a caption that hides no other. */
  groupsFor(boxes) {
    const scale = this.scale;
    const placed = boxes.map(({ patch }) => {
      const { x, y } = this.#toView.transformPoint({ x: patch.x, y: patch.y });
      return { ...patch, x, y };
    });
    return boxes.map(({ className, caption, isCell }, index) => {
      const { x, y, width, height, uprightDeg } = placed[index];
      const transform = `translate(${x} ${y}) rotate(${this.uprightDeg - uprightDeg})`;
      const outline = svgElement("rect", { x: -width / 2, y: -height / 2, width, height });
      const group = svgElement("g", { class: className, transform }, outline);
      if (!caption) return group;
      // Above a crowded box, a caption would seem to belong to the row before.
      const full = CAPTION_PX * scale;
      const isInTheWay = (other) =>
        Math.abs(other.x - x) < (other.width + width) / 2 &&
        other.y < y - height / 2 &&
        other.y + other.height / 2 > y - height / 2 - 1.2 * full;
      const isInside = isCell || placed.some(isInTheWay);
      const next = isInside ? [] : placed.filter((other) => other.x > x && Math.abs(other.y - y) < full);
      const room = isInside ? width : Math.min(...next.map((other) => other.x - other.width / 2 - x + width / 2));
      const size = Math.min(
        full,
        Math.max(room, width) / (CHARACTER_ASPECT * caption.length),
        isInside ? 0.42 * height : full,
      );
      const place = isInside
        ? { x: width / 2 - size / 6, y: size * 0.9 - height / 2, "font-size": size, "text-anchor": "end" }
        : { x: -width / 2, y: -height / 2 - size / 3, "font-size": size };
      group.append(svgElement("text", place, caption));
      return group;
    });
  }
}

/** Return the turn that sets most of the writing on a sheet level. */
export function uprightDegOf(rows) {
  const turns = rows.filter(({ box }) => box).map((row) => patchOf(row).uprightDeg);
  return turns.sort((one, other) => one - other)[turns.length >> 1] ?? 0;
}

export const boxOf = (row, className, caption) => ({
  patch: patchOf(row),
  className: row.writing === "printed" ? `${className} printed` : className,
  caption,
  isCell: row.table !== null,
});

/** List `results` in `list` and, if there is a `view`, draw them in it on `page`, upright. */
export function showReadings(results, list, view, page) {
  view?.show(page, uprightDegOf(results));
  const boxed = view ? results.filter(({ box }) => box) : [];
  const groups = view?.groupsFor(boxed.map((result) => boxOf(result, result.status, result.text)));
  view?.draw(groups);
  const entries = results.map((result) => {
    const { field, text, status, confidence, reason, writing } = result;
    const entry = element("div", {}, valueOf(text, status), writing === "printed" ? badge(writing) : "", badge(status));
    if (status !== "failed") entry.append(percent(confidence));
    if (field) entry.prepend(element("p", {}, field));
    if (reason) entry.append(element("p", {}, sentence(reason)));
    const others = alternativesOf(result).map(([other, chance]) => `${other || "empty"} (${percent(chance)})`);
    if (others.length) entry.append(element("p", {}, `Or ${others.join(", ")}`));
    entry.onpointerenter = () => groups?.[boxed.indexOf(result)]?.classList.add("current");
    entry.onpointerleave = () => groups?.[boxed.indexOf(result)]?.classList.remove("current");
    return entry;
  });
  list.replaceChildren(...entries);
}
