// The template editor: a draft of fields and sums over a reference picture.

import { json, picture, rowOf, upload } from "./api.js";
import { boundsOf, cornersOf, drawFields, followDrag, moved, withCorner } from "./boxes.js";
import { byId, element, fileChooser, historyKey, notify, sentence, showPageNumber } from "./dom.js";
import { History, removedFrom, renamedIn, turned } from "./draft.js";
import { applyInput, fieldForm, fillFieldForm, sumInputs } from "./field_form.js";
import { PageView, showReadings } from "./page_view.js";
import { refreshStatus, status } from "./status.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const INVITATION = "Drop a picture of the form here, blank or filled, and turn it upright.";
const holder = byId("reference");
const view = new PageView(holder, drawBoxes);
const trialView = new PageView(byId("trial-page"));

let opened = null; // the template as it is on disk
let draft = null;
let reference = null; // {page, parts}: its preview, and what the server makes it from; no parts are the opened one
let history = new History();
let selected = -1;
let beforeRenaming = null;

const isChanged = () =>
  opened !== null &&
  (JSON.stringify(draft) !== JSON.stringify(opened.draft) ||
    (draft.fields.length > 0 && Object.keys(reference?.parts ?? {}).length > 0));
const uploadDraft = (parts) =>
  upload({ draft: new Blob([JSON.stringify(draft)]), opened: opened.path, ...reference.parts, ...parts });
const referenceFrom = async (parts) => ({ parts, page: await picture("template/preview", "POST", upload(parts)) });

async function startFrom(template) {
  const missing = (error) => view.say(`The reference cannot be opened: ${error.message}. Choose its picture again.`);
  if (!template.revision) view.say(INVITATION);
  reference = template.revision ? await referenceFrom({}).catch(missing) : null;
  [opened, history] = [template, new History()];
  draft = structuredClone(template.draft);
  selected = Math.min(selected, draft.fields.length - 1);
  history.remember(draft, reference);
  byId("template-name").value = template.name;
  const options = template.saved.map((path) => new Option(path.split(/[/\\]/).slice(-2).join("/"), path));
  byId("open-template").replaceChildren(new Option("Open a saved template…", ""), ...options);
  byId("open-template").hidden = !options.length;
  redraw();
}

/** A picture that is dropped on a finished draft is a sheet to test it on, and replaces nothing. */
export const takePicture = (file) => (reference && draft.fields.length ? test(file) : takeReference(file));

export async function takeReference(file, pageNumber = 1) {
  const isReplacing = reference && draft.fields.length && file !== reference.parts.reference;
  if (isReplacing && !confirm("Replace the picture under these fields? They keep their places, and may not fit it."))
    return;
  // Boxes that exist were drawn on a picture as it was, so it is straightened only for a first one.
  const chosen = await referenceFrom({
    reference: file,
    reference_page: pageNumber,
    is_straightened: !draft.fields.length,
  });
  notify("");
  change(() => (reference = chosen));
}

async function turn() {
  const { parts, page } = reference;
  const chosen = await referenceFrom({ ...parts, reference_turns: (parts.reference_turns ?? 0) + 1 });
  if (reference.page === page) change(() => ([reference, draft] = [chosen, turned(draft, page.height)]));
}

function drawBoxes() {
  if (!draft) return;
  if (reference && holder.checkVisibility()) drawFields(view, draft.fields, selected);
  byId("fields").replaceChildren(...draft.fields.map(({ name }) => new Option(name)));
  Object.assign(byId("fields"), { selectedIndex: selected, hidden: !draft.fields.length });
  byId("no-fields").hidden = draft.fields.length > 0;
}

function drawSums() {
  const removing = (index) => () => change(() => draft.sums.splice(index, 1));
  byId("sums").replaceChildren(...draft.sums.map((sum, index) => sumInputs(sum, removing(index))));
}

function redraw() {
  if (reference) view.show(reference.page);
  else if (holder.querySelector("svg")) view.say(INVITATION);
  showPageNumber(byId("reference-pages"), reference?.parts.reference_page, reference?.page.pageCount ?? 1);
  for (const button of byId("template-view").querySelectorAll(".needs-reference")) button.disabled = !reference;
  byId("template-in-use").hidden = status.pile?.template !== opened.path;
  beforeRenaming = null;
  drawBoxes();
  fillFieldForm(draft.fields[selected]);
  drawSums();
}

/** Make the draft as it stands a step that can be undone. */
function remember() {
  if (history.remember(draft, reference)) byId("template-outcome").textContent = "";
}

function change(edit) {
  edit();
  remember();
  redraw();
}

function travel(direction) {
  remember();
  [draft, reference] = history.travel(direction);
  selected = Math.min(selected, draft.fields.length - 1);
  redraw();
}

function addField(place) {
  let number = draft.fields.length + 1;
  while (draft.fields.some(({ name }) => name === `field${number}`)) number++;
  selected = draft.fields.push({ name: `field${number}`, ...place }) - 1;
}

function removeField() {
  const [field, sums] = [draft.fields[selected], draft.sums.length];
  change(() => {
    draft = { ...draft, fields: draft.fields.toSpliced(selected, 1), sums: removedFrom(draft.sums, field) };
    selected = -1;
  });
  if (draft.sums.length < sums) notify(`A sum that needed ${field.name} went with it. Ctrl+Z brings both back.`);
}

function askForName() {
  fieldForm.elements.name.focus();
  fieldForm.elements.name.select();
}

