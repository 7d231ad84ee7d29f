// Translating as the user types, and wiring the page's parts together.

import { DETAILS, get, oneAtATime, post } from "./api.js";
import { applyChoices, closeChoices, openChoices } from "./choices.js";
import { byId, element } from "./dom.js";
import { explain } from "./explanation.js";
import { setUpFiles } from "./files.js";
import { clearRules, getConstraints, setUpRules } from "./rules.js";
import { focusWord, markSource, setUpWords, showResult } from "./words.js";

const source = byId("source");
const languageNames = new Map();

function showError(error) {
  byId("error").textContent = error?.message ?? "";
  byId("error").hidden = !error;
}

const translate = oneAtATime(async () => {
  const q = source.value;
  try {
    const answer = q.trim() && (await post("v1/translate", { q, constraints: getConstraints(), ...DETAILS }));
    showResult(await applyChoices(answer ? { ...answer.results[0], q } : null));
    showError(null);
  } catch (error) {
    showResult(null);
    showError(error);
  }
  closeChoices();
  explain();
});

function readSource() {
  const length = [...source.value].length;
  byId("source-length").textContent = length ? `${length.toLocaleString("en")} character${length > 1 ? "s" : ""}` : "";
  markSource();
  translate();
}

function readDirection() {
  const [from, to] = byId("direction").value.split(" ");
  byId("source-name").textContent = languageNames.get(from);
  byId("target-name").textContent = languageNames.get(to);
  source.lang = byId("mirror").lang = from;
  byId("translation").lang = to;
  clearRules();
  readSource();
}

function offerChoices(shown, number, node) {
  openChoices(shown, number, node, async (chosen) => {
    if (chosen) {
      showResult(chosen);
      explain();
    } else {
      await translate();
    }
    focusWord(number);
  });
}

async function copyTranslation({ target }) {
  await navigator.clipboard.writeText(byId("translation").textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
}

async function start() {
  const [languages, settings] = await Promise.all([get("languages"), get("frontend/settings")]);
  for (const { code, name } of languages) languageNames.set(code, name);
  for (const { code, name, targets } of languages) {
    const makeOption = (to) => element("option", { value: `${code} ${to}` }, `${name} → ${languageNames.get(to)}`);
    byId("direction").append(...targets.map(makeOption));
  }
  byId("key").hidden = !settings.keyRequired;
  byId("key").addEventListener("change", translate);
  byId("direction").addEventListener("change", readDirection);
  byId("explanation").addEventListener("toggle", explain);
  byId("copy").addEventListener("click", copyTranslation);
  if (!navigator.clipboard) byId("copy").classList.add("unavailable"); // as over plain HTTP to another machine
  source.addEventListener("input", readSource);
  setUpRules(translate);
  setUpWords(offerChoices);
  setUpFiles();
  source.value ||= new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
  readDirection();
}

start().catch(showError);
