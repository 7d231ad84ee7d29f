"""The models that are served: choosing one by its languages, and following its changes on disk."""

import gc
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from fstmt.cascade.contracts import list_models
from fstmt.core.errors import FstmtError
from fstmt.formats.languages import Languages, describe_direction, find_closest_variety, same_direction
from fstmt.server.answers import Detection
from fstmt.server.detection import Profile, build_profile, detect_language
from fstmt.server.errors import log
from fstmt.server.language_codes import UNNAMED, name_language, read_code, write_code
from fstmt.server.served_system import load_served
from fstmt.system.model_files import stamp_model
from fstmt.system.system import System


class Version(NamedTuple):
    """A model as it was on disk at one time. A request keeps the version that it began with."""

    system: System
    stamp: Any
    profiles: tuple[Profile, Profile]
    keeps_line_breaks: bool


class ServedModel:
    """A model's folder, and the latest version of it that could be loaded."""

    def __init__(self, path: Path, languages: Languages | None = None) -> None:
        self.path, self._lock = path, Lock()
        self._stamp = self._read_stamp()  # before loading, so that no change is missed
        self.version = _load_version(path, self._stamp)
        self._languages = languages or self.version.system.languages
        self.source, self.target = map(write_code, self._languages)
        self._check_languages(self.version)

    def refresh(self) -> None:
        """Load the model again if it has changed. If that fails, the last version stays until the next change."""
        with self._lock:
            if (stamp := self._read_stamp()) == self._stamp:
                return
            self._stamp = stamp
            try:
                self.version = self._check_languages(_load_version(self.path, stamp))
            except Exception as error:  # whatever is wrong with the new version, the old one still works
                log.warning("still serving the earlier version of %s: %s", self.path, error)
            else:
                log.info("Loaded %s again, as it has changed.", self.path)
                gc.collect()  # a model has cycles, which would keep its files mapped

    def _read_stamp(self) -> Any:
        with suppress(OSError, FstmtError):  # loading says what is wrong
            return stamp_model(self.path)

    def _check_languages(self, version: Version) -> Version:
        if not same_direction(own := version.system.languages, self._languages):
            wanted = describe_direction(self._languages)
            raise FstmtError(f"{self.path} translates {describe_direction(own)}, and not {wanted}")
        return version


def _load_version(path: Path, stamp: Any) -> Version:
    system = load_served(path)
    reader = list_models(system.model)[0]
    profiles = build_profile(reader.source_vocab.words), build_profile(system.model.target_vocab.words)
    return Version(system, stamp, profiles, reader.text.protects)


class Models:
    """All the served models. Each direction has one."""

    def __init__(self, models: Sequence[ServedModel]) -> None:
        self.all = models
        self.find = lru_cache(256)(self._find)
        seen: dict[Languages, ServedModel] = {}
        for model in models:
            if len(models) > 1 and UNNAMED in (model.source, model.target):
                raise FstmtError(f"{model.path} does not name its languages; give --languages once for each model")
            if (earlier := seen.setdefault((model.source, model.target), model)) is not model:
                raise FstmtError(f"{earlier.path} and {model.path} both translate {model.source} to {model.target}")

    def choose(self, source: str, target: str | None, texts: Sequence[str]) -> ServedModel:
        """The model for two codes. If `source` is "auto" and several models fit, the texts' language decides."""
        found = self.find(source, target)
        if len(found) > 1:
            if not texts or len({model.target for model in found}) > 1:
                raise FstmtError("Invalid request: several models fit; give the source and target parameters")
            language = self.detect(texts, found)[0]["language"]
            return next(model for model in found if model.source == language)
        return found[0]

    def detect(self, texts: Sequence[str], among: Sequence[ServedModel] | None = None) -> list[Detection]:
        """The texts' language, of these models' source languages, or by default of all the models' languages."""
        profiles = {} if among else {model.target: model.version.profiles[1] for model in self.all}
        profiles |= {model.source: model.version.profiles[0] for model in among or self.all}
        return detect_language(texts, profiles)

    def _find(self, source: str, target: str | None) -> list[ServedModel]:
        """The models for two codes. A language that a model does not name may be any."""
        codes = {code for model in self.all for code in (model.source, model.target)}
        for code in (source, target):
            if code and code != "auto" and not _match_codes(code, codes):
                raise FstmtError(f"{code} is not supported")
        found = list(self.all)
        if source != "auto":
            sources = _match_codes(source, {model.source for model in found})
            found = [model for model in found if model.source in sources]
        if target:
            targets = _match_codes(target, {model.target for model in found})
            found = [model for model in found if model.target == min(targets, default=None)]
        if not found:
            to, of = (f"{name_language(code)['name']} ({code})" for code in (target or "any", source))
            raise FstmtError(f"{to} is not available as a target language from {of}")
        return found if source == "auto" or not target else found[:1]


def _match_codes(wanted: str, codes: set[str]) -> list[str]:
    return find_closest_variety(read_code(wanted), codes - {UNNAMED}) or [UNNAMED] * (UNNAMED in codes)
