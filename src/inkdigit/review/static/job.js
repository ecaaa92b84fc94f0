// The rows under review, kept in step with the server. A row counts as checked only once the server has it on disk.

import { json, rowOf } from "./api.js";
import { notify } from "./dom.js";
import { nameOf } from "./rows.js";

const URGENCY = { unsure: 0, failed: 1, ok: 2, blank: 2, word: 3 };

// Ways to know a row again in results that were written anew, the strictest first. They only keep the user's place and
// unsaved typing: a saved correction is matched by the server.
const KEYS = [
  (row) => `${row.file}\n${row.page}\n${row.field}\n${row.box}\n${row.text}`,
  (row) => `${row.file}\n${row.field}\n${row.box}\n${row.text}`,
  (row) => `${row.file}\n${row.page}\n${row.field}\n${row.box}`,
  (row) => row.field && `${row.file}\n${row.page}\n${row.field}`,
];

class Job {
  rows = [];
  unanswered = 0;
  onChange = () => {};
  #requests = Promise.resolve();
  #opening = null;
  #revision = 0;
  #warning = "";

  /** Take in what has changed elsewhere. */
  sync = () => (this.#opening === null ? this.#inTurn(() => this.#load()) : this.#change("changes", "GET"));

  /** Return the rows in the order to check them: the doubted as in the pile, and then the least confident. */
  byUrgency() {
    const rank = (row) => URGENCY[row.status];
    return this.rows.toSorted(
      (one, other) =>
        rank(one) - rank(other) || (rank(one) < 2 ? one.sheetId - other.sheetId : one.confidence - other.confidence),
    );
  }

  // A picture's key outlives an opening, so that nothing flickers while more results come in.
  crop = (row) => row.box && { key: KEYS[0](row), path: `${row.path}/crop` };
  page = (row, size = "preview") => ({
    key: `${size}\n${KEYS[0](row.sheet[0])}`,
    path: `${row.sheet[0].path}/${size}`,
  });

  async correct(row, text, overrule = false) {
    const was = row.saving === undefined ? { was: row.correction } : {};
    row.saving = text;
    delete row.typed;
    try {
      await this.#change(row.path, "PUT", { text, overrule, ...was });
    } catch (error) {
      row.typed ??= text;
      throw error;
    } finally {
      if (row.saving === text) delete row.saving;
    }
  }

  // Each of these returns the row to look at next, if there is one.
  mend = (row, action, body = {}) => this.#change(`${row.path}/${action}`, "POST", body);
  travel(direction) {
    this.sync().catch(() => {}); // The step is sent to the latest opening, and reports any failure itself.
    return this.#change(direction, "POST");
  }

  confirm(rows) {
    return this.#change(rows[0].path.replace(/rows\/\d+$/, "confirm"), "POST", {
      positions: rows.map(({ position }) => position),
    });
  }

  easyRows = () =>
    this.#inTurn(async () =>
      this.rows.length ? (await json(`job/${this.#opening}/easy`)).map((position) => this.rows[position]) : [],
    );

  /** A row's path names the opening that the user saw when they acted. Other paths go to the latest. */
  #change(path, method, body) {
    return this.#inTurn(async () => {
      const start = `job/${this.#opening}/`;
      const whole = path.startsWith("job/") ? path : start + path;
      const reply = await json(`${whole}?since=${this.#revision}`, method, body);
      if (reply.warning && reply.warning !== this.#warning) notify((this.#warning = reply.warning));
      if (whole.startsWith(start)) this.#takeChanges(reply);
      const row = whole.startsWith(start) ? this.rows[reply.position] : undefined;
      if (reply.is_outdated) await this.#load(method === "GET");
      return row;
    });
  }

  #takeChanges({ rows, revision, elsewhere }) {
    const changed = Object.entries(rows).map(([position, values]) => {
      const [row, fresh] = [this.rows[position], rowOf(values)];
      if (row && elsewhere.includes(+position) && row.correction !== fresh.correction) tell(fresh);
      if (row) return Object.assign(row, fresh);
      return this.#place(fresh, +position);
    });
    this.#revision = revision ?? this.#revision;
    if (changed.length) this.onChange(changed);
  }

  async #load(isNews = false) {
    const { name, path, opening, revision, unapplied, rows } = await json("job");
    const isSameJob = path === this.path;
    const [earlier, fresh] = [isSameJob ? this.rows : [], rows.map(rowOf)];
    const known = recognise(fresh, earlier);
    [this.#opening, this.#revision, this.rows] = [opening, revision, []];
    fresh.forEach((values, position) => {
      const row = known.get(values);
      if (isNews && row && values.correction !== null && row.correction !== values.correction) tell(values);
      this.#place(row ? Object.assign(row, values) : values, position);
    });
    Object.assign(this, { name, path, unapplied });
    this.onChange(null);
  }

  #place(row, position) {
    this.rows[position] = row;
    row.sheet = position === row.sheetId ? [] : this.rows[row.sheetId].sheet;
    row.sheet.push(row);
    return Object.assign(row, { position, path: `job/${this.#opening}/rows/${position}` });
  }

  /** One request at a time, so that corrections and undoing reach the disk in the order of the keys. */
  #inTurn(work) {
    this.unanswered++;
    const answer = this.#requests.then(work).finally(() => this.unanswered--);
    this.#requests = answer.catch(() => {});
    return answer;
  }
}

function tell(row) {
  notify(`Changed in another tab: ${nameOf(row)} on ${row.file} is now ${(row.correction ?? row.text) || "empty"}.`);
}

/** Return the earlier row that each fresh one stands for, where just one has its key. */
function recognise(fresh, earlier) {
  const known = new Map();
  for (const keyOf of KEYS) {
    if (!earlier.length) break;
    const [before, now] = [Map.groupBy(earlier, keyOf), Map.groupBy(fresh, keyOf)];
    for (const [key, rows] of now) {
      if (key && rows.length === before.get(key)?.length && (rows.length === 1 || keyOf === KEYS[0])) {
        rows.forEach((row, index) => known.set(row, before.get(key)[index]));
      }
    }
    const taken = new Set(known.values());
    [fresh, earlier] = [fresh.filter((row) => !known.has(row)), earlier.filter((row) => !taken.has(row))];
  }
  return known;
}

export const job = new Job();
