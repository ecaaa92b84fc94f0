// Requests to the server. Addresses are relative, so each carries the key that this page was opened with.

const MAX_UPLOAD_BYTES = +document.body.dataset.maxUploadBytes;
export const STOPPED = "inkdigit review has stopped; start it again and open the address that it prints";

/** Return the response, or throw an Error with the server's message and `status`. */
export async function request(path, method = "GET", body = undefined) {
  const isJson = body !== undefined && !(body instanceof FormData || body instanceof Blob);
  const options = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(path, { method, ...options }).catch(async () => {
    // A file that has gone, or is a folder, fails in just the same way as a server that has stopped.
    const isRunning = body !== undefined && !isJson && (await fetch("status").catch(() => null));
    throw new Error(isRunning ? "the browser could not read the file" : STOPPED);
  });
  if (response.ok) return response;
  const { error, ...details } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), details, { status: response.status });
}

export const json = async (...parameters) => (await request(...parameters)).json();

/** Name the values that `shown` and `shown_entry` in replies.py send for a result. */
export function rowOf(values) {
  const [file, page, line, field, text, confidence, status, reason, box, turnDeg, ...rest] = values;
  const [table, row, column, chances, alternatives, writing, tilted, sheetId, ...decided] = rest;
  const [state = status, correction = null, objections = [], overruled = []] = decided;
  // prettier-ignore
  return {
    file, page, line, field, text, confidence, status, reason, box, turnDeg, table, row, column, chances, alternatives,
    writing, tilted, sheetId, state, correction, objections, overruled,
  };
}

/** Return a picture's local address and, for a page, its size in the pixels that boxes use. */
export async function picture(...parameters) {
  const response = await request(...parameters);
  const [width, height, pageCount] = ["Width", "Height", "Count"].map((name) => +response.headers.get(`Page-${name}`));
  return { url: URL.createObjectURL(await response.blob()), width, height, pageCount };
}

export function checkSize(bytes) {
  if (bytes < MAX_UPLOAD_BYTES) return;
  const limit = `${MAX_UPLOAD_BYTES / 1e6} MB`;
  throw new Error(`the file is past the upload limit of ${limit}; put it in a folder, and run inkdigit review on that`);
}

/** Return a form of files and plain values, leaving out those that are null. */
export function upload(parts) {
  const form = new FormData();
  const given = Object.entries(parts).filter(([, value]) => value !== null);
  checkSize(given.reduce((bytes, [, value]) => bytes + (value.size ?? 0), 0));
  for (const [name, value] of given) form.append(name, value);
  return form;
}
