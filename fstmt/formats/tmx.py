"""Translation memories in TMX."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from fstmt.core.lines import FilePath
from fstmt.formats.languages import Languages, covers, find_closest_tags, find_common_tag, normalise_tag, same_language
from fstmt.formats.markup import XmlFile
from fstmt.formats.refusals import ChoiceNeeded, Unsuitable


class _Unit(NamedTuple):
    line: int
    texts: dict[str, list[str]]  # by language


class Tmx:
    """The units of a TMX file, with their texts by language."""

    def __init__(self, path: FilePath, encoding: str) -> None:
        self.path, self.units = path, list[_Unit]()
        default, sources = "", Counter[str]()
        for unit in XmlFile(path, encoding, "tmx").units(("header", "tu")):
            declared = normalise_tag(unit.attributes.get("srclang", ""))
            default = declared if unit.name == "header" else default
            texts: dict[str, list[str]] = {}
            for variant in unit.children("tuv"):
                if segment := variant.child("seg"):
                    language = variant.attributes.get("xml:lang") or variant.attributes.get("lang", "")
                    texts.setdefault(normalise_tag(language), []).append(segment.text(placeholders=True))
            if texts:
                self.units.append(_Unit(unit.line, texts))
                sources[declared or default] += 1
        self.source_language = next((tag for tag, _ in sources.most_common() if tag not in ("", "*all*")), "")
        self.tags = list(dict.fromkeys(tag for unit in self.units for tag in unit.texts))

    def pairs(self, wanted: Languages) -> tuple[Languages, Iterator[tuple[int, str, str]]]:
        """Return the languages that are read, and the line, source and target of every translation between them."""
        if not self.units:
            return wanted, iter(())
        wanted = self._fill_unknown_languages(wanted)
        sources, targets = self._find_varieties(wanted), self._find_varieties(wanted[::-1])
        pairs = (
            (line, source, target)
            for line, texts in self.units
            for source, target in product(_get_closest_texts(texts, sources), _get_closest_texts(texts, targets))
        )
        return (find_common_tag(sources), find_common_tag(targets)), pairs

    def _fill_unknown_languages(self, wanted: Languages) -> Languages:
        """Replace blank tags with the file's own languages. Raise `ChoiceNeeded` if several would fit."""
        if all(wanted):
            return wanted
        declared = self.source_language
        tags = sorted(self.tags, key=lambda tag: (tag != declared, not covers(declared, tag)))
        if known := wanted[0] or wanted[1]:
            others = [tag for tag in tags if not same_language(known, tag)]
            if len(others) == len(tags):
                raise Unsuitable(self.path, None, f"there is no {known} among {', '.join(tags)}")
            if len(others) == 1 or (others and wanted[1] and covers(declared, others[0])):
                return wanted[0] or others[0], wanted[1] or others[0]
        elif len(tags) == 2:
            return tags[0], tags[1]
        problem = f"the languages here are {', '.join(tags)}"
        if len(tags) == 1:
            raise Unsuitable(self.path, None, problem)
        advice = f"choose the source and the target, as in --languages {tags[0]},{tags[1]}"
        raise ChoiceNeeded(self.path, None, problem, advice)

    def _find_varieties(self, languages: Languages) -> list[str]:
        """Find the file's tags that match the first language and not the second, the closest first."""
        wanted, other = languages
        found = find_closest_tags(
            wanted, [tag for tag in self.tags if not covers(other, tag) or _is_narrower(*languages)]
        )
        if not found:
            raise Unsuitable(self.path, None, f"there is no {wanted} to pair with {other} among {', '.join(self.tags)}")
        return found


def _is_narrower(tag: str, other: str) -> bool:
    return covers(other, tag) and not covers(tag, other)


def _get_closest_texts(texts: dict[str, list[str]], tags: list[str]) -> list[str]:
    """Get the distinct texts for the first tag that has any, or else one blank text."""
    return next(filter(None, (list(dict.fromkeys(filter(str.strip, texts.get(tag, ())))) for tag in tags)), [""])
