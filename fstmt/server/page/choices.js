// The menu of other translations for a phrase.

import { DETAILS, post } from "./api.js";
import { byId, element, errorMessage, moveFocus, note } from "./dom.js";
import { findPassages, replacePassage } from "./passages.js";
import { addRule, findRequiring, getPassageConstraints, placeChoices } from "./rules.js";
import { findLinked, splitWords, trimMarks } from "./words.js";

const RIVALS = 30;
const MOST_CHOICES = 6;
const SENTENCE_BREAK = /\p{Sentence_Terminal} /u; // changes on its two sides are unrelated
const NO_ROOM = { message: "a chosen phrase is left out, as no translation has it and obeys the other rules" };
const WORDLIKE = /[\p{L}\p{N}]/u;

const menu = byId("choices");
let opener = null;

// What the user picked, by what is asked of the passage. Requiring the phrase need not give it, as if it only drops a word.
const picked = new Map();
const makeKey = (q, constraints) => JSON.stringify([byId("direction").value, q, constraints]);

menu.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" && event.key !== "Tab") return moveFocus(event, [...menu.querySelectorAll("button")]);
  event.preventDefault();
  closeChoices();
});

export function closeChoices() {
  if (menu.contains(document.activeElement)) opener.focus();
  menu.togglePopover(false);
}

/** A result, with each passage in which the user has chosen a phrase translated again. Null stays null. */
export async function applyChoices(result) {
  // The last comes first, so that the others' words keep their numbers.
  for (const passage of placeChoices(result ? findPassages(result) : []).reverse()) {
    const constraints = getPassageConstraints(result, passage);
    const { q } = passage;
    const part = picked.get(makeKey(q, constraints)) ?? (await post("v1/translate", { q, constraints, ...DETAILS })).results[0];
    result = part.text ? replacePassage(result, passage, part) : { ...result, warnings: [...result.warnings, NO_ROOM] };
  }
  return result;
}

/** Offer other phrases for a word. Choosing one requires it, and calls `onChoose(result)`; forbidding gives no result. */
export async function openChoices(shown, number, node, onChoose) {
  const word = trimMarks(splitWords(shown.text)[number]);
  const passages = findPassages(shown);
  const passage = passages.find(({ target }) => number < target.end);
  placeChoices(passages);
  const origin = { passage, sourceWords: findLinked(shown, number).map((each) => splitWords(shown.q)[each]) };
  const replaced = findRequiring(passage, word);
  const makeItem = (label, rule, part) => {
    const onclick = () => {
      closeChoices();
      addRule(rule, replaced);
      if (part) picked.set(makeKey(passage.q, getPassageConstraints(shown, passage)), part);
      onChoose(part && replacePassage(shown, passage, part));
    };
    return element("button", { type: "button", role: "menuitem", dir: "auto", onclick }, label);
  };
  opener = node;
  showMenu(note("Looking for other choices…"));
  const makeChoice = ([text, part]) => makeItem(text, { kind: "require", text, origin, place: passage.index }, part);
  const constraints = getPassageConstraints(shown, passage, replaced);
  const items = await findChoices(passage, number - passage.target.first, word, constraints).then(
    (choices) => [...choices].slice(0, MOST_CHOICES).map(makeChoice),
    (error) => [errorMessage(error)],
  );
  if (opener !== node || !menu.matches(":popover-open")) return;
  const heading = note(items.length ? `Instead of “${word}”` : "The model has no other choice here.");
  const detail = element("p", { className: "covered-detail" }, byId("detail").textContent);
  showMenu(detail, heading, ...items, element("hr"), makeItem(`Forbid “${word}”`, { kind: "forbid", text: word }));
  menu.querySelector("button").focus();
}

function showMenu(...children) {
  menu.replaceChildren(...children);
  menu.togglePopover(true);
  const { left, bottom } = opener.getBoundingClientRect();
  const room = document.documentElement.clientWidth - menu.offsetWidth - 8;
  menu.style.left = `${scrollX + Math.max(Math.min(left - 12, room), 8)}px`;
  menu.style.top = `${scrollY + bottom + 6}px`;
}

/**
 * Each other phrase that can stand in a word's place, with the best result that has it, best first.
 * The runners-up of a long sentence mostly differ elsewhere, so those that lack the word are asked for too.
 */
async function findChoices(passage, number, word, constraints) {
  const lists = await Promise.all(
    [constraints, { ...constraints, forbid: [...constraints.forbid, word] }].map(async (each) => {
      const { results } = await post("v1/translate", { q: passage.q, constraints: each, nbest: RIVALS, ...DETAILS });
      return [results[0], ...(results[0].alternatives ?? [])];
    }),
  );
  const choices = new Map();
  for (const result of lists.flat().sort((one, other) => other.score - one.score)) {
    const phrase = findReplacement(splitWords(passage.text), splitWords(result.text), number);
    const isFit = phrase.trim() && phrase !== word && !SENTENCE_BREAK.test(phrase) && WORDLIKE.test(phrase) >= WORDLIKE.test(word);
    if (isFit && !choices.has(phrase)) choices.set(phrase, result);
  }
  return choices;
}

/** What `after` has in the place of the run of changed words around `before[number]`. Blank if that word is kept. */
function findReplacement(before, after, number) {
  const kept = matchWords(before.map(trimMarks), after.map(trimMarks));
  if (kept.some(([old]) => old === number)) return "";
  const [, left] = kept.findLast(([old]) => old < number) ?? [-1, -1];
  const [, right] = kept.find(([old]) => old > number) ?? [before.length, after.length];
  return trimMarks(after.slice(left + 1, right).join(" "));
}

/** The pairs of positions in a longest common subsequence. */
function matchWords(one, other) {
  const longest = Array.from({ length: one.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = one.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      longest[i][j] = one[i] === other[j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < one.length && j < other.length; ) {
    if (one[i] === other[j]) pairs.push([i++, j++]);
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return pairs;
}
