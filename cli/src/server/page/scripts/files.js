// File translation, with one row for each file.

import { getBlob, postRequest } from "./api.js";
import { createButton, createElement, createIconButton, getElement } from "./dom.js";
import { findOtherLanguage, getLanguageName } from "./languages.js";
import { createErrorNotes, createNote, describeWarning } from "./notes.js";
import { showTab } from "./tabs.js";

const MAX_LISTED_WARNINGS = 5;

/** Files are uploaded one at a time, since a browser opens only a few connections to a server. */
let lastUpload = Promise.resolve();

function addFile(file) {
  const abortController = new AbortController();
  const status = createElement("div", { className: "status" });
  const removeRow = () => {
    abortController.abort();
    status.querySelectorAll("a").forEach(({ href }) => URL.revokeObjectURL(href));
    row.remove();
  };
  const row = createElement("li", {}, status, createIconButton("close", `Remove ${file.name}`, removeRow));
  getElement("files").append(row);
  row.scrollIntoView({ block: "nearest" });
  enqueueFile({ file, status, signal: abortController.signal }, getElement("source").value, getElement("target").value);
}

function enqueueFile(upload, source, target) {
  const { file, status } = upload;
  const bar = createElement("progress", { ariaLabel: `Translating ${file.name}` });
  status.replaceChildren(file.name, bar);
  lastUpload = lastUpload.then(async () => {
    try {
      status.replaceChildren(...(await translateFile(upload, source, target, bar)));
    } catch (error) {
      status.replaceChildren(file.name, ...createErrorNotes(error, () => enqueueFile(upload, source, target)));
    }
  });
}

/** Returns the content of the file's row. */
async function translateFile(upload, source, target, bar) {
  const { file, signal } = upload;
  const form = new FormData();
  Object.entries({ source, target, stream: true, file }).forEach(([name, value]) => form.append(name, value));
  const onProgress = ({ done, of }) => (bar.value = done / (of || 1));
  const { translatedFileUrl, name, from, summary, warnings } = await postRequest("translate_file", form, { onProgress, signal });

  const parts = [];
  if (summary.translated) {
    // The relative URL also works behind a proxy that adds a path prefix.
    const blob = await getBlob(`download_file/${translatedFileUrl.split("/").pop()}`, signal);
    const link = { className: "button primary", href: URL.createObjectURL(blob), download: name };
    parts.push(createElement("a", link, `Save ${name}`), createSummaryNote(summary));
  }
  if (summary.total && (from === target || summary.skipped.target_language > summary.translated)) {
    const other = findOtherLanguage(target);
    const degree = summary.translated ? "mostly" : "already";
    const translateInto = () => enqueueFile(upload, target, other);
    parts.push(`${file.name} is ${degree} in ${getLanguageName(target)}.`, createButton(`Translate into ${getLanguageName(other)}`, translateInto));
  }
  return [...(parts.length ? parts : [`${file.name} has no text to translate.`]), ...createLocationNotes(warnings)];
}

function createSummaryNote({ translated, total, skipped }) {
  const reasons = Object.entries(skipped).map(([reason, count]) => `; ${count} skipped (${reason.replaceAll("_", " ")})`);
  return createNote(`${translated} of ${total} passages translated${reasons.join("")}`);
}

function createLocationNotes(warnings) {
  const labels = warnings.map(({ location, warnings }) => `⚠ ${location}: ${warnings.map(describeWarning).join(", ")}`);
  const omitted = labels.splice(MAX_LISTED_WARNINGS);
  if (omitted.length) labels.push(`⚠ ${omitted.length} more`);
  return labels.map((label) => createNote(label, "warning"));
}

export function initializeFiles({ supportedFilesFormat }) {
  const input = getElement("file");
  input.accept = supportedFilesFormat.join(",");
  input.onchange = () => {
    [...input.files].forEach(addFile);
    input.value = "";
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (getElement("text").hidden) showTab("text");
      getElement("drop").classList.toggle("over", type === "dragover");
      [...event.dataTransfer.files].forEach(addFile);
    });
  }
}
