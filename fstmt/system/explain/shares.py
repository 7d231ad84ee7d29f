"""Features, in words that a translator can read."""

from typing import NamedTuple

from fstmt.system.model import Model

_MEANINGS = {
    "direct": "rare translations of the source phrases",
    "inverse": "rare sources for the target phrases",
    "lexical-direct": "poor word-for-word fit, source to target",
    "lexical-inverse": "poor word-for-word fit, target to source",
    "rarity": "phrases seen only a few times",
    "words": "length of the translation",
    "units": "number of phrases",
    "tuples": "number of smallest word pairs",
    "deleted": "source words left untranslated",
    "inserted": "target words added",
    "copied": "words passed through",
    "choice": "unusual word choice in this context",
    "order": "unusual word order",
    "distortion": "how far words were moved",
    "monotone": "keeping these words in order",
    "swap": "swapping these words",
    "forward": "jumping ahead at these words",
    "backward": "jumping back at these words",
}
_FAMILIES = {"input": "the recogniser's scores", "unknown": "guesses at unknown words"}
_NGRAMS = {
    "words": "unusual wording",
    "tuples": "unusual sequence of word pairs",
    "word-classes": "unusual sequence of kinds of word",
    "tuple-classes": "unusual sequence of kinds of word pair",
}
NEGLIGIBLE = 0.005


class Share(NamedTuple):
    feature: str
    meaning: str
    value: float
    weight: float

    @property
    def cost(self) -> float:
        return self.value * self.weight


def shares_of(model: Model, values: dict[str, float]) -> list[Share]:
    """The features that are not zero, costliest first."""
    shares = [Share(name, _meaning(model, name), value, model.weights[name]) for name, value in values.items() if value]
    return sorted(shares, key=lambda share: -share.cost)


def differences(model: Model, values: dict[str, float], baseline: dict[str, float]) -> list[Share]:
    """What `values` pays beyond `baseline` for each feature, costliest first."""
    changes = {name: value - baseline[name] for name, value in values.items()}
    return [share for share in shares_of(model, changes) if abs(share.cost) >= NEGLIGIBLE]


def _meaning(model: Model, name: str) -> str:
    ngram = model.recipe["ngrams"].get(name)
    meaning = _NGRAMS.get(ngram["over"]) if ngram else _MEANINGS.get(name) or _FAMILIES.get(name.partition("-")[0])
    if meaning and model.text.letters:
        return meaning.replace("wording", "sequence of symbols").replace("word", "letter")
    return meaning or name
