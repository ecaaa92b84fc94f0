// The template editor: a draft of fields and sums over a reference picture.

import { json, picture, rowOf, upload } from "./api.js";
import { drawFields, followDrag, moved, spanning } from "./boxes.js";
import { byId, element, fileChooser, isUndo, notify, sentence, showPageNumber } from "./dom.js";
import { applyInput, fieldForm, fillFieldForm, sumInputs } from "./field_form.js";
import { PageView, showReadings } from "./page_view.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const holder = byId("reference");
const view = new PageView(holder);
const trialView = new PageView(byId("trial-page"));
const opened = await json("template");

let draft = { fields: opened.fields, sums: opened.sums };
let selected = -1;
let page = null;
let reference = { reference: null }; // null while the opened template's own picture stays
let zoom = 1;
let saved = { name: opened.name, revision: opened.revision, text: JSON.stringify(draft) };
const history = [saved.text];

export async function takePicture(file, pageNumber = 1, turns = 0) {
  const chosen = await picture(
    "preview",
    "POST",
    upload({ picture: file, picture_page: pageNumber, picture_turns: turns }),
  );
  reference = { reference: file, reference_page: pageNumber, reference_turns: turns };
  showPageNumber(byId("reference-pages"), pageNumber, chosen.pageCount);
  notify("");
  showReference(chosen);
}

function showReference(chosen) {
  page = chosen;
  view.show(page);
  for (const button of byId("template-view").querySelectorAll("button")) button.disabled = false;
  byId("turn").disabled = !reference.reference;
  redraw();
}

function drawBoxes() {
  if (page && holder.checkVisibility()) drawFields(view, draft.fields, selected);
  byId("fields").replaceChildren(...draft.fields.map(({ name }) => new Option(name)));
  Object.assign(byId("fields"), { selectedIndex: selected, hidden: !draft.fields.length });
  byId("no-fields").hidden = draft.fields.length > 0;
}

function redraw() {
  drawBoxes();
  fillFieldForm(draft.fields[selected]);
  const removing = (index) => () => change(() => draft.sums.splice(index, 1));
  byId("sums").replaceChildren(...draft.sums.map((sum, index) => sumInputs(sum, removing(index))));
}

/** Make the draft as it stands a step that can be undone. */
function remember() {
  const text = JSON.stringify(draft);
  if (text === history.at(-1)) return;
  history.push(text);
  byId("template-outcome").textContent = "";
}

function change(edit) {
  edit();
  remember();
  redraw();
}

function undo() {
  remember();
  if (history.length > 1) history.pop();
  draft = JSON.parse(history.at(-1));
  selected = Math.min(selected, draft.fields.length - 1);
  redraw();
}

function addField(box) {
  let number = draft.fields.length + 1;
  while (draft.fields.some(({ name }) => name === `field${number}`)) number++;
  selected = draft.fields.push({ name: `field${number}`, box }) - 1;
}

function removeField() {
  change(() => {
    draft.fields.splice(selected, 1);
    selected = -1;
  });
}

function askForName() {
  fieldForm.elements.name.focus();
  fieldForm.elements.name.select();
}

function setZoom(factor) {
  const middle = [holder.scrollLeft + holder.clientWidth / 2, holder.scrollTop + holder.clientHeight / 2];
  const growth = Math.max(1, Math.min(zoom * factor, 12)) / zoom;
  holder.style.setProperty("--zoom", (zoom *= growth));
  holder.scrollTo(middle[0] * growth - holder.clientWidth / 2, middle[1] * growth - holder.clientHeight / 2);
  drawBoxes();
}

const uploadDraft = (parts) => upload({ draft: new Blob([JSON.stringify(draft)]), ...reference, ...parts });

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
  const [outcome, text] = [byId("template-outcome"), JSON.stringify(draft)];
  try {
    const { path, revision } = await json("template", "PUT", uploadDraft({ name, replacing }));
    saved = { name, revision, text };
    outcome.replaceChildren("Saved. Give this file to inkdigit read --template: ", element("code", {}, path));
  } catch (error) {
    if (error.status === 409 && confirm(`Another ${name}.toml exists. Replace it?`)) return save(name, error.revision);
    outcome.replaceChildren(element("span", { className: "badge failed" }, "not saved"), " ", sentence(error.message));
  }
}

holder.onpointerdown = (down) => {
  if (!down.target.closest("svg") || down.button) return;
  selected = +(down.target.closest("[data-index]")?.dataset.index ?? -1);
  const box = draft.fields[selected]?.box;
  const onBox = (newBox) => {
    if (selected < 0) addField(newBox);
    draft.fields[selected].box = newBox;
    drawBoxes();
  };
  followDrag(down, holder, view, page, box, onBox, (hasMoved) => {
    remember();
    redraw();
    hasMoved && !box ? askForName() : holder.focus();
  });
};

export function onKey(event) {
  const field = draft.fields[selected];
  if (event.target.matches("input, textarea")) {
    if (event.key !== "Enter" || !event.target.matches("#field-form input")) return;
    holder.focus();
  } else if (isUndo(event)) undo();
  else if (field && (event.key === "Delete" || event.key === "Backspace")) removeField();
  else if (field && event.key in ARROWS && event.target === holder) {
    const [x, y, width, height] = field.box;
    const [across, down] = ARROWS[event.key].map((step) => step * Math.ceil(view.scale));
    const resized = spanning([x, y], [x + width + across, y + height + down], page);
    change(() => (field.box = event.shiftKey ? resized : moved(field.box, across, down, page)));
  } else return;
  event.preventDefault();
}

export const enter = redraw;

fieldForm.oninput = ({ target }) => {
  applyInput(draft.fields[selected], target);
  drawBoxes();
};
fieldForm.onchange = byId("sums").onchange = remember;
byId("fields").onchange = ({ target }) => {
  selected = target.selectedIndex;
  redraw();
};
byId("add-field").onclick = () => {
  const last = draft.fields.at(-1)?.box;
  const first = [page.width / 3, page.height / 3, page.width / 5, page.width / 20].map(Math.round);
  change(() => addField(last ? moved(last, 0, last[3], page) : first));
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
  save(name, name === saved.name ? saved.revision : "");
};
byId("remove-field").onclick = removeField;
byId("zoom-in").onclick = () => setZoom(1.5);
byId("zoom-out").onclick = () => setZoom(1 / 1.5);
byId("choose-reference").onclick = fileChooser(takePicture);
byId("reference-pages").onchange = ({ target }) => takePicture(reference.reference, +target.value);
byId("turn").onclick = () => takePicture(reference.reference, reference.reference_page, reference.reference_turns + 1);
byId("test-template").onclick = fileChooser(test);
byId("close-trial").onclick = () => byId("trial").close();
byId("template-name").value = opened.name;
addEventListener("resize", drawBoxes);
addEventListener("beforeunload", (event) => JSON.stringify(draft) !== saved.text && event.preventDefault());

if (opened.fields.length) showReference(await picture("template/preview"));
