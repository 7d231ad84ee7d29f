"""Reading the models of earlier formats. Migration works on the manifest, so every array is used as it was stored."""

from collections.abc import Iterator
from typing import Any

from fstmt.core.packing import TAG
from fstmt.text.messages import NOT_PLURAL

_KEPT = ("recipe", "text", "source_vocab", "target_vocab", "weights", "search", "mbr", "languages")
_GRAMMAR_TAGS = {"source": "source-grammar", "units": "unit-grammar", "target": "target-grammar"}


def migrate_model(format: int, packed: dict[str, Any]) -> dict[str, Any]:
    """A packed model of any format, in the present one."""
    if format == 1:
        components = [{TAG: tag, **fields} for tag, fields in _list_format_1_components(packed)]
        packed = {key: packed[key] for key in _KEPT if key in packed} | {"components": components}
    if format < 4 and any(component[TAG] == "memory" for component in packed["components"]):
        components = [_migrate_memory(each) if each[TAG] == "memory" else each for each in packed["components"]]
        packed = packed | {"components": components, "weights": packed["weights"] | {"memory": 1.0}}
    return packed


def _migrate_memory(old: dict[str, Any]) -> dict[str, Any]:
    """Until format 4, a memory was a table from sources to translations."""
    table = old["translations"]
    unknown = {"contexts": [""] * len(table), "numbers": [NOT_PLURAL] * len(table)}
    return {TAG: "memory", "entries": {"sources": list(table), "targets": list(table.values()), **unknown}}


def _list_format_1_components(old: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Format 1 had a field for each feature. Yields the tag and the fields of each component, in order."""
    get, features, terms = old.get, {"word_features": old["word_features"]}, old.get("glossary") or {}
    grammars = get("grammars", [])

    def list_grammars(place: str) -> list[tuple[str, dict[str, Any]]]:
        return [(_GRAMMAR_TAGS[place], {"grammar": grammar}) for grammar in grammars if grammar["place"] == place]

    yield "speech", get("spoken", {})
    if get("memory"):
        yield "remembered-words", old["memory"]
    if get("exact_matches"):
        yield "memory", {"translations": old["exact_matches"]}
    yield from list_grammars("source")
    if terms.get("forced"):
        yield "glossary", {"translations": terms["forced"]}
    yield from list_grammars("units")
    if get("lexicon"):
        transliterator = get("transliterator") and migrate_model(1, old["transliterator"])
        yield "unknown-words", {"lexicon": old["lexicon"], "transliterator": transliterator, "lemmas": get("lemmas")}
    if old["choice"]:
        yield "word-choice", {"model": old["choice"], **features}
    if get("trees"):
        yield "tree-reordering", old["trees"]
    if old["reorderer"]:
        yield "reordering", {"reorderer": old["reorderer"], "tagging": get("tagging"), **features}
    if get("hiero"):
        yield "rules", {"rules": old["hiero"]}
    yield "phrase-table", {"tuples": old["tuples"], "units": old["units"]}
    categories = [grammar for grammar in grammars if grammar["category"] and grammar["stand_in"]]
    for scorer in old["scorers"]:
        if settings := old["recipe"]["ngrams"].get(scorer["name"]):
            own = {"over": settings["over"], "factor": settings["factor"]}
            yield "ngrams", {"scorer": scorer, "categories": categories * (scorer["reads"] == "words"), **own}
        else:
            yield "word-list", {"scorer": scorer}
    if terms.get("forbidden"):
        yield "forbidden-terms", {"terms": terms["forbidden"]}
    yield from list_grammars("target")
