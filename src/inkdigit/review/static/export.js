// The export dialog.

import { json, request } from "./api.js";
import { byId, counted, element, sentence } from "./dom.js";
import { isOpen } from "./job.js";

const dialog = byId("export");
const report = (...parts) => byId("export-outcome").replaceChildren(...parts);
let stem = "";

export async function openExport(job) {
  await job.settled();
  const open = job.rows.filter(isOpen).length;
  stem = job.name.replace(/\.[^.]*$/, "");
  byId("export-state").textContent = open
    ? `Still to check: ${counted(open)}. These keep their status in the table.`
    : "Every unsure result has been checked.";
  report();
  dialog.showModal();
}

async function downloadTable(suffix) {
  const table = await (await request(`job/table.${suffix}?rows=${byId("export-rows").value}`)).blob();
  const download = `${stem}-checked.${suffix}`;
  element("a", { href: URL.createObjectURL(table), download }).click();
  report(`Downloaded ${download}.`);
}

async function makeLabelledFolder() {
  const { folder, crops, left_out } = await json("job/labelled", "POST");
  const rest = left_out ? ` Left out for want of a picture, a box or a number: ${counted(left_out)}.` : "";
  report(`Labelled crops: ${counted(crops)}.${rest} Give this folder to inkdigit tune: `, element("code", {}, folder));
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

for (const button of dialog.querySelectorAll("[data-suffix]"))
  onClick(button, () => downloadTable(button.dataset.suffix));
onClick(byId("export-labelled"), makeLabelledFolder);
byId("close-export").onclick = () => dialog.close();
