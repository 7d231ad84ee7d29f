"""The bodies of responses, and a Result as one."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from fstmt.cascade.results import Result

_PLAIN_FIELDS = ("score", "features", "source", "links", "confidences", "probability", "source_times", "times")


class Error(TypedDict):
    error: str


class Health(TypedDict):
    status: Literal["ok"]


class Success(TypedDict):
    success: bool


class NamedLanguage(TypedDict):
    code: str
    name: str


class ListedLanguage(NamedLanguage):
    targets: list[str]


class Detection(TypedDict):
    confidence: float
    language: str


class Translated(TypedDict):
    """Each field is a list if `q` was one."""

    translatedText: str | list[str]
    detectedLanguage: NotRequired[Detection | list[Detection]]
    alternatives: NotRequired[list[str] | list[list[str]]]


class TranslatedFile(TypedDict):
    translatedFileUrl: str


class Direction(TypedDict):
    source: NamedLanguage
    target: NamedLanguage


class FrontendSettings(TypedDict):
    charLimit: int
    frontendTimeout: int
    apiKeys: bool
    keyRequired: bool
    suggestions: bool
    filesTranslation: bool
    supportedFilesFormat: list[str]
    language: Direction


class Remark(TypedDict):
    kind: str
    message: str


class MatchSummary(TypedDict):
    """Where a stored translation came from, and how close its source is."""

    origin: str
    percent: int


class Translation(TypedDict):
    """A `fstmt.Result`, less what was not asked for. Words are what ASCII white space parts, counted from 0."""

    text: str
    warnings: list[Remark]
    score: NotRequired[float | None]
    features: NotRequired[dict[str, float | None]]
    source: NotRequired[str]
    links: NotRequired[list[tuple[int, int]]]
    confidences: NotRequired[list[float]]
    probability: NotRequired[float]
    source_times: NotRequired[list[tuple[float, float]]]
    times: NotRequired[list[tuple[float, float]]]
    quality: NotRequired[float]
    flags: NotRequired[list[Remark]]
    match: NotRequired[MatchSummary]
    alternatives: NotRequired[list["Translation"]]
    id: NotRequired[str]  # of a lattice
    drawing: NotRequired[str]  # of a lattice, in SVG


class Translations(TypedDict):
    results: list[Translation]


class FileTranslation(Translations):
    """The translated file's name and address. Only speech has results."""

    name: str
    url: str
    warnings: list[str]


class Completion(TypedDict):
    text: str


class ExplanationSection(TypedDict):
    title: str
    notes: list[str]
    columns: list[str]
    rows: list[list[str | float | None]]


class Explained(TypedDict):
    text: str
    sections: list[ExplanationSection]
    drawing: str


def describe_result(result: Result) -> Translation:
    described: Any = {"text": result.text, "warnings": [notice._asdict() for notice in result.warnings]}
    described |= {name: value for name in (*_PLAIN_FIELDS, "quality") if (value := getattr(result, name)) is not None}
    if result.flags is not None:
        described["flags"] = [flag._asdict() for flag in result.flags]
    if result.match:
        described["match"] = {"origin": result.match.origin, "percent": result.match.percent}
    if result.alternatives:
        described["alternatives"] = list(map(describe_result, result.alternatives))
    return described
