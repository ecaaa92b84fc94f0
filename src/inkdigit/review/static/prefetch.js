// Fetches crops and pages ahead of the user, most needed first. Each is named by {key, path}.

import { picture } from "./api.js";

const KEPT = 200;
const RETRY_MS = 3000;
// Decoding photos must leave a core to the browser, and a connection to corrections.
const AT_ONCE = navigator.hardwareConcurrency > 3 ? 3 : 1;

export class Prefetcher {
  #arrived = new Map(); // key -> a picture, or {error}; least lately wanted first
  #fetching = new Set();
  #wanted = [];
  #onArrival;

  constructor(onArrival) {
    this.#onArrival = onArrival;
  }

  get(named) {
    return this.#arrived.get(named?.key);
  }

  /** Replace the list of what to fetch, so that rows which were passed over cost nothing. */
  want(wanted) {
    this.#wanted = wanted.filter(Boolean);
    for (const { key } of this.#wanted) {
      const kept = this.#arrived.get(key);
      if (this.#arrived.delete(key) && !(kept.retryAt < Date.now())) this.#arrived.set(key, kept);
    }
    this.#fetchMore();
  }

  #fetchMore() {
    for (const named of this.#wanted) {
      if (this.#fetching.size === AT_ONCE) return;
      if (!this.#arrived.has(named.key) && !this.#fetching.has(named.key)) this.#fetch(named);
    }
  }

  async #fetch({ key, path }) {
    this.#fetching.add(key);
    // A picture that is missing stays so. One that failed because the results were changing may come next time.
    const failure = (error) => ({ error, retryAt: error.status === 422 ? Infinity : Date.now() + RETRY_MS });
    this.#arrived.set(key, await picture(path).catch(failure));
    this.#fetching.delete(key);
    for (const [oldest, { url }] of this.#arrived) {
      if (this.#arrived.size <= Math.max(KEPT, 2 * this.#wanted.length)) break;
      URL.revokeObjectURL(url);
      this.#arrived.delete(oldest);
    }
    this.#onArrival();
    this.#fetchMore();
  }
}
