"""Each feature's share of a cost, with its meaning in plain words."""

from typing import NamedTuple

from fstmt.cascade.model import Model

NEGLIGIBLE = 0.005


class Share(NamedTuple):
    """One feature's part in a cost."""

    feature: str
    meaning: str
    value: float
    weight: float

    @property
    def cost(self) -> float:
        return self.value * self.weight


def list_shares(model: Model, values: dict[str, float]) -> list[Share]:
    """The features that are not zero, costliest first."""
    shares = [
        Share(name, _describe_feature(model, name), value, model.weights.get(name, 0.0))
        for name, value in values.items()
        if value
    ]
    return sorted(shares, key=lambda share: -share.cost)


def compare_features(model: Model, values: dict[str, float], baseline: dict[str, float]) -> list[Share]:
    """What `values` pays beyond `baseline` for each feature, costliest first."""
    changes = {name: value - baseline[name] for name, value in values.items()}
    return [share for share in list_shares(model, changes) if abs(share.cost) >= NEGLIGIBLE]


def _describe_feature(model: Model, name: str) -> str:
    """The feature's meaning, reworded for a model of letters; or its name, if it has none."""
    meaning = next((each.features[name].meaning for each in model.components if name in each.features), "")
    if meaning and model.text.letters:
        return meaning.replace("wording", "sequence of symbols").replace("word", "letter")
    return meaning or name
