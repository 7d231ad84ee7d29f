// A result as its sentences, so that one of them can be translated again and put back.

import { findWords } from "./words.js";

const SENTENCE_END = /\p{Sentence_Terminal}[\p{Pe}\p{Pf}\p{Pi}"']*$/u;

/** Whether a line or a sentence seems to begin at this word. */
function beginsSentence(text, words, number) {
  const [last, word] = [words[number - 1], words[number]];
  return text.slice(last.end, word.start).includes("\n") || (SENTENCE_END.test(last.text) && !/^\p{Ll}/u.test(word.text));
}

/**
 * The parts of a result between the places where both sides begin a sentence and no link crosses.
 * Each has its source `q`, its translation `text`, its `index`, and the numbers of its words: `source` and `target`.
 */
export function findPassages({ q, text, links }) {
  const [sourceWords, targetWords] = [findWords(q), findWords(text)];
  if (!targetWords.length) return [];
  const cuts = [[0, 0]];
  for (let source = 1; source < sourceWords.length; source++) {
    if (!beginsSentence(q, sourceWords, source)) continue;
    let target = Math.max(cuts.at(-1)[1], ...links.filter(([from]) => from < source).map(([, to]) => to)) + 1;
    while (target < targetWords.length && !beginsSentence(text, targetWords, target)) target++;
    const isCrossed = links.some(([from, to]) => from >= source && to < target);
    if (target < targetWords.length && !isCrossed) cuts.push([source, target]);
  }
  return cuts.map((cut, index) => {
    const next = cuts[index + 1] ?? [sourceWords.length, targetWords.length];
    const [source, target] = [0, 1].map((side) => ({ first: cut[side], end: next[side] }));
    const slice = (whole, words, { first, end }) => whole.slice(words[first].start, words[end - 1].end);
    return { index, source, target, q: slice(q, sourceWords, source), text: slice(text, targetWords, target) };
  });
}

/** A result with `part` as the translation of one of its passages. */
export function replacePassage(whole, { source, target }, part) {
  const words = findWords(whole.text);
  const growth = findWords(part.text).length - (target.end - target.first);
  const isAll = words.length === target.end - target.first;
  const merge = (name) => [...new Map([...(whole[name] ?? []), ...(part[name] ?? [])].map((each) => [each.message, each])).values()];
  return {
    ...(isAll ? part : { warnings: merge("warnings"), flags: merge("flags") }), // the whole's quality and match no longer hold
    q: whole.q,
    source: whole.source,
    text: whole.text.slice(0, words[target.first].start) + part.text + whole.text.slice(words[target.end - 1].end),
    confidences: whole.confidences.toSpliced(target.first, target.end - target.first, ...part.confidences),
    links: [
      ...whole.links.filter(([, to]) => to < target.first),
      ...part.links.map(([from, to]) => [from + source.first, to + target.first]),
      ...whole.links.filter(([, to]) => to >= target.end).map(([from, to]) => [from, to + growth]),
    ],
  };
}
