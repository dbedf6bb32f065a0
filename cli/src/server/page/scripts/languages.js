// The model's languages, and the pickers that select them.

import { persistSelection } from "./storage.js";

let languages = [];

/** `entries` is the response of `/languages`. */
export function setLanguages(entries) {
  languages = entries.toSorted((left, right) => left.name.localeCompare(right.name));
}

const findLanguage = (code) => languages.find((language) => language.code === code);

export const getLanguageName = (code) => findLanguage(code)?.name ?? code;

/** Returns the supported language besides `excludedCode` that the user most likely reads. */
export function findOtherLanguage(excludedCode) {
  const browserCodes = navigator.languages.map((tag) => tag.split("-")[0]);
  const candidates = [...browserCodes, "en", "de", ...languages.map(({ code }) => code)];
  return candidates.find((code) => code !== excludedCode && findLanguage(code)) ?? excludedCode;
}

/** Fills two pickers. Selecting the language of the other picker moves that one to another language. */
export function initializePickers(pickers, defaultCodes) {
  pickers.forEach((picker, index) => {
    picker.append(...languages.map(({ code, name }) => new Option(name, code)));
    persistSelection(picker, defaultCodes[index]);
    const other = pickers[1 - index];
    let previousCode = picker.value;
    picker.addEventListener("change", () => {
      if (picker.value === other.value && languages.length > 1) {
        const isUsable = findLanguage(previousCode) && previousCode !== picker.value;
        selectLanguages([other], [isUsable ? previousCode : findOtherLanguage(picker.value)]);
      }
      previousCode = picker.value;
    });
  });
}

/** Sets all `pickers`, and then notifies their listeners. */
export function selectLanguages(pickers, codes) {
  pickers.forEach((picker, index) => (picker.value = codes[index]));
  pickers.forEach((picker) => picker.dispatchEvent(new Event("change")));
}
