// Trying the reader, on a dropped picture or on digits drawn on a pad.

import { json, picture, rowOf, upload } from "./api.js";
import { byId, counted, fileChooser, notify, sentence, showPageNumber } from "./dom.js";
import { PageView, showReadings } from "./page_view.js";

const PEN_PX = 9;
const pad = byId("pad");
const pen = pad.getContext("2d");
const state = byId("try-state");
const invitation = state.textContent;
const pageView = new PageView(byId("try-page"), () => redraw());
let redraw = () => {};
let file = null;
let latest = 0; // An answer to any earlier request than this one is dropped.

export function takePicture(chosen, pageNumber = 1) {
  return inLatestOnly(async (isLatest) => {
    const form = upload({ picture: chosen, picture_page: pageNumber });
    const [page, results] = await Promise.all([picture("preview", "POST", form), json("read", "POST", form)]);
    if (!isLatest()) return;
    file = chosen;
    showPad(false);
    showPageNumber(byId("try-pages"), pageNumber, page.pageCount);
    report(results.map(rowOf), pageView, page);
  });
}

function readPad() {
  return inLatestOnly(async (isLatest) => {
    const results = await json("read-pad", "POST", upload({ picture: await new Promise((done) => pad.toBlob(done)) }));
    if (!isLatest()) return;
    report(results.map(rowOf));
    showPadBox(results.map(rowOf)[0]?.box);
  });
}

function showPadBox(box) {
  byId("pad-box").hidden = !box;
  if (!box) return;
  const [left, top, width, height] = box.map((px, index) => `${(100 * px) / (index % 2 ? pad.height : pad.width)}%`);
  Object.assign(byId("pad-box").style, { left, top, width, height });
}

async function inLatestOnly(read) {
  const own = ++latest;
  state.textContent = "Reading…";
  notify("");
  await read(() => own === latest).catch((error) => {
    if (own !== latest) return;
    clear();
    state.textContent = `${sentence(error.message)}.`;
  });
}

function report(results, view, page) {
  const numbers = results.filter((result) => result.text).length;
  const unsure = results.filter((result) => result.status === "unsure").length;
  state.textContent = numbers ? `Numbers: ${counted(numbers)}. Unsure: ${counted(unsure)}.` : "No number was found.";
  redraw = () => showReadings(results, byId("try-results"), view, page);
  redraw();
}

function showPad(isShown) {
  byId("pad-holder").hidden = !isShown;
  byId("try-page").hidden = byId("try-as-job").hidden = isShown;
}

function clear() {
  latest++;
  Object.assign(pen, { fillStyle: "#fff", strokeStyle: "#1a1f2b", lineWidth: PEN_PX, lineCap: "round" });
  pen.fillRect(0, 0, pad.width, pad.height);
  showPad(true);
  showPadBox(null);
  byId("try-pages").hidden = true;
  byId("try-results").replaceChildren();
  state.textContent = invitation;
}

pad.onpointerdown = (down) => {
  const pointOf = ({ offsetX, offsetY }) => [offsetX, offsetY].map((px) => (px * pad.width) / pad.clientWidth);
  let last = pointOf(down);
  pad.setPointerCapture(down.pointerId);
  pad.onpointermove = (move) => {
    pen.beginPath();
    pen.moveTo(...last);
    pen.lineTo(...(last = pointOf(move)));
    pen.stroke();
  };
  // A click makes a decimal point. Browsers draw nothing for a line of no length.
  pen.beginPath();
  pen.moveTo(last[0] - 1, last[1]);
  pen.lineTo(last[0] + 1, last[1]);
  pen.stroke();
};
pad.onlostpointercapture = () => {
  pad.onpointermove = null;
  readPad();
};

export const onKey = (event) => event.key === "Escape" && clear();
byId("clear").onclick = clear;
byId("choose-picture").onclick = fileChooser(([chosen]) => takePicture(chosen));
byId("try-as-job").onclick = async () => (await import("./scans.js")).takeScans([file]);
byId("try-pages").onchange = ({ target }) => takePicture(file, +target.value);
clear();
