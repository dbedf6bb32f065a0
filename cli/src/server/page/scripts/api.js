// Requests to the server, with errors that can be shown to the user.

import { getElement } from "./dom.js";

const UNREACHABLE_MESSAGE = "The server cannot be reached. Check that “sidetalk serve” is running.";
const BUSY_MESSAGE = "The server is busy. Try again in a moment.";
const STATUS_MESSAGES = {
  403: "The server needs its API key. Enter it at the top of the page.",
  404: "The server no longer has the result.",
  408: "The upload took too long.",
  413: "This is too long to translate at once. Split it into smaller parts.",
  429: BUSY_MESSAGE,
  500: "The translation failed on the server.",
  503: BUSY_MESSAGE,
};

export class RequestError extends Error {
  /** `status` is the HTTP status, or 0 without a valid response. */
  constructor(status, detail) {
    const sentence = detail && `${detail[0].toUpperCase()}${detail.slice(1)}.`;
    super(STATUS_MESSAGES[status] ?? sentence ?? UNREACHABLE_MESSAGE);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get isTransient() {
    return ![200, 400, 413].includes(this.status);
  }
}

/** Returns a random name for a conversation. */
export const generateId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const getJson = (path) => sendRequest(path, {}, (response) => response.json());
export const getBlob = (path, signal) => sendRequest(path, { signal }, (response) => response.blob());

/** Posts a FormData or an object, passes each progress line to `onProgress`, and returns the result. */
export function postRequest(path, fields, { onProgress, signal } = {}) {
  const api_key = getElement("key").value;
  let body = fields;
  if (fields instanceof FormData) body.set("api_key", api_key);
  else body = JSON.stringify({ ...fields, api_key });
  return sendRequest(path, { method: "POST", body, signal }, async (response) => {
    for await (const line of readJsonLines(response)) {
      if (line.error) throw new RequestError(response.status, line.error);
      if (!("settled" in line || "done" in line)) return line;
      onProgress?.(line);
    }
    throw new RequestError(0);
  });
}

async function sendRequest(path, options, readBody) {
  try {
    const response = await fetch(path, options);
    if (response.ok) return await readBody(response);
    const body = await response.json().catch(() => ({}));
    throw new RequestError(response.status, body.error);
  } catch (error) {
    throw error instanceof RequestError ? error : new RequestError(0);
  }
}

async function* readJsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
