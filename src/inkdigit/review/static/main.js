// Switches between the views, and hands the open one its keys and dropped or pasted files.

import { byId, notify, sentence } from "./dom.js";
import { startWatching } from "./status.js";

const links = [...document.querySelectorAll("nav a")];
let open = { name: "", view: {} };

async function showView() {
  const isKnown = links.some(({ hash }) => hash === location.hash);
  const name = isKnown ? location.hash.slice(1) : document.body.dataset.firstView;
  if (open.name) notify("");
  const view = await import(`./${name}.js`);
  open = { name, view };
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${name}-view`;
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  byId("job-bar").hidden = name !== "check";
  await view.enter?.();
}

const markDropping = (isDropping) => byId(`${open.name}-view`)?.classList.toggle("dropping", isDropping);

/** One picture goes to a view that has a use for it. Anything else is scans for a job. */
async function take(transfer, event) {
  // The browser empties `transfer` as soon as this handler waits for anything.
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry?.()).filter(Boolean);
  const files = [...transfer.files];
  if (!files.length) return;
  event.preventDefault();
  const hasFolders = entries.some(({ isDirectory }) => isDirectory);
  if (files.length === 1 && !hasFolders && open.view.takePicture) return open.view.takePicture(files[0]);
  const scans = await import("./scans.js");
  await scans.takeScans(hasFolders ? await scans.filesIn(entries) : files);
}

addEventListener("hashchange", showView);
addEventListener("keydown", (event) => document.querySelector("dialog[open]") || open.view.onKey?.(event));
addEventListener("paste", (event) => take(event.clipboardData, event));
addEventListener("dragleave", () => markDropping(false));
addEventListener("dragover", (event) => {
  event.preventDefault();
  markDropping(true);
});
addEventListener("drop", (event) => {
  markDropping(false);
  take(event.dataTransfer, event);
});
// Whatever a request throws ends here, so no failure is silent.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  notify(sentence(event.reason.message));
});
byId("dismiss").onclick = () => notify("");
showView().finally(startWatching);
