// The job of scans: starting it, giving it more, choosing its template, and showing how far it has been read.

import { checkSize, json } from "./api.js";
import { byId, counted, element, fileChooser, notify, plural, sentence } from "./dom.js";
import { describeProgress, isBusy, onStatus, refreshStatus, setStatus, status } from "./status.js";

const SUFFIXES = document.body.dataset.suffixes.split(" ");
const chooser = byId("pile-template");
let uploading = "";
let shownTemplate = status.pile?.learnt;

const pathOf = (file) => file.droppedAs || file.webkitRelativePath || file.name;
const isHidden = (file) => /(^|\/)(\.|__MACOSX\/|Thumbs\.db$|desktop\.ini$)/.test(pathOf(file));
const isScan = (file) => SUFFIXES.some((suffix) => file.name.toLowerCase().endsWith(suffix));

/** Return every file among dropped entries and in their folders. */
export async function filesIn(entries) {
  const files = [];
  for (const entry of entries) {
    if (entry.isFile) {
      const file = await new Promise((...settle) => entry.file(...settle));
      files.push(Object.assign(file, { droppedAs: entry.fullPath.slice(1) }));
    } else if (!entry.name.startsWith(".")) {
      const reader = entry.createReader(); // It gives a hundred entries at a time.
      for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length;) {
        files.push(...(await filesIn(some)));
      }
    }
  }
  return files;
}

/** Add files to the open job, or start one with them. */
export async function takeScans(files) {
  const scans = files.filter((file) => !isHidden(file) && isScan(file));
  const faults = files
    .filter((file) => !isHidden(file) && !isScan(file))
    .map((file) => `${pathOf(file)}: not a picture or PDF`);
  if (!scans.length) throw new Error("there is no picture or PDF among these files");
  if (uploading) throw new Error("the last files are still being copied; drop these again when that is done");
  await refreshStatus();
  if (!status.pile && status.has_results && !confirm("Leave these results, which stay saved, and start a new job?"))
    return;
  location.hash = "scans";
  try {
    uploading = "Copying…";
    if (!status.pile) await setStatus(await json("piles", "POST", {}));
    for (const [index, file] of scans.entries()) {
      uploading = `Copying ${counted(index + 1)} of ${counted(scans.length)}`;
      draw();
      await send(file).catch((error) => faults.push(`${pathOf(file)}: ${error.message}`));
    }
    await read();
  } finally {
    uploading = "";
    byId("left-out").hidden = !faults.length;
    byId("left-out")
      .querySelector("ul")
      .replaceChildren(...faults.map((fault) => element("li", {}, fault)));
    draw();
  }
}

async function send(file) {
  checkSize(file.size);
  await json(`pile/scans?name=${encodeURIComponent(pathOf(file))}`, "PUT", file);
}

async function read(choices = {}) {
  const started = await json("pile/read", "POST", choices);
  notify("");
  await setStatus(started);
}

function draw() {
  const { pile } = status;
  byId("pile").hidden = !pile;
  byId("drop-title").textContent = pile ? "Drop more scans here" : "Drop pictures, a folder or a PDF here";
  if (!pile) return;
  byId("pile-name").textContent = pile.name;
  byId("pile-folder").textContent = pile.folder;
  const finished = pile.error ? `Reading stopped: ${pile.error}.` : `Read: ${plural(pile.done, "page")}.`;
  byId("pile-state").textContent = uploading || (isBusy(pile) ? describeProgress(pile) : finished);
  byId("pile-progress").hidden = !uploading && !isBusy(pile);
  if (pile.stage === "reading" && pile.total)
    Object.assign(byId("pile-progress"), { max: pile.total, value: pile.done });
  else byId("pile-progress").removeAttribute("value");
  byId("pile-notes").replaceChildren(...pile.notes.map((note) => element("li", {}, sentence(note))));
  byId("start-checking").disabled = !status.has_results;
  byId("adjust-template").hidden = !pile.template;
  if (pile.template && ![...chooser.options].some(({ value }) => value === pile.template)) addTemplate(pile.template);
  if (chooser !== document.activeElement)
    chooser.value = pile.stage === "learning" ? "learn" : (pile.template ?? "none");
}

const addTemplate = (path) =>
  chooser.append(element("option", { value: path, title: path }, path.split(/[/\\]/).slice(-2).join("/")));

export async function enter() {
  const { folder, piles, templates } = await json("piles");
  byId("home").textContent = folder;
  chooser.length = 2;
  templates.forEach(addTemplate);
  const opening = (name) => async () => {
    await setStatus(await json("piles", "POST", { name }));
    await enter();
  };
  byId("earlier").hidden = !piles.length;
  byId("earlier-piles").replaceChildren(...piles.map((name) => element("button", { onclick: opening(name) }, name)));
  await refreshStatus();
}

onStatus(({ pile }) => {
  draw();
  // A template that has just been learnt is shown to be adjusted, while the pile is read with it.
  if (!pile?.learnt || pile.learnt === shownTemplate) return;
  shownTemplate = pile.learnt;
  if (!byId("scans-view").hidden) location.hash = "template";
});
byId("choose-scans").onclick = fileChooser(takeScans, { multiple: true });
byId("choose-folder").onclick = fileChooser(takeScans, { webkitdirectory: true });
byId("read-more").onclick = () => read();
byId("new-pile").onclick = async () => {
  await setStatus(await json("piles", "POST", {}));
  await enter();
};
byId("start-checking").onclick = () => (location.hash = "check");
byId("adjust-template").onclick = () => (location.hash = "template");
chooser.onchange = () => read({ template: chooser.value }).finally(() => chooser.blur());
