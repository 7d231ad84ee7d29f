"""The words that negate a sentence, in some languages. Translating does not depend on them; only checks do."""

from collections.abc import Callable
from functools import cache

import regex

from fstmt.core.vocab import Vocab

# Each language's commonest negation comes first.
_WORDS = {
    "cs": r"není ne nelze nejsou nebyl\w* nemá\w* nikdy nic žádn\w+ bez",
    "da": r"ikke ingen intet aldrig uden",
    "de": r"nicht nichts kein\w* nie niemals niemand\w* nein weder ohne",
    "el": r"δεν μην μη όχι ποτέ χωρίς",
    "en": r"not no never cannot nothing none nobody neither nor without \w+n['’]t",
    "es": r"no nunca jamás nada nadie ning[uú]n\w* ni sin",
    "fi": r"ei en et emme ette eivät älä ilman",
    "fr": r"pas ne n(?=['’]) non jamais rien aucun\w* ni sans",
    "hu": r"nem ne nincs\w* sem soha nélkül",
    "id": r"tidak tak bukan jangan belum tanpa",
    "it": r"non no mai niente nulla nessun\w* né senza",
    "nb": r"ikke ingen intet aldri uten",
    "nl": r"niet geen nooit niets niemand nee zonder",
    "pl": r"nie nigdy nic brak\w* żad[en]\w+ ani bez",
    "pt": r"não nunca nada ninguém nenhum\w* nem sem",
    "ro": r"nu nici\w* nimic fără",
    "ru": r"не нет ни нельзя никогда ничего без",
    "sv": r"inte ej ingen inget inga aldrig utan",
    "uk": r"не ні немає ніколи нічого без",
    "vi": r"không chưa đừng chẳng",
}
_COMMON_CHINESE = "不 没 无 未 非"
_CHINESE = "不(?!同)|没|沒|无|無|未(?![来來])|勿|非(?!常)"

FindNegations = Callable[[str], list[str]]


def choose_negations(language: str, vocab: Vocab) -> FindNegations | None:
    """What finds the negations in a language's text, if it is one of these. Without a tag, the vocabulary tells."""
    if not language:
        language = min([*_WORDS, "zh"], key=lambda tag: _rank_words(_WORDS.get(tag, _COMMON_CHINESE), vocab))
        language *= _WORDS.get(language, _COMMON_CHINESE).partition(" ")[0] in vocab
    return _compile(regex.split("[-_]", language.lower())[0])


def _rank_words(words: str, vocab: Vocab) -> tuple[int, int]:
    """Low if the vocabulary has many of a language's negations, and has its first one often. `no` is in several."""
    ids = [vocab.ids.get(word) for word in words.split()]
    return (-sum(map(bool, ids)), ids[0]) if ids[0] else (0, 0)


@cache
def _compile(language: str) -> FindNegations | None:
    if language == "zh":
        return regex.compile(_CHINESE).findall
    if language not in _WORDS:
        return None
    find = regex.compile(rf"\b(?:{_WORDS[language].replace(' ', '|')})\b").findall
    return lambda text: find(text.lower().replace("_", "").replace("&", ""))
