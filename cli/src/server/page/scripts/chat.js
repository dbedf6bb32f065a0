// The chat tab: the composer, and the user's actions on turns.

import { SPEAKERS, findTurn, generateTurnId, historyEvents, listTurns, removeTurns, saveTurns } from "./chat-history.js";
import { deleteTurn, previewTurn, synchronizeConversation, translateTurn } from "./chat-session.js";
import { markEditedTurn, renderLog, renderProgress, scrollToEnd } from "./chat-view.js";
import { getElement } from "./dom.js";
import { findOtherLanguage, getLanguageName, initializePickers } from "./languages.js";
import { persistSelection } from "./storage.js";
import { showToast } from "./toast.js";

const input = getElement("message");
const pickers = SPEAKERS.map(({ side }) => getElement(`${side}-language`));
/** The pending or failed request of each turn; see `renderLog`. */
const requests = new Map();
const handlers = { translate: requestTranslation, preview: previewTurn, select: selectResult, edit: startEdit, remove: deleteMessage };
let speakerIndex = 0;
/** During an edit: the turn's `id`, and the composer's previous `draft` and `speaker`. */
let edit = null;

function renderChat() {
  if (edit && !findTurn(edit.id)) endEdit();
  renderLog(requests, handlers);
  markEditedTurn(edit?.id);
  getElement("clear").disabled = !listTurns().length;
}

function selectSpeaker(index) {
  speakerIndex = index;
  getElement("composer").className = SPEAKERS[index].side;
  getElement("speaker").textContent = SPEAKERS[index].name;
  input.placeholder = `Write in ${getLanguageName(pickers[index].value)}`;
}

function selectNextSpeaker() {
  selectSpeaker(1 - (listTurns().at(-1)?.speaker ?? 1));
}

function sendMessage(event) {
  event.preventDefault();
  if (!input.value.trim()) return;
  const turn = {
    id: edit?.id ?? generateTurnId(),
    speaker: speakerIndex,
    text: input.value,
    from: pickers[speakerIndex].value,
    to: pickers[1 - speakerIndex].value,
    formality: getElement("formality").value,
  };
  saveTurns([turn]);
  requestTranslation(turn);
  if (edit) {
    endEdit();
  } else {
    input.value = "";
    selectNextSpeaker();
    scrollToEnd();
  }
  input.focus();
}

async function requestTranslation(turn) {
  const request = {};
  requests.set(turn.id, request);
  renderChat();
  try {
    await translateTurn(turn, (progress) => renderProgress(turn.id, progress));
    if (requests.get(turn.id) === request) requests.delete(turn.id);
    const last = listTurns().at(-1);
    if (last?.id === turn.id && last.correction === "speaker" && !input.value) selectNextSpeaker();
  } catch (error) {
    request.error = error;
  }
  renderChat();
}

function selectResult(turn, result) {
  saveTurns([{ ...turn, result }]);
  synchronizeConversation();
}

function startEdit(turn) {
  edit = { draft: input.value, speaker: speakerIndex, ...edit, id: turn.id };
  input.value = turn.text;
  selectSpeaker(turn.speaker);
  getElement("edit-bar").hidden = false;
  markEditedTurn(turn.id);
  input.focus();
}

function endEdit() {
  input.value = edit.draft;
  selectSpeaker(edit.speaker);
  edit = null;
  getElement("edit-bar").hidden = true;
  markEditedTurn(null);
}

function removeWithUndo(turns, message) {
  const undoRemoval = () => {
    saveTurns(turns);
    synchronizeConversation();
    if (!input.value) selectNextSpeaker();
  };
  removeTurns(turns);
  if (!input.value) selectNextSpeaker();
  showToast(message, { label: "Undo", run: undoRemoval });
}

function deleteMessage(turn) {
  removeWithUndo([turn], "Message deleted");
  deleteTurn(turn);
}

function clearChat() {
  removeWithUndo(listTurns(), "Chat cleared");
  synchronizeConversation();
  input.focus();
}

export function initializeChat() {
  const userLanguage = findOtherLanguage();
  initializePickers(pickers, [findOtherLanguage(userLanguage), userLanguage]);
  persistSelection(getElement("formality"), "auto");
  pickers.forEach((picker) => picker.addEventListener("change", () => selectSpeaker(speakerIndex)));
  getElement("composer").onsubmit = sendMessage;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter" && !event.shiftKey) sendMessage(event);
    if (event.key === "Escape" && edit) endEdit();
  };
  getElement("speaker").onclick = () => {
    selectSpeaker(1 - speakerIndex);
    input.focus();
  };
  getElement("cancel-edit").onclick = endEdit;
  getElement("clear").onclick = clearChat;
  historyEvents.addEventListener("change", renderChat);
  renderChat();
  selectNextSpeaker();
  input.focus();
}
