// The entry point: loads the server's settings and starts each part of the page.

import { getJson } from "./api.js";
import { initializeChat } from "./chat.js";
import { getElement } from "./dom.js";
import { initializeFiles } from "./files.js";
import { setLanguages } from "./languages.js";
import { initializeTabs } from "./tabs.js";
import { initializeText } from "./text.js";
import { showToast } from "./toast.js";

function initializePage([languages, settings]) {
  setLanguages(languages);
  getElement("model").textContent = `model: ${settings.model}`;
  getElement("key-field").hidden = !settings.keyRequired;
  document.querySelectorAll("main").forEach((panel) => (panel.inert = false));
  initializeChat();
  initializeText(settings);
  initializeFiles(settings);
}

function loadSettings() {
  const reportError = (error) => showToast(error.message, { label: "Retry", run: loadSettings });
  Promise.all(["languages", "frontend/settings"].map(getJson)).then(initializePage, reportError);
}

initializeTabs();
loadSettings();
