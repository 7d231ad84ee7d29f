"""Features, in words that a translator can read."""

from typing import NamedTuple

from fstmt.cascade.model import Model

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
    shares = [
        Share(name, _describe_feature(model, name), value, model.weights.get(name, 0.0))
        for name, value in values.items()
        if value
    ]
    return sorted(shares, key=lambda share: -share.cost)


def differences(model: Model, values: dict[str, float], baseline: dict[str, float]) -> list[Share]:
    """What `values` pays beyond `baseline` for each feature, costliest first."""
    changes = {name: value - baseline[name] for name, value in values.items()}
    return [share for share in shares_of(model, changes) if abs(share.cost) >= NEGLIGIBLE]


def _describe_feature(model: Model, name: str) -> str:
    meaning = next((each.features[name].meaning for each in model.components if name in each.features), "")
    if meaning and model.text.letters:
        return meaning.replace("wording", "sequence of symbols").replace("word", "letter")
    return meaning or name
