"""Learning and applying truecasing on a whole text as ids. Only the lines that need it go through `Casing.truecase`."""

from collections import Counter
from collections.abc import Collection
from itertools import chain

import numpy as np

from fstmt.core.arrays import Bools, Longs
from fstmt.text.casing import CLAUSE_MARKS, SENTENCE_ENDS, Casing, find_sentence_starts, is_wordlike, weigh_lower_case
from fstmt.text.encoded import Encoded
from fstmt.text.letter_case import LetterCase
from fstmt.text.tokens import NUMBER, classify_token

_ABBREVIATION_SHARE = 0.6  # of a word's occurrences that have a full stop
_LOWER_CASE_SHARE = 0.75  # with this many first words in lower case elsewhere, the rest are taken to be so too
# On the source side, a rarer form of a word is kept apart only with this many uses, and this share of the word's.
_VARIANT_COUNT, _VARIANT_SHARE = 3, 0.2


def learn_casing(text: Encoded, is_target: bool) -> tuple[Casing, Encoded]:
    """Learn a truecaser from a text. Also return the text truecased."""
    offsets, ids = text.sentences
    letter_case, abbreviations = LetterCase.learn(text.vocab.words), _learn_abbreviations(text)
    starts, is_headline = _find_starts(text, abbreviations, with_clauses=True), _find_headlines(text)
    # A capital at the start of a sentence, or in a headline, says little about the word.
    headline = text.count_words(text.sentences.take(is_headline).values)
    first = text.count_words(ids[starts[~is_headline[_find_lines(text, starts)]]])
    initial = Counter({word: count for word, count in first.items() if letter_case.is_capitalised(word)})
    inner = text.count_words(ids)
    inner -= headline + initial
    capitals = Counter[bool | None]()
    for word, count in text.count_words(ids[offsets[:-1][text.sentences.lengths > 0]]).items():
        capitals[letter_case.is_capitalised(word)] += count
    share = capitals[True] / max(capitals[True] + capitals[False], 1)
    forms = _choose_forms(inner, initial, headline, letter_case, merge_rare=not is_target)
    casing = Casing(forms, sorted(abbreviations), share, letter_case, revision=2)
    return casing, _truecase(casing, text, starts, is_headline)


def truecase_text(casing: Casing, text: Encoded) -> Encoded:
    """Truecase each line as `Casing.truecase` does."""
    starts = _find_starts(text, casing.abbreviation_set, with_clauses=casing.revision > 1)
    return _truecase(casing, text, starts, _find_headlines(text))


def _choose_forms(
    inner: Counter[str], initial: Counter[str], headline: Counter[str], letter_case: LetterCase, merge_rare: bool
) -> list[str]:
    """Choose `Casing.forms`, from each form's count inside sentences, as a first word, and in headlines.

    A word keeps its best form, its best plain form, and any other that occurs inside sentences. With `merge_rare`,
    the rare ones of those are left out, so that they share the translations of the usual form.
    """
    ranked = sorted(
        {**inner, **initial, **headline},
        key=lambda form: (-inner[form], not form.islower(), -initial[form], form.isupper(), -headline[form], form),
    )
    forms, best, have_plain = [], dict[str, str](), set[str]()
    for form in ranked:
        word, is_plain = letter_case.fold(form), letter_case.is_plain(form)
        usual = best.setdefault(word, form)
        count = inner[form] if is_plain else inner[form] + initial[form]
        merges = merge_rare and is_plain and len(form) > 1
        needed = max(_VARIANT_COUNT, _VARIANT_SHARE * inner[usual]) if merges else 1
        if form == usual or count >= needed or (is_plain and word not in have_plain):
            forms.append(form)
        if is_plain:
            have_plain.add(word)
    return forms


def find_lowercase_guesses(casing: Casing, text: Encoded) -> list[str]:
    """Find the capitalised forms of a truecased text that only ever begin sentences, if most such words are no names.

    That is judged from the distinct first words that occur elsewhere too. In German, many of those keep their capital.
    """
    ids, letter_case = text.sentences.values, casing.letter_case
    first = text.count_words(ids[_find_starts(text, casing.abbreviation_set, with_clauses=True)])
    elsewhere = text.count_words(ids) - first
    evidence = [letter_case.is_capitalised(word) for word in first if elsewhere[word]]
    if evidence.count(False) <= _LOWER_CASE_SHARE * (evidence.count(False) + evidence.count(True)):
        return []
    return [
        word
        for word in first
        if not elsewhere[word]
        and letter_case.capitalise(lower := letter_case.fold(word)) == word != lower
        and lower not in casing.known
    ]


