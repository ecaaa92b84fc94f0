// Requests to the server. Addresses are relative, so each carries the key that this page was opened with.

const MAX_UPLOAD_BYTES = +document.body.dataset.maxUploadBytes;
const STOPPED = "inkdigit review has stopped; start it again and open the address that it prints";

/** Return the response, or throw an Error with the server's message and `status`. */
export async function request(path, method = "GET", body = undefined) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const options = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(path, { method, ...options }).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response;
  const { error, ...details } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), details, { status: response.status });
}

export const json = async (...parameters) => (await request(...parameters)).json();

/** Name the values that `shown` in replies.py sends for a result. */
export function rowOf(values) {
  const [file, page, line, field, text, confidence, status, reason, box, turnDeg, ...rest] = values;
  const [table, row, column, chances, alternatives, correction] = rest;
  return {
    file,
    page,
    line,
    field,
    text,
    confidence,
    status,
    reason,
    box,
    turnDeg,
    table,
    row,
    column,
    chances,
    alternatives,
    correction,
  };
}

/** Return a picture's local address and, for a page, its size in the pixels that boxes use. */
export async function picture(...parameters) {
  const response = await request(...parameters);
  const [width, height, pageCount] = ["Width", "Height", "Count"].map((name) => +response.headers.get(`Page-${name}`));
  return { url: URL.createObjectURL(await response.blob()), width, height, pageCount };
}

/** Return a form of files and plain values, leaving out those that are null. */
export function upload(parts) {
  const form = new FormData();
  let bytes = 0;
  for (const [name, value] of Object.entries(parts)) {
    if (value === null) continue;
    form.append(name, value);
    bytes += value.size ?? 0;
  }
  if (bytes >= MAX_UPLOAD_BYTES) {
    throw new Error(`the file is past the upload limit of ${MAX_UPLOAD_BYTES / 1e6} MB; use inkdigit read`);
  }
  return form;
}