async function test(file) {
  const [sheet, results] = await Promise.all([
    picture("preview", "POST", upload({ picture: file })),
    json("template/read", "POST", uploadDraft({ picture: file })).then((rows) => rows.map(rowOf)),
  ]);
  notify("");
  byId("trial").showModal();
  showReadings(results, byId("trial-results"), trialView, sheet);
}

async function save(name, replacing) {
  const [outcome, isSameFile] = [byId("template-outcome"), name === opened.name];
  try {
    const saved = await json("template", "PUT", uploadDraft({ name, replacing }));
    await refreshStatus();
    await startFrom(saved);
    const next = saved.is_reading
      ? "The scans are being read again with "
      : "Give this file to inkdigit read --template: ";
    outcome.replaceChildren(`Saved. ${next}`, element("code", {}, saved.path));
  } catch (error) {
    const question =
      isSameFile && opened.revision ? `${name}.toml has been changed elsewhere.` : `Another ${name}.toml exists.`;
    if (error.status === 409 && confirm(`${question} Replace it?`)) return save(name, error.revision);
    outcome.replaceChildren(element("span", { className: "badge failed" }, "not saved"), " ", sentence(error.message));
  }
}

holder.onpointerdown = (down) => {
  if (!down.target.closest("svg") || down.button) return;
  selected = +(down.target.closest("[data-index]")?.dataset.index ?? -1);
  const field = draft.fields[selected];
  const onPlace = (place) => {
    selected < 0 ? addField(place) : Object.assign(draft.fields[selected], place);
    drawBoxes();
  };
  followDrag(down, holder, view, reference.page, field, onPlace, (hasMoved) => {
    change(() => {});
    hasMoved && !field ? askForName() : holder.focus();
  });
};

export function onKey(event) {
  const field = draft.fields[selected];
  if (event.target.matches("input, textarea")) {
    if (event.key !== "Enter" || !event.target.matches("#field-form input")) return;
    holder.focus();
  } else if (historyKey(event)) event.repeat || travel(historyKey(event));
  else if (field && (event.key === "Delete" || event.key === "Backspace")) removeField();
  else if (field && reference && event.key in ARROWS && event.target === holder) {
    const [across, down] = ARROWS[event.key].map((step) => step * Math.ceil(view.scale));
    const [x, y] = cornersOf(field)[2];
    const resized = withCorner(field, 2, [x + across, y + down], reference.page);
    change(() => Object.assign(field, event.shiftKey ? resized : moved(field, across, down, reference.page)));
  } else return;
  event.preventDefault();
}

/** The job may have been given another template since the editor was last open. */
export async function enter() {
  const template = isChanged() ? opened : await json("template");
  const isSame = template.path === opened.path && template.revision === opened.revision;
  isSame || isChanged() ? redraw() : await startFrom(template);
}

fieldForm.oninput = ({ target }) => {
  const field = draft.fields[selected];
  if (target.name === "tilted") {
    const place = target.checked ? { corners: cornersOf(field) } : { box: boundsOf(field.corners) };
    (delete field.box, delete field.corners);
    return change(() => Object.assign(field, place));
  }
  // Sums are renamed from where they stood, as a name that is half typed may be that of another field.
  if (target.name === "name") beforeRenaming ??= { field: { ...field }, sums: draft.sums };
  applyInput(field, target);
  if (target.name === "name") draft.sums = renamedIn(beforeRenaming.sums, beforeRenaming.field, field.name);
  drawBoxes();
  drawSums();
};
fieldForm.onchange = byId("sums").onchange = () => {
  beforeRenaming = null;
  remember();
};
byId("fields").onchange = ({ target }) => {
  selected = target.selectedIndex;
  redraw();
};
byId("add-field").onclick = () => {
  const [last, { page }] = [draft.fields.at(-1), reference];
  const first = { box: [page.width / 3, page.height / 3, page.width / 5, page.width / 20].map(Math.round) };
  change(() => addField(last ? moved(last, 0, boundsOf(cornersOf(last))[3], page) : first));
  askForName();
};
byId("add-sum").onclick = () => {
  change(() => draft.sums.push({ parts: [], equals: "" }));
  byId("sums").lastChild.firstChild.focus();
};
byId("template-form").onsubmit = (event) => {
  event.preventDefault();
  const name = byId("template-name")
    .value.trim()
    .replace(/\.toml$/, "");
  save(name, name === opened.name ? opened.revision : "");
};
byId("open-template").onchange = async ({ target }) => {
  const path = target.value;
  target.value = "";
  if (isChanged() && !confirm("Open it, and lose the changes to this template?")) return;
  await startFrom(await json("template", "POST", { path }));
  notify("");
};
byId("choose-list").onclick = fileChooser(async ([list]) => {
  const field = draft.fields[selected];
  const { name } = await json("template/lists", "POST", upload({ list }));
  change(() => (field.choices = name));
});
byId("remove-field").onclick = removeField;
byId("zoom-in").onclick = () => view.zoomBy(1.5);
byId("zoom-out").onclick = () => view.zoomBy(1 / 1.5);
byId("choose-reference").onclick = fileChooser(([file]) => takeReference(file));
byId("reference-pages").onchange = ({ target }) => takeReference(reference.parts.reference, +target.value);
byId("turn").onclick = turn;
byId("test-template").onclick = fileChooser(([file]) => test(file));
byId("close-trial").onclick = () => byId("trial").close();
addEventListener("resize", drawBoxes);
addEventListener("beforeunload", (event) => isChanged() && event.preventDefault());

await refreshStatus();
await startFrom(await json("template"));
