// A page with boxes on it, as an SVG whose units are the page's own pixels.

import { badge, element, percent, sentence, svgElement, valueOf } from "./dom.js";

export class PageView {
  #holder;
  #page = null;
  #turnDeg = 0;
  #svg = null;
  #boxes = null;

  constructor(holder) {
    this.#holder = holder;
  }

  /** Show `page` ({url, width, height}), turned clockwise. */
  show(page, turnDeg = 0) {
    if (page === this.#page && turnDeg === this.#turnDeg) return;
    const { url, width, height } = page;
    const [across, down] = turnDeg % 180 ? [height, width] : [width, height];
    const transform = `translate(${across / 2} ${down / 2}) rotate(${turnDeg}) translate(${-width / 2} ${-height / 2})`;
    const image = svgElement("image", { href: url, width, height, transform, preserveAspectRatio: "none" });
    this.#boxes = svgElement("g", { transform });
    this.#svg = svgElement("svg", { viewBox: `0 0 ${across} ${down}` }, image, this.#boxes);
    this.#holder.replaceChildren(this.#svg);
    [this.#page, this.#turnDeg] = [page, turnDeg];
  }

  say(message) {
    this.#page = null;
    this.#holder.replaceChildren(element("p", { className: "middle quiet" }, message));
  }

  draw(groups) {
    this.#boxes.replaceChildren(...groups);
  }

  /** How many of the page's pixels one pixel of the screen covers. */
  get scale() {
    const { a, b } = this.#boxes.getScreenCTM();
    return 1 / Math.hypot(a, b);
  }

  pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.#boxes.getScreenCTM().inverse());
    return { x: Math.round(x), y: Math.round(y) };
  }

  /** Return a box with a caption above it. `box` is [x, y, width, height]. */
  box([x, y, width, height], className, caption = "") {
    const group = svgElement("g", { class: className }, svgElement("rect", { x, y, width, height }));
    if (caption) {
      const size = 13 * this.scale;
      const quarters = this.#turnDeg / 90; // The caption goes at the corner that the turn brings to the top left.
      const corner = [x + (quarters > 1 ? width : 0), y + (quarters % 3 ? height : 0)];
      const transform = `translate(${corner}) rotate(${-this.#turnDeg})`;
      group.append(svgElement("text", { y: -size / 3, "font-size": size, transform }, caption));
    }
    return group;
  }
}

/** List `results` in `list` and, if there is a `view`, draw them in it on `page`, upright. */
export function showReadings(results, list, view, page) {
  view?.show(page, results.find(({ box }) => box)?.turnDeg);
  const boxes = results.map((result) => result.box && view?.box(result.box, result.status, result.text));
  view?.draw(boxes.filter(Boolean));
  const entries = results.map(({ field, text, status, confidence, reason, alternatives }, index) => {
    const entry = element("div", {}, valueOf(text, status), badge(status));
    if (status !== "failed") entry.append(percent(confidence));
    if (field) entry.prepend(element("p", {}, field));
    if (reason) entry.append(element("p", {}, sentence(reason)));
    const others = alternatives.map(([other, chance]) => `${other || "empty"} (${percent(chance)})`);
    if (others.length) entry.append(element("p", {}, `Or ${others.join(", ")}`));
    entry.onpointerenter = () => boxes[index]?.classList.add("current");
    entry.onpointerleave = () => boxes[index]?.classList.remove("current");
    return entry;
  });
  list.replaceChildren(...entries);
}
