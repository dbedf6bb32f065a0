// A notification below the page's content.

import { createButton, createElement, createIconButton, getElement } from "./dom.js";

const hideToast = () => getElement("toast").replaceChildren();

/** Shows `message` until it is dismissed or replaced. `action` is an optional `{label, run}`. */
export function showToast(message, action) {
  const runAction = () => {
    hideToast();
    action.run();
  };
  getElement("toast").replaceChildren(
    createElement("span", {}, message),
    action ? createButton(action.label, runAction, "quiet") : "",
    createIconButton("close", "Dismiss", hideToast),
  );
}
