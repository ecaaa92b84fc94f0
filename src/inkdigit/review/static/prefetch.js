// Fetches crops and pages ahead of the user, most needed first.

import { picture } from "./api.js";

const KEPT = 200;
// Decoding photos must leave a core to the browser, and a connection to corrections.
const AT_ONCE = navigator.hardwareConcurrency > 3 ? 3 : 1;

export class Prefetcher {
  #arrived = new Map(); // path -> a picture, or {error}; least lately wanted first
  #fetching = new Set();
  #wanted = [];
  #onArrival;

  constructor(onArrival) {
    this.#onArrival = onArrival;
  }

  get(path) {
    return this.#arrived.get(path);
  }

  /** Replace the list of what to fetch, so that rows which were passed over cost nothing. */
  want(paths) {
    this.#wanted = paths;
    for (const path of paths) {
      const kept = this.#arrived.get(path);
      if (this.#arrived.delete(path)) this.#arrived.set(path, kept);
    }
    this.#fetchMore();
  }

  #fetchMore() {
    for (const path of this.#wanted) {
      if (this.#fetching.size === AT_ONCE) return;
      if (!this.#arrived.has(path) && !this.#fetching.has(path)) this.#fetch(path);
    }
  }

  async #fetch(path) {
    this.#fetching.add(path);
    this.#arrived.set(path, await picture(path).catch((error) => ({ error })));
    this.#fetching.delete(path);
    for (const [oldest, { url }] of this.#arrived) {
      if (this.#arrived.size <= Math.max(KEPT, 2 * this.#wanted.length)) break;
      URL.revokeObjectURL(url);
      this.#arrived.delete(oldest);
    }
    this.#onArrival(this.#arrived.get(path));
    this.#fetchMore();
  }
}
