// Keeps the server's conversation equal to the saved chat, and translates turns in it.

import { postRequest } from "./api.js";
import { SPEAKERS, findTurn, getConversationId, historyEvents, listTurns, saveTurns } from "./chat-history.js";

/** The server keeps fewer turns, but takes registers and terms from older ones. */
const MAX_RESTORED_TURNS = 40;
const CONFLICT_STATUS = 409;

let isSynchronized = false;
let lastTask = Promise.resolve();

historyEvents.addEventListener("reload", () => (isSynchronized = false));

/** Runs tasks in order, so that each message has the previous ones as context. */
function enqueueTask(task) {
  const result = lastTask.then(task);
  // After a failure the server's state is unknown, so the next translation rebuilds it.
  lastTask = result.catch(() => (isSynchronized = false));
  return result;
}

function postLine(fields, options) {
  return postRequest("chat", { conversation: getConversationId(), ...fields }, options);
}

function buildLine({ id, speaker, text, from, to, formality }) {
  return { id, seq: id, speaker: SPEAKERS[speaker].name, text, from, to, formality };
}

async function restoreTurn(turn) {
  const { text: translation, warnings } = turn.result;
  try {
    await postLine({ ...buildLine(turn), translation, warnings });
  } catch (error) {
    // A turn that is too long, or in a language that the model lacks, only provides no context.
    if (error.isTransient) throw error;
  }
}

async function rebuildConversation() {
  for (const { name } of SPEAKERS) await postLine({ forget: name });
  for (const turn of listTurns().filter(({ result }) => result).slice(-MAX_RESTORED_TURNS)) await restoreTurn(turn);
  isSynchronized = true;
}

/** Posts `line`, after restoring the turns if the server has lost them in a restart or an eviction. */
async function postWithHistory(line, options) {
  if (isSynchronized) {
    try {
      return await postLine({ ...line, require_history: listTurns().some(({ result }) => result) }, options);
    } catch (error) {
      if (error.status !== CONFLICT_STATUS) throw error;
    }
  }
  await rebuildConversation();
  return postLine(line, options);
}

/**
 * Corrects a turn that is in its reader's language. The reader probably wrote it without switching the
 * speaker, unless it is a single word such as "Sorry", which either of them may use.
 */
function reverseTurn(turn) {
  const isReassigned = /\s/.test(turn.text.trim());
  const speaker = isReassigned ? 1 - turn.speaker : turn.speaker;
  return { ...turn, speaker, from: turn.to, to: turn.from, correction: isReassigned ? "speaker" : "direction" };
}

/** Translates `turn`, and saves the result unless the turn has been edited or deleted meanwhile. */
export function translateTurn(turn, onProgress) {
  const addResult = async (turn) => {
    const line = { ...buildLine(turn), alignment: true, stream: true };
    const { status, text, from, warnings, confidence, context, alignment, register } = await postWithHistory(line, { onProgress });
    return { ...turn, result: { status, text, from, warnings, confidence, context, alignment, register } };
  };
  const isCurrent = () => findTurn(turn.id)?.text === turn.text;
  return enqueueTask(async () => {
    if (!isCurrent()) return;
    let translated = await addResult(turn);
    const { status, from } = translated.result;
    if (status === "unchanged" && from === turn.to) translated = await addResult(reverseTurn(turn));
    if (isCurrent()) saveTurns([translated]);
  });
}

export const previewTurn = (turn, fields) => enqueueTask(() => postWithHistory({ ...buildLine(turn), ...fields, preview: true }));
export const deleteTurn = ({ id }) => void enqueueTask(() => postLine({ delete: id }));
export const synchronizeConversation = () => void enqueueTask(rebuildConversation);
