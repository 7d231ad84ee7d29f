// Translating a file that is dropped on the page or chosen.

import { get, postForm } from "./api.js";
import { byId, drawing, element, errorMessage, listRemarks, note } from "./dom.js";
import { getConstraints } from "./rules.js";

const DRAWINGS = 10;
const PREVIEW_CHARACTERS = 5000;
const SYMBOLS = /^(vocab\.json|tokens\.txt|words\.txt|.*\.(syms|vocab))$/i;
const WANTED_FIELD = /the (encoding|format|symbols) field of \/v1\/file/; // as the server's errors name it
const MENUS = { encoding: "Encoding", format: "Format" };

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

async function translateFiles(files, fields = {}) {
  if (!files.length) return;
  const box = byId("file-result");
  const request = (latest = { files, fields });
  box.replaceChildren(note("Translating…"));
  const nodes = await send(request).then(render).catch((error) => renderError(error, request));
  if (latest !== request) return;
  box.replaceChildren(...nodes);
  if (Object.keys(fields).length) box.querySelector("a, select")?.focus(); // the menu that had the focus has gone
  box.scrollIntoView({ block: "nearest" });
}

/** An error. Where it asks for a field of the API, the page's own way to give that is offered. */
async function renderError(error, { files, fields }) {
  const [, name] = error.message.match(WANTED_FIELD) ?? [];
  const way = name === "symbols" ? "a second file that you give at the same time" : `the ${MENUS[name]} menu`;
  const message = errorMessage({ message: error.message.replace(WANTED_FIELD, way) });
  const menus = Object.keys(MENUS).filter((each) => each === name || each in fields);
  if (!menus.length) return [message];
  const { properties } = (await get("openapi.json")).components.schemas.RunFileFields;
  const makeMenu = (each) => {
    const options = properties[each].enum.map((value) => element("option", { selected: value === fields[each] }, value));
    return element("label", {}, `${MENUS[each]} `, element("select", { name: each }, ...options));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    translateFiles(files, Object.fromEntries(new FormData(event.target)));
  };
  return [message, element("form", { onsubmit }, ...menus.map(makeMenu), element("button", {}, "Try again"))];
}

async function send({ files, fields }) {
  const symbols = files.length === 2 ? files.find(({ name }) => SYMBOLS.test(name)) : null;
  const [file, ...others] = files.filter((each) => each !== symbols);
  if (others.length) throw new Error("Give one file at a time, or a lattice with its vocab.json, tokens.txt or words.txt.");
  // A phrase that one sentence requires would be forced into every line of a file.
  const constraints = JSON.stringify({ ...getConstraints(), require: [] });
  return postForm("v1/file", { file, symbols, constraints, drawings: DRAWINGS, ...fields });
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