def _truecase(casing: Casing, text: Encoded, starts: Longs, is_headline: Bools) -> Encoded:
    may_change = text.tabulate_words(
        lambda word: word != casing.get_usual_form(word) or word != casing.truecase_initial(word)
    )
    special = is_headline & (text.sum_by_line(may_change) > 0)
    cased = text.respell_words(casing.truecase_inner, np.flatnonzero(special), casing.truecase)
    starts = starts[~special[_find_lines(text, starts)]]
    first_words, which = np.unique(text.sentences.values[starts], return_inverse=True)
    usual = [cased.vocab.add(casing.truecase_initial(text.vocab.spellings[word])) for word in first_words.tolist()]
    cased.sentences.values[starts] = np.array(usual, np.int32)[which]
    return cased


def _find_headlines(text: Encoded) -> Bools:
    return text.sum_by_line(text.tabulate_words(weigh_lower_case)) <= 0


def _find_starts(text: Encoded, abbreviations: Collection[str], with_clauses: bool) -> Longs:
    """Find the position in the text of each sentence's first word. Most lines are one sentence, and begin with it."""
    offsets, ids = text.sentences
    lines, is_end = np.flatnonzero(text.sentences.lengths), text.tabulate_words(SENTENCE_ENDS.__contains__)
    inner_ends = text.sum_by_line(is_end)[lines] - is_end[ids[offsets[lines + 1] - 1]]
    is_simple = (inner_ends == 0) & (text.tabulate_words(is_wordlike)[ids[offsets[lines]]] > 0)
    others = lines[~is_simple]
    found = [find_sentence_starts(tokens, abbreviations) for tokens in text.decode_lines(others)]
    within = np.fromiter(chain.from_iterable(found), np.int64)
    starts = np.append(offsets[lines[is_simple]], np.repeat(offsets[others], list(map(len, found))) + within)
    return np.union1d(starts, _find_clause_starts(text)) if with_clauses else starts


def _find_clause_starts(text: Encoded) -> Longs:
    """Find the positions in the text that `find_clause_starts` finds in its lines."""
    offsets, ids = text.sentences
    marks = np.flatnonzero(text.tabulate_words(CLAUSE_MARKS.__contains__).astype(np.bool_)[ids])
    marks = marks[marks + 1 < offsets[_find_lines(text, marks) + 1]]
    marks = marks[(text.tabulate_words(len)[ids[marks + 1]] > 1) | (ids[marks] == text.vocab.ids.get(":", -1))]
    firsts = offsets[:-1][text.sentences.lengths > 1]
    numbers = firsts[text.tabulate_words(lambda word: classify_token(word) == NUMBER)[ids[firsts]] > 0]
    return np.append(marks, numbers) + 1


def _find_lines(text: Encoded, positions: Longs) -> Longs:
    return np.searchsorted(text.sentences.offsets, positions, side="right") - 1


def _learn_abbreviations(text: Encoded) -> set[str]:
    """Find the words that mostly have a full stop, after which the sentence mostly goes on (Kiss and Strunk 2006).

    Lower case, a number or a comma shows that it goes on, and a name half shows it. A capital on a word that the
    corpus also has in lower case shows that it ends. Numbers count as abbreviations where they are ordinals.
    """
    offsets, ids = text.sentences
    spellings = text.vocab.spellings
    stops = np.flatnonzero(ids == text.vocab.ids.get(".", -1))
    lines = _find_lines(text, stops)
    stops, lines = stops[stops > offsets[lines]], lines[stops > offsets[lines]]
    inner_stops, votes = stops[stops + 1 < offsets[lines + 1]], dict[str, float]()
    for before, after in zip(ids[inner_stops - 1].tolist(), ids[inner_stops + 1].tolist(), strict=True):
        word, following = spellings[before].lower(), spellings[after]
        if following[0].isupper():
            vote = -1 if following.lower() in text.vocab else 0.5 * word[0].isalpha()
        else:
            vote = following[0].islower() or following[0].isdigit() or following == ","
        votes[word] = votes.get(word, 0) + vote
    with_stop, total = Counter[str](), Counter[str]()
    for counts, occurrences in ((with_stop, ids[stops - 1]), (total, ids)):
        for word, count in text.count_words(occurrences).items():
            counts[word.lower()] += count
    return {
        word
        for word, vote in votes.items()
        if vote >= 1 and (word.isdigit() or with_stop[word] >= _ABBREVIATION_SHARE * total[word])
    }
