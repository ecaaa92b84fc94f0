// Asks the server every second how reading and tuning stand, and tells those who listen.

import { STOPPED, json } from "./api.js";
import { byId, counted, currentNotice, notify, sentence } from "./dom.js";

const PAUSE_MS = 1000;
const listeners = [];
export let status = { pile: null, tuning: null };

export const onStatus = (listener) => listeners.push(listener);
export const isBusy = (pile) => pile?.stage === "learning" || pile?.stage === "reading";

export function describeProgress({ stage, done, total }) {
  if (stage === "learning") return "Looking for a form…";
  return total ? `Reading ${counted(done)} of ${counted(total)}` : "Listing the scans…";
}

/** Take in a status that a request has returned. */
export async function setStatus(latest) {
  status = latest;
  byId("activity").textContent = isBusy(status.pile)
    ? describeProgress(status.pile)
    : status.tuning?.is_running
      ? "Tuning…"
      : "";
  await Promise.all(listeners.map((listener) => listener(status)));
}

export async function refreshStatus() {
  await setStatus(await json("status"));
}

export function startWatching() {
  let failure = "";
  const watch = async () => {
    try {
      await refreshStatus();
      if (failure && currentNotice() === failure) notify("");
      failure = "";
    } catch (error) {
      const message = error.message === STOPPED ? STOPPED : sentence(error.message);
      if (message !== failure && !currentNotice()) notify((failure = message));
    }
    setTimeout(watch, PAUSE_MS);
  };
  setTimeout(watch, PAUSE_MS / 4);
}
