"""Bundled recipes adapt some settings to the corpus. A value that the user gives is never changed silently."""

import logging
from collections.abc import Mapping
from typing import Any

from fstmt.search.decoder import SearchSettings

_LARGEST_CORPUS = 2**31 - 1  # words


def disable_size_rules(given: Mapping[str, Any]) -> dict[str, Any]:
    """A table that switches off each rule that would change a setting in `given`, unless `given` sets the rule too."""
    table: dict[str, Any] = {}
    if _sets_without(given.get("units"), "min_counts", "repeated_above"):
        table["units"] = {"repeated_above": _LARGEST_CORPUS}
    if isinstance(ngrams := given.get("ngrams"), dict):
        names = [name for name, model in ngrams.items() if _sets_without(model, "cutoffs", "cutoffs_above")]
        table["ngrams"] = {name: {"cutoffs_above": 0} for name in names}
    return table


def report_widening(asked: SearchSettings, used: SearchSettings) -> None:
    """Say so if `distant_widening` has multiplied a beam or expansions that are not the defaults."""
    if used != asked and (asked.beam, asked.expansions) != (SearchSettings.beam, SearchSettings.expansions):
        logging.getLogger(__name__).warning(
            f"these languages need distant reordering, so search.beam {asked.beam:g} and search.expansions "
            f"{asked.expansions} become {used.beam:.3g} and {used.expansions}; set distant_widening = 1 to keep them"
        )


def _sets_without(section: Any, setting: str, rule: str) -> bool:
    return isinstance(section, dict) and setting in section and rule not in section
