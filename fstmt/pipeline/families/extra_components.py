"""The `components` section of a recipe: a table of settings for each further component, by its tag in the registry."""

from inspect import signature
from typing import Annotated, Any, get_type_hints

from pydantic import AfterValidator, TypeAdapter, ValidationError

from fstmt.cascade.corpus import Corpus
from fstmt.cascade.registry import find_class
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage


def _check_trainable(tag: str) -> str:
    """Refuse the tag of a component that has no `train` method."""
    if not hasattr(find_class(tag), "train"):
        raise FstmtError(f"the component {tag} has no train method, so a recipe cannot add it under components")
    return tag


ComponentTables = dict[Annotated[str, AfterValidator(_check_trainable)], dict[str, Any]]


def plan_extra_component(tag: str, settings: dict[str, Any], corpus: Corpus, links: Ragged) -> Stage:
    """The stage that calls `train(corpus, links, **settings)` on the tag's class. Type hints check the settings."""

    def train() -> Any:
        function = find_class(tag).train
        hints, parameters = get_type_hints(function, include_extras=True), list(signature(function).parameters)[2:]
        if unknown := settings.keys() - set(parameters):
            raise FstmtError(
                f"there is no setting components.{tag}.{min(unknown)}; there are {', '.join(parameters) or 'none'}"
            )
        try:
            checked = {key: TypeAdapter(hints.get(key, Any)).validate_python(value) for key, value in settings.items()}
        except ValidationError as error:
            problem = error.errors()[0]
            raise FstmtError(
                f"a setting of components.{tag} cannot be {problem['input']!r}: {problem['msg']}"
            ) from None
        return function(corpus, links, **checked)

    return Stage(train, (), f"Training {tag}")
