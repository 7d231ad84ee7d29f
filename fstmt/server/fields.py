"""What requests may say. No field names a file on the server: terms, words and symbols all come with the request."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, WithJsonSchema, WrapValidator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError, from_json

from fstmt.cascade.constraints import MAX_REQUIRED, Constraints
from fstmt.cascade.results import Options
from fstmt.formats.lattices import FORMATS
from fstmt.formats.suffixes import SUBTITLE_FORMATS
from fstmt.server.settings import MAX_COMPLETED_CHARACTERS, MAX_LINES, MAX_NBEST, MAX_TERMS, MAX_TEXT_CHARACTERS
from fstmt.system.system import System

# Python has further codecs that are not for files, and some of those take quadratic time.
_ENCODINGS = (
    *("utf-8", "utf-16", "latin-1", "shift_jis", "euc-jp", "euc-kr", "gb18030", "big5", "koi8-r"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *(f"iso-8859-{part}" for part in (1, 2, 5, 7, 9, 15)),
)


@dataclass(frozen=True)
class Upload:
    """A file that a client sent. Its name only tells its format, and is never opened."""

    name: str
    data: bytes


def _parse_json(value: Any) -> Any:
    """A form has no objects, so there they are written as JSON."""
    return from_json(value) if isinstance(value, str) else value


def _one_or_many(item: Any) -> Any:
    """The type of an item, or of a list of them. Unlike a union's, its errors say what is wrong with what was given."""
    many = Annotated[list[item], Field(min_length=1, max_length=MAX_LINES)]

    def validate(value: Any, validate_list: Any) -> Any:
        if value == "":
            raise PydanticCustomError("missing", "")
        return validate_list(value) if isinstance(value, list) else validate_list([value])[0]

    return Annotated[many, WrapValidator(validate, json_schema_input_type=item | many)]


class _Strict(BaseModel):
    """A misspelt field is refused, as ignoring it would give a translation without what was asked for."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS)]
Segment = Annotated[str, Field(max_length=MAX_COMPLETED_CHARACTERS)]
Language = Annotated[str, Field(pattern=r"^[A-Za-z]{2,4}([-_@][A-Za-z0-9]{2,8}){0,3}$")]
Source = Annotated[Language, Field(description="A language's code, or auto", examples=["en"])]
Target = Annotated[Language, Field(description="A language's code", examples=["es"])]
File = Annotated[InstanceOf[Upload], WithJsonSchema({"type": "string", "format": "binary"})]
Terms = Annotated[list[Text], Field(max_length=MAX_TERMS)]
Glossary = Annotated[
    dict[Text, Text],
    Field(max_length=MAX_TERMS, description="Source terms, with the translations that they must have"),
    BeforeValidator(_parse_json),
]


class ConstraintFields(_Strict):
    """Conditions that the search meets for a whole text. If it cannot, the text is blank and has a warning."""

    require: Annotated[list[Text], Field(max_length=MAX_REQUIRED)] = []
    forbid: Terms = []
    max_chars: Annotated[int, Field(ge=1)] | None = None
    max_words: Annotated[int, Field(ge=1)] | None = None
    vocabulary: Terms | None = None
    regex: Text | None = None

    def build(self) -> Constraints:
        return Constraints(**dict(self))


SharedConstraints = Annotated[ConstraintFields, BeforeValidator(_parse_json)]
TextOrTexts: Any = _one_or_many(str)
ShortTextOrTexts: Any = _one_or_many(Text)
ConstraintsOrList: Any = Annotated[_one_or_many(ConstraintFields), BeforeValidator(_parse_json)]
FileFormat: Any = Literal[(*FORMATS, *SUBTITLE_FORMATS)]
Encoding: Any = Literal[_ENCODINGS]


class Fields(BaseModel):
    """What every POST request may have."""

    api_key: str = Field("", description="Needed if the server has a key. `Authorization: Bearer KEY` does as well.")


class FileFields(Fields):
    file: File
    base_url: SkipJsonSchema[str]  # the server's address as the client knows it, which the route fills in


# LibreTranslate's requests. Like it, these ignore fields that they do not know.


class DetectFields(Fields):
    q: TextOrTexts = Field(description="A text, or a list of texts", examples=["The dog is black."])


class TranslateFields(DetectFields):
    source: Source
    target: Target
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, le=MAX_NBEST - 1, description="How many runners-up to give. HTML has none.")


class TranslateFileFields(FileFields):
    source: Source
    target: Target


class SuggestFields(Fields):
    q: Text = Field(min_length=1, description="The source text")
    s: Text = Field(min_length=1, description="Its right translation")
    source: Source
    target: Target


# fstmt's own requests.


class ModelFields(Fields, _Strict):
    """Which model to use, and its terms for this request. The languages are needed only to choose among models."""

    source: Source = "auto"
    target: Target | None = None
    glossary: Glossary = {}

    def add_terms(self, system: System) -> System:
        return system.with_glossary(list(self.glossary.items())) if self.glossary else system


class OptionFields(ModelFields):
    """The fields of `fstmt.Options` that say what to find out."""

    nbest: int = Field(1, ge=1, le=MAX_NBEST)
    features: bool = False
    alignments: bool = False
    confidences: bool = False
    quality: bool = Field(False, description="Flags, and a score if the model has one")
    min_quality: float | None = Field(None, ge=0, description="A translation with a lower score is left blank")

    def build_options(self, constraints: ConstraintFields | list[ConstraintFields] | None) -> Options:
        asked = {name: getattr(self, name) for name in OptionFields.model_fields.keys() - ModelFields.model_fields}
        if isinstance(constraints, list):
            return Options(**asked, constraints=[each.build() for each in constraints])
        return Options(**asked, constraints=constraints.build() if constraints else None)


class RunFields(OptionFields):
    q: ShortTextOrTexts = Field(description="A text, or a list of texts", examples=["The dog is black."])
    constraints: ConstraintsOrList = Field(None, description="For all the texts, or a list with those of each")


class RunFileFields(FileFields, OptionFields):
    constraints: SharedConstraints = ConstraintFields()
    format: FileFormat = Field(None, description="For speech or subtitles, if the file's name does not tell")
    encoding: Encoding = None
    symbols: File | SkipJsonSchema[None] = Field(
        None, description="Kaldi's words.txt or the like, or a CTC recogniser's vocab.json"
    )
    acoustic_scale: float | None = Field(None, ge=0)
    frame_seconds: float | None = Field(None, ge=1e-4, le=10)
    scores: Literal["auto", "log", "probability", "cost"] = "auto"
    to: Literal["text", "srt", "vtt"] | None = Field(None, description="The output's format, for input with times")
    drawings: int = Field(0, ge=0, le=20, description="How many of the first lattices to draw")


class CompleteFields(ModelFields):
    q: Segment = Field(examples=["The dog is black."])
    prefix: Segment = Field("", description="How the translation begins", examples=["El pe"])


class ExplainFields(ModelFields):
    q: Text = Field(examples=["The dog is black."])
    want: Text | None = Field(None, description="A translation whose loss is to be explained")
    constraints: SharedConstraints = ConstraintFields()
