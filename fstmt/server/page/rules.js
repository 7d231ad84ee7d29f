// The words that the user requires, chooses or forbids, and the cap on length.

import { byId, element } from "./dom.js";

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu;

// Each has a `kind`, "require" or "forbid", and a `text`. One that was chosen from the menu holds in one passage only.
// It also has an `origin`, the passage and the source words that it was chosen for, and `place`, that passage's index now.
let phrases = [];
let chips = []; // those that are shown
let onChange;

const listWords = (text) => text.toLowerCase().replace(UNSPACED, " $& ").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const spell = (text) => ["", ...listWords(text), ""].join(" ");
const has = (text, phrase) => spell(text).includes(spell(phrase));
const isInForce = ({ origin, place }) => !origin || place !== undefined;

export function setUpRules(listener) {
  onChange = listener;
  byId("cap").addEventListener("input", onChange);
  for (const kind of ["require", "forbid"]) {
    byId(kind).addEventListener("submit", (event) => {
      event.preventDefault();
      const text = byId(`${kind}-phrase`).value.trim();
      event.target.reset();
      if (!text) return;
      addRule({ kind, text });
      onChange();
    });
  }
}

function describe(rules, usedElsewhere = 0) {
  const list = (kind) => rules.filter((each) => each.kind === kind).map((each) => each.text);
  const cap = Math.floor(byId("cap").valueAsNumber);
  return { require: list("require"), forbid: list("forbid"), max_chars: cap >= 1 ? Math.max(cap - usedElsewhere, 1) : null };
}

/** The rules for the whole text as the server takes them; if asked, with the choices as required phrases. */
export function getConstraints({ withChoices = false } = {}) {
  return describe(phrases.filter((each) => (withChoices ? isInForce(each) : !each.origin)));
}

function listRulesFor(passage) {
  return phrases.filter(({ kind, text, origin, place }) => (origin ? place === passage.index : kind === "forbid" || has(passage.text, text)));
}

/** The rules that one passage must obey for the whole result to obey, less any that are to be left out. */
export function getPassageConstraints(result, passage, leftOut = []) {
  const rules = listRulesFor(passage).filter((each) => !leftOut.includes(each));
  return describe(rules, [...result.text].length - [...passage.text].length);
}

/** The required phrases that hold a passage's word, and so would stand in the way of changing it. */
export function findRequiring(passage, word) {
  return listRulesFor(passage).filter(({ kind, text }) => kind === "require" && listWords(word).length && has(text, word));
}

/** Find each choice's passage in a text that may have been edited. Returns the passages that have any. */
export function placeChoices(passages) {
  for (const phrase of phrases.filter((each) => each.origin)) phrase.place = findHeir(phrase.origin, passages)?.index;
  showChips();
  return passages.filter(({ index }) => phrases.some(({ place }) => place === index));
}

/** Of the passages with a choice's source words and most of the others, the likest, and then the nearest. */
function findHeir({ passage, sourceWords }, passages) {
  const words = listWords(passage.q);
  const countKept = ({ q }) => words.filter((word) => has(q, word)).length;
  const distance = ({ index }) => Math.abs(index - passage.index);
  return passages
    .filter((each) => 2 * countKept(each) > words.length && sourceWords.every((word) => has(each.q, word)))
    .sort((one, other) => countKept(other) - countKept(one) || distance(one) - distance(other))[0];
}

/** Add a rule, in the place of those in `replaced` and of any about the same phrase, unless they are choices elsewhere. */
export function addRule(rule, replaced = []) {
  const isApart = (each) => each.origin && rule.origin && each.place !== rule.place;
  const isSame = (each) => each.text.toLowerCase() === rule.text.toLowerCase() && !isApart(each);
  phrases = [...phrases.filter((each) => !isSame(each) && !replaced.includes(each)), rule];
  showChips();
}

export function clearRules() {
  phrases = [];
  showChips();
}

function showChips() {
  const inForce = phrases.filter(isInForce);
  if (inForce.length === chips.length && inForce.every((each, index) => each === chips[index])) return; // keeps the focus
  chips = inForce;
  byId("chips").replaceChildren(...chips.map((phrase) => element("li", {}, makeChip(phrase))));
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
