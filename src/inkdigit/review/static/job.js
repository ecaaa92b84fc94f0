// The rows under review, and the saving of corrections. A row counts as checked only once the server has it on disk.

import { json, rowOf } from "./api.js";

const URGENCY = { unsure: 0, failed: 1, ok: 2, blank: 2 };

export const isDoubted = (row) => URGENCY[row.status] < 2;
export const isChecked = (row) => row.correction !== null;
export const isOpen = (row) => isDoubted(row) && !isChecked(row);
export const textOf = (row) => row.saving ?? row.correction ?? row.text;
export const stateOf = (row) => (row.saving !== undefined ? "saving" : isChecked(row) ? "checked" : row.status);
export const fileOf = (row) => row.file + (row.page > 1 ? `, page ${row.page}` : "");

export function nameOf({ field, table, row, column, line }) {
  if (field) return field;
  if (row !== null) return `${table > 1 ? `Table ${table}, row` : "Row"} ${row}, column ${column}`;
  return line === null ? "Whole page" : `Line ${line}`;
}

export class Job {
  #requests = Promise.resolve();
  unanswered = 0;

  static load = async () => new Job(await json("job"));

  constructor({ name, edition, corrections_file, set_aside, rows }) {
    Object.assign(this, {
      name,
      edition,
      correctionsFile: corrections_file,
      setAside: set_aside,
      rows: rows.map(rowOf),
    });
    let sheet = [];
    this.rows.forEach((row, position) => {
      if (row.file !== sheet[0]?.file || row.page !== sheet[0].page) sheet = [];
      [row.position, row.sheet] = [position, sheet];
      sheet.push(row);
    });
    // Doubted rows keep the order of the pile, a sheet at a time. The rest follow, least confident first.
    this.byUrgency = this.rows.toSorted(
      (one, other) =>
        URGENCY[one.status] - URGENCY[other.status] || (isDoubted(one) ? 0 : one.confidence - other.confidence),
    );
  }

  path = (row) => `job/${this.edition}/rows/${row.position}`;
  cropPath = (row) => row.box && `${this.path(row)}/crop`;
  previewPath = (row) => `${this.path(row.sheet[0])}/preview`;

  async correct(row, text) {
    row.saving = text;
    try {
      Object.assign(row, rowOf((await this.#inTurn(this.path(row), "PUT", { text })).row));
    } finally {
      if (row.saving === text) delete row.saving;
    }
  }

  /** Take back the latest correction and return its row, if there is one. */
  async undo() {
    const { position, row } = await this.#inTurn(`job/${this.edition}/undo`, "POST");
    return row && Object.assign(this.rows[position], rowOf(row));
  }

  /** Wait until every correction so far has been answered. */
  settled = () => this.#requests;

  /** One request at a time, so that corrections and undoing reach the disk in the order of the keys. */
  #inTurn(...parameters) {
    this.unanswered++;
    const answer = this.#requests.then(() => json(...parameters)).finally(() => this.unanswered--);
    this.#requests = answer.catch(() => {});
    return answer;
  }
}
