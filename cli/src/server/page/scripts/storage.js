// JSON values in the browser's local storage, which may be full or disabled.

import { showToast } from "./toast.js";

const KEY_PREFIX = "sidetalk.";
let hasReportedFailure = false;

export function loadValue(key) {
  try {
    return JSON.parse(localStorage.getItem(KEY_PREFIX + key));
  } catch {
    return null;
  }
}

export function saveValue(key, value) {
  try {
    localStorage.setItem(KEY_PREFIX + key, JSON.stringify(value));
  } catch {
    if (!hasReportedFailure) showToast("The browser's storage is full or disabled, so a reload will lose new messages.");
    hasReportedFailure = true;
  }
}

/** Calls `listener` when another browser tab changes `key`. */
export function watchValue(key, listener) {
  addEventListener("storage", (event) => [null, KEY_PREFIX + key].includes(event.key) && listener());
}

/** Restores the value of `select`, and saves it after each change. */
export function persistSelection(select, defaultValue) {
  select.value = loadValue(select.id);
  if (!select.value) select.value = defaultValue;
  select.addEventListener("change", () => saveValue(select.id, select.value));
}
