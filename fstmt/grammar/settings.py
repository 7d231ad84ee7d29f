"""How a grammar is to be used. What is left as None is as the grammar's own file says."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Gt

from fstmt.core.errors import FstmtError


@dataclass(frozen=True)
class GrammarSettings:
    """A grammar's table in a recipe, or the options of `Grammar.of`."""

    file: str = ""  # in a recipe: a bundled name or a path, perhaps followed by :VARIANT
    place: Literal["source", "units", "target"] | None = None
    hard: bool | None = None
    phrases: bool | None = None
    weight: float | None = None
    tokens: Literal["byte", "utf8", "word"] | None = None
    numbers: bool | None = None
    category: bool = False
    seconds: Annotated[float, Gt(0)] = 60.0  # for compiling

    @staticmethod
    def from_options(options: dict[str, Any]) -> "GrammarSettings":
        """Validate options given by name. Raises FstmtError for an unknown name or a bad value."""
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        adapter = TypeAdapter(list[GrammarSettings], config=ConfigDict(extra="forbid", allow_inf_nan=False))
        try:
            return adapter.validate_python([options])[0]
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise FstmtError(f"a grammar's {error['loc'][-1]} cannot be {error['input']!r}: {error['msg']}") from None
