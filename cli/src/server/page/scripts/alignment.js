// Displays a text with its translation, and highlights the aligned words under the pointer.

import { createElement } from "./dom.js";

/** Fills both elements. `result` is a `/chat` response; its `alignment` and `warnings` are optional. */
export function renderTranslation(sourceElement, targetElement, sourceText, result) {
  const { text, alignment = [], warnings = [] } = result;
  renderWords(sourceElement, sourceText, alignment.map((pair) => pair.source));
  renderWords(targetElement, text, alignment.map((pair) => pair.target));
  targetElement.classList.toggle("low-confidence", warnings.includes("low_confidence"));
}

/** Wraps each range in a span whose `data-pairs` lists the indices of its alignment pairs. */
function renderWords(element, text, ranges) {
  const fragment = new DocumentFragment();
  let [offset, span] = [0, null];
  for (const [index, [start, end]] of [...ranges.entries()].sort((a, b) => a[1][0] - b[1][0])) {
    if (start < offset) {
      span.dataset.pairs += ` ${index}`;
      continue;
    }
    span = createElement("span", {}, text.slice(start, end));
    span.dataset.pairs = index;
    fragment.append(text.slice(offset, start), span);
    offset = end;
  }
  element.replaceChildren(fragment, text.slice(offset));
}

/** `container` has the elements of one `renderTranslation` call. */
export function enableHighlighting(container) {
  const highlightWord = (word) => {
    document.querySelectorAll(".aligned").forEach((span) => span.classList.remove("aligned"));
    for (const index of word?.dataset.pairs.split(" ") ?? []) {
      container.querySelectorAll(`[data-pairs~="${index}"]`).forEach((span) => span.classList.add("aligned"));
    }
  };
  // The word may be behind a textarea, so it is not always the event's target.
  container.onpointermove = container.onpointerdown = ({ clientX, clientY }) =>
    highlightWord(document.elementsFromPoint(clientX, clientY).find((element) => element.dataset.pairs));
  // A touch pointer leaves as soon as it is lifted.
  container.onpointerleave = ({ pointerType }) => pointerType === "touch" || highlightWord(null);
}
