// Switches between the three views, and hands the open one its keys and dropped or pasted pictures.

import { byId, notify, sentence } from "./dom.js";

const links = [...document.querySelectorAll("nav a")];
let open = { name: "", view: {} };

async function showView() {
  const name = links.some(({ hash }) => hash === location.hash)
    ? location.hash.slice(1)
    : document.body.dataset.firstView;
  const view = await import(`./${name}.js`);
  open = { name, view };
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${name}-view`;
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  byId("job-bar").hidden = name !== "check";
  view.enter?.();
}

function markDropping(isDropping) {
  byId(`${open.name}-view`).classList.toggle("dropping", isDropping && !!open.view.takePicture);
}

function takeFirst(files, event) {
  if (!files.length) return;
  event.preventDefault();
  open.view.takePicture?.(files[0]);
}

addEventListener("hashchange", showView);
addEventListener("keydown", (event) => document.querySelector("dialog[open]") || open.view.onKey?.(event));
addEventListener("paste", (event) => takeFirst(event.clipboardData.files, event));
addEventListener("dragleave", () => markDropping(false));
addEventListener("dragover", (event) => {
  event.preventDefault();
  markDropping(true);
});
addEventListener("drop", (event) => {
  markDropping(false);
  takeFirst(event.dataTransfer.files, event);
});
// Whatever a request throws ends here, so no failure is silent.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(sentence(event.reason.message));
});
byId("dismiss").onclick = () => notify("");
showView();
