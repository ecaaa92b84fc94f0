// The export dialog: what the table will hold, its download, and tuning on the corrections.

import { json, request } from "./api.js";
import { byId, counted, element, percent, plural, sentence } from "./dom.js";
import { job } from "./job.js";
import { moveTo, cursor } from "./queue.js";
import { fileOf, nameOf, setTyped } from "./rows.js";
import { isBusy, onStatus, setStatus, status } from "./status.js";

const MOST_LISTED = 200;
const dialog = byId("export");
const report = (...parts) => byId("export-outcome").replaceChildren(...parts);
const unsaved = () => job.rows.filter((row) => row.typed !== undefined);
let isArrangementChosen = false;

export async function openExport() {
  await describe();
  report();
  drawTuning();
  dialog.showModal();
  (unsaved().length ? byId("save-typed") : dialog.querySelector("[data-suffix]")).focus();
}

/** The server is asked each time, since the results may have been read again or corrected elsewhere. */
async function describe() {
  await job.sync();
  const { open, illegible, rows, findings, unapplied, corrections_file } = await json("job/summary");
  byId("export-state").textContent = [
    isBusy(status.pile) && "Reading has not finished, so the table lacks some of the scans.",
    status.pile?.error && "Reading stopped early, so the table may lack some of the scans.",
    open ? `Still to check: ${counted(open)}. These keep their status in the table.` : "Nothing is left to check.",
    illegible && `Marked as illegible: ${counted(illegible)}.`,
  ]
    .filter(Boolean)
    .join(" ");
  if (!isArrangementChosen) byId("export-rows").value = rows;
  list("findings", findings);
  list("unapplied", unapplied);
  list(
    "unsaved",
    unsaved().map((row) => `${fileOf(row)}, ${nameOf(row)}: ${row.typed || "empty"}`),
  );
  byId("corrections-file").textContent = corrections_file;
  for (const button of dialog.querySelectorAll("[data-suffix], #export-labelled"))
    button.disabled = unsaved().length > 0;
}

function list(id, lines) {
  const shown = lines.slice(0, MOST_LISTED);
  if (lines.length > shown.length) shown.push(`and ${counted(lines.length - shown.length)} more`);
  byId(id).hidden = !lines.length;
  byId(id)
    .querySelector("ul")
    .replaceChildren(...shown.map((line) => element("li", {}, line)));
}

async function settleTyping(isSaving) {
  for (const row of unsaved()) isSaving ? await job.correct(row, row.typed.trim()) : setTyped(row, undefined);
  moveTo(cursor);
  await describe();
  report();
  dialog.querySelector("[data-suffix]").focus();
}

async function downloadTable(suffix) {
  const table = await (await request(`job/table.${suffix}?rows=${byId("export-rows").value}`)).blob();
  const download = `${job.name.replace(/\.(csv|tsv|json|pdf)$/i, "")}-checked.${suffix}`;
  await describe();
  element("a", { href: URL.createObjectURL(table), download }).click();
  report(`Downloaded ${download}.`);
}

async function makeLabelledFolder() {
  const { folder, crops, left_out } = await json("job/labelled", "POST");
  const rest = left_out ? ` Left out for want of a picture, a box or a number: ${counted(left_out)}.` : "";
  report(`Labelled crops: ${counted(crops)}.${rest} Give this folder to inkdigit tune: `, element("code", {}, folder));
}

function drawTuning() {
  const { is_running, crops, outcome, error } = status.tuning ?? {};
  byId("tune").hidden = !!is_running;
  byId("stop-tuning").hidden = !is_running;
  byId("use-tuned").hidden = !outcome || !status.pile || status.pile.model === outcome.model;
  const state = byId("tuning-state");
  if (!outcome) {
    const running = `Tuning on ${plural(crops ?? 0, "crop")}. It takes some minutes, and you can go on checking.`;
    state.textContent = is_running ? running : error ? `Not tuned: ${error}.` : "";
  } else if (!state.textContent.endsWith(outcome.model)) {
    const [before, after] = [outcome.accuracy_before, outcome.accuracy_after].map(percent);
    const measure = `Of ${plural(outcome.held_back, "crop")} held back, ${before} were read exactly before, and ${after} now.`;
    state.replaceChildren(`${measure} The model is `, element("code", {}, outcome.model));
  }
}

function onClick(button, work) {
  button.onclick = () => {
    if (dialog.ariaBusy) return;
    dialog.ariaBusy = "true";
    report("Working…");
    work()
      .catch((error) => report(sentence(error.message)))
      .finally(() => (dialog.ariaBusy = null));
  };
}

const onStatusRequest = (button, ...parameters) =>
  onClick(button, async () => {
    await setStatus(await json(...parameters));
    report();
  });

for (const button of dialog.querySelectorAll("[data-suffix]"))
  onClick(button, () => downloadTable(button.dataset.suffix));
onClick(byId("save-typed"), () => settleTyping(true));
onClick(byId("discard-typed"), () => settleTyping(false));
onClick(byId("export-labelled"), makeLabelledFolder);
onStatusRequest(byId("tune"), "tuning", "POST");
onStatusRequest(byId("stop-tuning"), "tuning", "DELETE");
onStatusRequest(byId("use-tuned"), "pile/read", "POST", { tuned: true });
byId("export-rows").onchange = () => (isArrangementChosen = true);
byId("close-export").onclick = () => dialog.close();
onStatus(drawTuning);
