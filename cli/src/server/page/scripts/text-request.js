// Translates a standalone text.

import { generateId, postRequest } from "./api.js";
import { findOtherLanguage } from "./languages.js";

/** Only `/chat` gives alignment and confidence. A text of this length fits its 16 KiB in any script. */
const MAX_PREVIEW_LENGTH = 4000;
const conversation = generateId();

export const canPreview = (text) => text.length <= MAX_PREVIEW_LENGTH;

/** Translates without storing anything. `fields` are those of `/chat`. */
export function previewText(fields, signal) {
  return postRequest("chat", { conversation, speaker: "", preview: true, ...fields }, { signal });
}

/**
 * Returns a result in the form of a `/chat` response. `source` may be "auto". A text that is already
 * in `target` is translated into another language, which the result's `to` names.
 */
export async function translateText(text, source, target, signal) {
  const translate = canPreview(text) ? translateShortText : translateLongText;
  const result = await translate(text, source, target, signal);
  if (result.status !== "unchanged" || result.from !== target) return result;
  return translate(text, target, source === "auto" ? findOtherLanguage(target) : source, signal);
}

async function translateShortText(text, source, to, signal) {
  const translate = (from) => previewText({ text, from, to, alignment: true }, signal);
  const result = await translate(source === "auto" ? null : source);
  if (result.status !== "needs_language") return result;
  const [{ language }] = await postRequest("detect", { q: text }, { signal });
  return translate(language);
}

async function translateLongText(q, source, to, signal) {
  const { translatedText: text, detectedLanguage, warnings } = await postRequest("translate", { q, source, target: to }, { signal });
  if (text === q) return { status: "unchanged", text, from: to, to };
  return { status: "translated", text, from: detectedLanguage?.language ?? source, to, warnings };
}
