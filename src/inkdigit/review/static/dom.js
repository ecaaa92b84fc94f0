// Small helpers for the document. Text only ever enters it as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function svgElement(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const badge = (status) => element("span", { className: `badge ${status}` }, status);
export const valueOf = (text, status) =>
  element("span", { className: text ? "value" : "value none" }, text || (status === "failed" ? "unread" : "empty"));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const isUndo = (event) => (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "z";

/** Group the thousands. The first call of `toLocaleString` would hold up the page's opening. */
export const counted = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/** Round down, so that no chance is shown as higher than it is. */
export const percent = (chance) => `${Math.floor(chance * 1000 + 1e-6) / 10}%`;

export function notify(message) {
  byId("notice-text").textContent = message;
  byId("notice").hidden = !message;
}

/** Return a button's worth of file chooser: calling the result opens it. */
export function fileChooser(onFile) {
  const input = element("input", { type: "file" });
  input.onchange = () => {
    if (input.files.length) onFile(input.files[0]);
    input.value = "";
  };
  return () => input.click();
}

/** Show the page-number input inside `label` if the file has several pages. */
export function showPageNumber(label, number, count) {
  label.hidden = count < 2;
  Object.assign(label.querySelector("input"), { value: number, max: count });
}
