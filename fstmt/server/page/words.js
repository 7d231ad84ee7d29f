// The translation as words that can be pointed at, each linked to its source words.

import { byId, element, listRemarks, moveFocus } from "./dom.js";

const WORD = /([^ \t\n\r\f\v]+)/; // the server parts words at ASCII white space only
const DOUBTFUL = 0.6;
const HINT = "Point at a word to see its source. Click it for other choices.";

let shown = null; // the result on the page, and `q`, the text that it translates
let words = [];

export const splitWords = (text) => text.split(WORD).filter((_, index) => index % 2);

/** The words, each with where it starts and ends. */
export const findWords = (text) =>
  [...text.matchAll(new RegExp(WORD, "g"))].map(({ 0: word, index }) => ({ text: word, start: index, end: index + word.length }));

/** The source words that a result's word is linked to, by their numbers. */
export const findLinked = ({ links }, number) => links.filter(([, target]) => target === number).map(([source]) => source);

/** A phrase without the marks at its ends, unless it is nothing else. */
export const trimMarks = (phrase) => phrase.replace(/^\p{P}+|\p{P}+$/gu, "") || phrase;

/** The text as nodes, with `wrap(word, number)` for each word. */
function wrapWords(text, wrap) {
  return text.split(WORD).map((piece, index) => (index % 2 ? wrap(piece, (index - 1) / 2) : piece));
}

/** `onPick(shown, number, node)` is called when a word is clicked, or chosen with Enter or Space. */
export function setUpWords(onPick) {
  const box = byId("translation");
  const pick = (node) => words.includes(node) && onPick(shown, words.indexOf(node), node);
  box.addEventListener("pointerover", ({ target }) => words.includes(target) && point(words.indexOf(target)));
  box.addEventListener("pointerleave", () => byId("choices").matches(":popover-open") || point(words.indexOf(document.activeElement)));
  box.addEventListener("click", ({ target }) => getSelection().type === "Range" || pick(target));
  box.addEventListener("focusin", ({ target }) => {
    for (const word of words) word.tabIndex = word === target ? 0 : -1;
    point(words.indexOf(target));
  });
  box.addEventListener("focusout", ({ relatedTarget }) => byId("choices").contains(relatedTarget) || point(-1));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return moveFocus(event, words);
    event.preventDefault();
    pick(event.target);
  });
}

export function showResult(result) {
  shown = result;
  words = [];
  const nodes = wrapWords(result?.text ?? "", (text, number) => {
    const className = result.confidences[number] < DOUBTFUL ? "word doubtful" : "word";
    words.push(element("span", { className, role: "button", ariaHasPopup: "menu", tabIndex: number ? -1 : 0 }, text));
    return words.at(-1);
  });
  byId("translation").replaceChildren(...nodes);
  byId("remarks").replaceChildren(...(result ? listRemarks(result) : []));
  byId("copy").hidden = !words.length;
  point(-1);
}

export function focusWord(number) {
  words[Math.min(number, words.length - 1)]?.focus();
}

/** Copy the source behind its text area, with these words marked. */
export function markSource(numbers = []) {
  const mark = (word, number) => (numbers.includes(number) ? element("mark", {}, word) : word);
  const text = byId("source").value;
  // A last line that is empty would have no height.
  byId("mirror").replaceChildren(...(numbers.length ? wrapWords(text, mark) : [text]), "\u200b");
}

/** Show a word's source words and confidence; or for -1, no word's. */
function point(number) {
  words.forEach((word, index) => word.classList.toggle("pointed", index === number));
  if (number < 0) {
    markSource();
    byId("detail").replaceChildren(words.length ? HINT : "");
    return;
  }
  const linked = findLinked(shown, number);
  const sourceWords = splitWords(shown.source);
  const source = trimMarks(linked.map((each) => sourceWords[each]).join(" "));
  const bold = (text) => element("b", { dir: "auto" }, text);
  markSource(shown.q === byId("source").value ? linked : []);
  byId("detail").replaceChildren(
    bold(trimMarks(words[number].textContent)),
    ...(source ? [" from ", bold(source)] : [" has no source word of its own"]),
    ` · ${Math.round(100 * shown.confidences[number])}% confident`,
  );
}
