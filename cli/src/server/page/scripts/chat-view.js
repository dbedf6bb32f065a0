// Renders the chat's turns.

import { enableHighlighting, renderTranslation } from "./alignment.js";
import { createAlternativesButton } from "./alternatives.js";
import { SPEAKERS, findTurn, listTurns } from "./chat-history.js";
import { createCopyButton } from "./clipboard.js";
import { createButton, createElement, createIconButton, createSpinner, getElement } from "./dom.js";
import { getLanguageName } from "./languages.js";
import { createErrorNotes, createNote, createReversalNote, createWarningNotes } from "./notes.js";

const log = getElement("log");
/** The distance from the end of the log within which it keeps following new content. */
const FOLLOW_DISTANCE_PIXELS = 80;
/** Each turn's element by id, with a key of the data that it shows. */
let renderedTurns = new Map();
let isAtEnd = true;

log.onscroll = () => (isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < FOLLOW_DISTANCE_PIXELS);
new ResizeObserver(followEnd).observe(log);

const findElement = (id) => renderedTurns.get(Number(id))?.element;

/**
 * Updates the elements of the turns that have changed. `requests` maps a turn's id to `{}` while it
 * is translated, and to `{error}` after a failure. `handlers` has the functions behind the buttons.
 */
export function renderLog(requests, handlers) {
  const previousTurns = renderedTurns;
  renderedTurns = new Map();
  for (const turn of listTurns()) {
    const request = requests.get(turn.id);
    const contextTexts = turn.result?.context.map((id) => findTurn(id)?.text);
    const key = JSON.stringify([turn, turn.result ? contextTexts : request]);
    const previous = previousTurns.get(turn.id);
    renderedTurns.set(turn.id, previous?.key === key ? previous : { key, element: createTurn(turn, request, handlers) });
  }
  previousTurns.forEach(({ element }, id) => findElement(id) === element || element.remove());
  [...renderedTurns.values()].forEach(({ element }, index) => {
    if (!element.isConnected) log.insertBefore(element, log.children[index] ?? null);
  });
  followEnd();
}

export function renderProgress(id, { settled, tentative }) {
  const parts = [settled, createElement("span", { className: "tentative" }, tentative), createSpinner()];
  findElement(id)?.querySelector(".translation").replaceChildren(...parts);
  followEnd();
}

/** Outlines the turn `id`, or none. */
export function markEditedTurn(id) {
  renderedTurns.forEach(({ element }, turnId) => element.classList.toggle("editing", turnId === id));
}

export function scrollToEnd() {
  isAtEnd = true;
  log.scrollTop = log.scrollHeight;
}

function followEnd() {
  if (isAtEnd) scrollToEnd();
}

function createTurn(turn, request, handlers) {
  const element = getElement("turn").content.firstElementChild.cloneNode(true);
  const [original, translation, notes, actions, alternatives] = ["original", "translation", "notes", "actions", "alternatives"].map(
    (name) => element.querySelector(`.${name}`),
  );
  const { result } = turn;
  const retry = () => handlers.translate(turn);
  element.className = SPEAKERS[turn.speaker].side;
  element.ariaBusy = String(Boolean(!result && request && !request.error));
  [original.lang, translation.lang] = [turn.from, turn.to];
  renderTranslation(original, translation, turn.text, result ?? { text: "" });
  if (result) {
    enableHighlighting(element);
    notes.append(...createResultNotes(turn));
    const [preview, select] = [handlers.preview, handlers.select].map((handler) => (value) => handler(turn, value));
    actions.append(createCopyButton(translation), createAlternativesButton(alternatives, result, preview, select));
  } else if (!request) {
    notes.append(createNote("Not translated yet.", "error"), createButton("Retry", retry, "quiet"));
  } else if (request.error) {
    notes.append(...createErrorNotes(request.error, retry));
  } else {
    translation.append(createSpinner());
  }
  actions.append(
    createIconButton("edit", "Edit", () => handlers.edit(turn)),
    createIconButton("delete", "Delete", () => handlers.remove(turn)),
  );
  return element;
}

function createResultNotes({ result, speaker, from, to, correction }) {
  return [
    correction === "direction" && createReversalNote(from, to),
    correction === "speaker" && createNote(`${getLanguageName(from)}, so sent as ${SPEAKERS[speaker].name}`),
    result.register && createNote(result.register, "register"),
    ...result.context.map(findTurn).map((turn) => turn && createContextNote(turn)),
    ...createWarningNotes(result),
  ].filter(Boolean);
}

function createContextNote({ id, text }) {
  return Object.assign(createNote(`context: ${text}`, "context"), {
    onpointerenter: () => findElement(id)?.classList.add("cited"),
    onpointerleave: () => findElement(id)?.classList.remove("cited"),
  });
}
