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

const EMPTY = { failed: "unread", word: "word" };

export const badge = (state) => element("span", { className: `badge ${state}` }, state.replace("unsaved", "not saved"));
export const emptyText = (status) => EMPTY[status] ?? "empty";
export const valueOf = (text, status) =>
  element("span", { className: text ? "value" : "value none" }, text || emptyText(status));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Return "undo" or "redo" if the key is one of theirs. */
export function historyKey({ ctrlKey, metaKey, shiftKey, key }) {
  if (!ctrlKey && !metaKey) return null;
  return { z: shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()];
}

/** Group the thousands. The first call of `toLocaleString` would hold up the page's opening. */
export const counted = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
export const plural = (count, noun) => `${counted(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Round down, so that no chance is shown as higher than it is. */
export const percent = (chance) => `${Math.floor(chance * 1000 + 1e-6) / 10}%`;

/** Return a row's alternatives, which share no more than the chance that its own reading leaves over. */
export function alternativesOf({ confidence, alternatives }) {
  const total = alternatives.reduce((sum, [, chance]) => sum + chance, 0);
  const share = Math.min(1, (1 - confidence) / (total || 1));
  return alternatives.map(([text, chance]) => [text, chance * share]);
}

/** Show a banner until the next one, a change of view, or the next thing that works. `action` is {label, onclick}. */
export function notify(message, action = null) {
  byId("notice-text").textContent = message;
  Object.assign(byId("notice-action"), { textContent: action?.label, onclick: action?.onclick, hidden: !action });
  byId("notice").hidden = !message;
}

export const currentNotice = () => (byId("notice").hidden ? "" : byId("notice-text").textContent);

/** Return a function that opens a file chooser. `onFiles` gets a list. */
export function fileChooser(onFiles, properties = {}) {
  const input = element("input", { type: "file", ...properties });
  input.onchange = () => {
    if (input.files.length) onFiles([...input.files]);
    input.value = "";
  };
  return () => input.click();
}

/** Show the page-number input inside `label` if the file has several pages. */
export function showPageNumber(label, number, count) {
  label.hidden = count < 2;
  Object.assign(label.querySelector("input"), { value: number, max: count });
  label.querySelector("span").textContent = `of ${counted(count)}`;
}

/** Run `work` on a click, but not on the second click of a double one. */
export const onSingleClick = (button, work) => (button.onclick = ({ detail }) => detail > 1 || work());
