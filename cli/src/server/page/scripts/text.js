// The text panes, which translate while the user types.

import { enableHighlighting, renderTranslation } from "./alignment.js";
import { createAlternativesButton } from "./alternatives.js";
import { createCopyButton } from "./clipboard.js";
import { createSpinner, getElement } from "./dom.js";
import { findOtherLanguage, getLanguageName, initializePickers, selectLanguages } from "./languages.js";
import { createErrorNotes, createNote, createReversalNote, createWarningNotes } from "./notes.js";
import { canPreview, previewText, translateText } from "./text-request.js";

const [input, mirror, output] = ["original", "mirror", "translation"].map(getElement);
const [source, target] = ["source", "target"].map(getElement);
let debounceTimer;
let abortController;
/** The translation of the present text and languages, or null while there is none. */
let currentResult = null;
/** The `text` and language `codes` before the last swap, until the user changes either. */
let stateBeforeSwap = null;

function scheduleTranslation(delayMilliseconds = 0) {
  clearTimeout(debounceTimer);
  abortController?.abort();
  abortController = new AbortController();
  currentResult = stateBeforeSwap = null;
  mirror.textContent = input.value;
  const hasText = Boolean(input.value.trim());
  if (hasText) debounceTimer = setTimeout(updateTranslation, delayMilliseconds, abortController.signal);
  else output.replaceChildren();
  renderFooter(hasText ? [createSpinner()] : [], [], hasText);
}

async function updateTranslation(signal) {
  try {
    const result = await translateText(input.value, source.value, target.value, signal);
    if (!signal.aborted) showResult(result);
  } catch (error) {
    if (signal.aborted) return;
    output.replaceChildren();
    renderFooter(createErrorNotes(error, () => scheduleTranslation()));
  }
}

function showResult(result) {
  const [text, { from, to }] = [input.value, result];
  currentResult = result;
  renderTranslation(mirror, output, text, result);
  output.lang = to;
  const notes = createWarningNotes(result);
  if (to !== target.value) {
    notes.unshift(createReversalNote(from, to));
  } else if (from && source.value === "auto") {
    notes.unshift(createNote(`from ${getLanguageName(from)}`));
  }
  const actions = [createCopyButton(output)];
  if (canPreview(text)) {
    const requestPreview = (fields) => previewText({ text, from, to, ...fields }, abortController.signal);
    actions.push(createAlternativesButton(getElement("text-alternatives"), result, requestPreview, showResult));
  }
  renderFooter(notes, actions);
}

function renderFooter(notes, actions = [], isBusy = false) {
  getElement("text-notes").replaceChildren(...notes);
  getElement("text-actions").replaceChildren(...actions);
  getElement("text-alternatives").replaceChildren();
  getElement("result").ariaBusy = String(isBusy);
}

/** Only a finished translation replaces the text, and a second swap restores the text exactly. */
function swapLanguages() {
  const state = { text: input.value, codes: [source.value, target.value] };
  const from = currentResult?.from ?? source.value;
  const to = currentResult?.to ?? target.value;
  const { text, codes } = stateBeforeSwap ?? {
    text: currentResult?.text ?? input.value,
    codes: [to, [to, "auto"].includes(from) ? findOtherLanguage(to) : from],
  };
  input.value = text;
  selectLanguages([source, target], codes);
  stateBeforeSwap = state;
}

export function initializeText({ frontendTimeout }) {
  initializePickers([source, target], ["auto", findOtherLanguage("en")]);
  [source, target].forEach((picker) => picker.addEventListener("change", () => scheduleTranslation()));
  input.oninput = () => scheduleTranslation(frontendTimeout);
  getElement("swap").onclick = swapLanguages;
  enableHighlighting(getElement("panes"));
  scheduleTranslation();
}
