// The words that the user requires or forbids, and the cap on length.

import { byId, element } from "./dom.js";

let phrases = []; // each has a `kind`, "require" or "forbid", and a `text`
let onChange;

export function setUpRules(listener) {
  onChange = listener;
  byId("cap").addEventListener("input", onChange);
  for (const kind of ["require", "forbid"]) {
    byId(kind).addEventListener("submit", (event) => {
      event.preventDefault();
      const text = byId(`${kind}-phrase`).value.trim();
      event.target.reset();
      if (!text) return;
      addRule(kind, text);
      onChange();
    });
  }
}

/** The rules as the server takes them, less any phrases that are to be left out. */
export function getConstraints(leftOut = []) {
  const list = (kind) => phrases.filter((each) => each.kind === kind && !leftOut.includes(each)).map((each) => each.text);
  const cap = Math.floor(byId("cap").valueAsNumber);
  return { require: list("require"), forbid: list("forbid"), max_chars: cap >= 1 ? cap : null };
}

/** The required phrases that hold a word, and so would stand in the way of changing it. */
export function findRequiring(word) {
  return phrases.filter(({ kind, text }) => kind === "require" && text.toLowerCase().split(" ").includes(word.toLowerCase()));
}

/** Add a rule, in the place of any about the same phrase and of those in `replaced`. */
export function addRule(kind, text, replaced = []) {
  phrases = phrases.filter((each) => each.text.toLowerCase() !== text.toLowerCase() && !replaced.includes(each));
  phrases.push({ kind, text });
  showChips();
}

export function clearRules() {
  phrases = [];
  showChips();
}

function showChips() {
  byId("chips").replaceChildren(...phrases.map((phrase) => element("li", {}, makeChip(phrase))));
}

function makeChip(phrase) {
  const { kind, text } = phrase;
  const remove = () => {
    phrases = phrases.filter((each) => each !== phrase);
    showChips();
    (byId("chips").querySelector("button") ?? byId(`${kind}-phrase`)).focus();
    onChange();
  };
  const properties = { type: "button", className: kind, ariaLabel: `No longer ${kind} ${text}`, onclick: remove };
  return element("button", properties, element("small", {}, kind), element("bdi", {}, text));
}
