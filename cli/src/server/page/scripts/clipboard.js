// The Copy button.

import { createIconButton } from "./dom.js";

const CONFIRMATION_MILLISECONDS = 1500;

/** Creates a button that copies the text of `element`. */
export function createCopyButton(element) {
  const button = createIconButton("copy", "Copy", async () => {
    try {
      await navigator.clipboard.writeText(element.textContent);
    } catch {
      // The Clipboard API is unavailable over plain HTTP, except on localhost.
      getSelection().selectAllChildren(element);
      if (!document.execCommand("copy")) return;
    }
    button.replaceChildren("✓");
    setTimeout(() => button.replaceChildren(icon), CONFIRMATION_MILLISECONDS);
  });
  const icon = button.firstChild;
  return button;
}
