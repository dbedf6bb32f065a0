// The chat's turns, which are saved in the browser and shared between its tabs.
//
// A turn is `{id, speaker, text, from, to, formality, result, correction}`. `id` is a timestamp
// that orders the turns, `speaker` indexes SPEAKERS, and `result` is absent until it is translated.
// `correction` is "speaker" or "direction" if the text was in the reader's language.

import { generateId } from "./api.js";
import { loadValue, saveValue, watchValue } from "./storage.js";

const STORAGE_KEY = "chat";
export const SPEAKERS = [
  { name: "Ana", side: "first" },
  { name: "Ben", side: "second" },
];

/** Dispatches "change" after every change, preceded by "reload" if another tab made it. */
export const historyEvents = new EventTarget();

function loadChat() {
  const stored = loadValue(STORAGE_KEY);
  return Array.isArray(stored?.turns) ? stored : { conversation: generateId(), turns: [] };
}

let chat = loadChat();

watchValue(STORAGE_KEY, () => {
  chat = loadChat();
  ["reload", "change"].forEach((type) => historyEvents.dispatchEvent(new Event(type)));
});

export const getConversationId = () => chat.conversation;
export const listTurns = () => chat.turns;
export const findTurn = (id) => chat.turns.find((turn) => turn.id === Number(id));
export const generateTurnId = () => Math.max(Date.now(), (chat.turns.at(-1)?.id ?? 0) + 1);

/** Adds `turns`, replacing those with the same ids. */
export const saveTurns = (turns) => setTurns([...excludeTurns(turns), ...turns]);
export const removeTurns = (turns) => setTurns(excludeTurns(turns));

function excludeTurns(turns) {
  const ids = new Set(turns.map(({ id }) => id));
  return chat.turns.filter(({ id }) => !ids.has(id));
}

function setTurns(turns) {
  chat.turns = turns.sort((left, right) => left.id - right.id);
  saveValue(STORAGE_KEY, chat);
  historyEvents.dispatchEvent(new Event("change"));
}
