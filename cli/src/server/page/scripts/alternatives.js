// The list of alternative translations.

import { createButton, createIconButton, createSpinner } from "./dom.js";
import { createErrorNotes, createNote } from "./notes.js";

const MAX_ALTERNATIVES = 3;

/**
 * Creates a button that toggles the alternatives to `current` in the element `list`.
 * `requestPreview(fields)` translates again with additional `/chat` fields, and `onSelect` receives
 * the result that replaces `current`.
 */
export function createAlternativesButton(list, current, requestPreview, onSelect) {
  const showAlternatives = async () => {
    const spinner = createSpinner();
    list.replaceChildren(spinner);
    const items = await requestPreview({ alternatives: MAX_ALTERNATIVES }).then(createItems, (error) =>
      createErrorNotes(error, showAlternatives),
    );
    if (!spinner.isConnected) return;
    list.replaceChildren(...items);
    list.scrollIntoView({ block: "nearest" });
  };
  const createItems = ({ text, alternatives = [], warnings }) => {
    const texts = [text, ...alternatives].filter((candidate) => candidate !== current.text);
    const { from, to, context } = current;
    const createItem = (text) => createButton(text, () => onSelect({ text, from, to, context, warnings }));
    return texts.length ? texts.map(createItem) : [createNote("no other good translation")];
  };
  return createIconButton("alternatives", "Other translations", () =>
    list.hasChildNodes() ? list.replaceChildren() : showAlternatives(),
  );
}
