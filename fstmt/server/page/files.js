// Translating a file that is dropped on the page or chosen.

import { postForm } from "./api.js";
import { byId, drawing, element, errorMessage, listRemarks, note } from "./dom.js";
import { getConstraints } from "./rules.js";

const DRAWINGS = 10;
const PREVIEW_CHARACTERS = 5000;
const SYMBOLS = /^(vocab\.json|tokens\.txt|words\.txt|.*\.(syms|vocab))$/i;

let latest = null;

export function setUpFiles() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const showDragging = (isOn) => document.documentElement.classList.toggle("dragging", isOn);
  byId("browse").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => {
    translateFiles([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  });
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    showDragging(true);
  });
  document.addEventListener("dragleave", () => showDragging(false));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    showDragging(false);
    translateFiles([...event.dataTransfer.files]);
  });
}

async function translateFiles(files) {
  if (!files.length) return;
  const box = byId("file-result");
  latest = files;
  box.replaceChildren(note("Translating…"));
  const nodes = await send(files).then(render).catch((error) => [errorMessage(error)]);
  if (latest !== files) return;
  box.replaceChildren(...nodes);
  box.scrollIntoView({ block: "nearest" });
}

async function send(files) {
  const symbols = files.length === 2 ? files.find(({ name }) => SYMBOLS.test(name)) : null;
  const [file, ...others] = files.filter((each) => each !== symbols);
  if (others.length) throw new Error("Give one file at a time, or a lattice with its vocab.json, tokens.txt or words.txt.");
  // A phrase that one sentence requires would be forced into every line of a file.
  const constraints = JSON.stringify({ ...getConstraints(), require: [] });
  return postForm("v1/file", { file, symbols, constraints, drawings: DRAWINGS });
}

async function render({ name, url, warnings, results }) {
  const path = `download_file/${url.split("/").at(-1)}`; // the page may be behind a proxy
  const translated = await (await fetch(path)).blob();
  const link = element("a", { className: "button", href: URL.createObjectURL(translated), download: name }, "Download");
  return [
    element("div", { className: "file-head" }, element("h2", {}, name), link),
    element("ul", { className: "remarks" }, ...warnings.map((warning) => element("li", {}, warning))),
    ...(results.length ? renderLattices(results) : await renderPreview(translated)),
  ];
}

async function renderPreview(blob) {
  const text = await blob.slice(0, 4 * PREVIEW_CHARACTERS).text();
  if (/[\0\ufffd]/.test(text.slice(0, PREVIEW_CHARACTERS))) return []; // it is not UTF-8 text
  return [element("pre", { tabIndex: 0 }, text.slice(0, PREVIEW_CHARACTERS) + (text.length > PREVIEW_CHARACTERS ? "…" : ""))];
}

function renderLattices(results) {
  const rest = results.length > DRAWINGS ? ` These are the first ${DRAWINGS} of ${results.length} lattices.` : "";
  return [
    note(`The recogniser’s best paths, with their probabilities. The one that was translated is bold.${rest}`),
    ...results.slice(0, DRAWINGS).map((result, index) =>
      element(
        "div",
        { className: "utterance" },
        element("span", { className: "caption" }, result.id === `${index}` ? `Lattice ${index + 1}` : result.id),
        element("p", { className: "text", dir: "auto" }, result.text),
        element("ul", { className: "remarks" }, ...listRemarks(result)),
        drawing(result.drawing),
      ),
    ),
  ];
}
