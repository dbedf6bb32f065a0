// The labels below a translation: warnings, errors and information.

import { createButton, createElement } from "./dom.js";
import { getLanguageName } from "./languages.js";

const WARNING_LABELS = {
  repetition: "the text repeats",
  omission: "something may be missing",
  addition: "something may be added",
  truncated: "the end is cut off",
  changed_number: "check the numbers",
  changed_negation: "a negation may be missing or added",
  misplaced_term: "a term may be misplaced",
  wrong_language: "may be in the wrong language",
  low_confidence: "low confidence",
  wrong_register: "the tone may be wrong",
};

export function createNote(text, kind = "") {
  return createElement("span", { className: `note ${kind}` }, text);
}

export function createReversalNote(from, to) {
  return createNote(`already ${getLanguageName(from)}, so translated into ${getLanguageName(to)}`);
}

export const describeWarning = (name) => WARNING_LABELS[name] ?? name;

export function createWarningNotes({ warnings = [], confidence }) {
  return warnings.map((name) => {
    const score = name === "low_confidence" && confidence ? ` (${Math.round(100 * confidence)}%)` : "";
    return createNote(`⚠ ${describeWarning(name)}${score}`, "warning");
  });
}

/** Returns the message of a `RequestError`, with a button for `retry` if that may succeed. */
export function createErrorNotes(error, retry) {
  const note = Object.assign(createNote(error.message, "error"), { role: "alert" });
  return error.isTransient ? [note, createButton("Retry", retry, "quiet")] : [note];
}
