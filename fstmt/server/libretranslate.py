"""LibreTranslate's API, which Weblate, OmegaT and many other tools speak."""

import re
from collections.abc import Sequence
from functools import cache, partial
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Form
from starlette.exceptions import HTTPException
from starlette.responses import Response

from fstmt.cascade.results import Options, Result
from fstmt.core.errors import FstmtError
from fstmt.server import answers
from fstmt.server.errors import log
from fstmt.server.fields import DetectFields, RunFileFields, SuggestFields, TranslateFields, TranslateFileFields
from fstmt.server.files import SUFFIXES, translate_upload
from fstmt.server.language_codes import name_language
from fstmt.server.models import Version
from fstmt.server.routing import make_router
from fstmt.server.served_system import protect_markup
from fstmt.server.service import Service, TheService
from fstmt.server.settings import MAX_WORK
from fstmt.system.system import System

posts, gets = make_router("LibreTranslate"), APIRouter(tags=["LibreTranslate"])

_LINE_BREAK = re.compile(r"(\r?\n)")
_ask_for_nbest = cache(Options)


@posts.post("/translate")
async def translate(fields: TranslateFields, service: TheService) -> answers.Translated:
    """Translate a text, or a list of texts."""
    is_list = isinstance(fields.q, list)
    texts = fields.q if is_list else [fields.q]
    model = service.models.choose(fields.source, fields.target, texts)
    version, options = model.version, _ask_for_nbest(1 + max(fields.alternatives, 0))
    if fields.format == "html":
        results = await service.long_jobs.run(lambda: _translate_html(version.system, texts))
    elif version.keeps_line_breaks:
        results = await service.run(version.system, texts, options)
    else:
        results = await _translate_by_line(service, version, texts, options)
    columns: Any = {"translatedText": [result.text for result in results]}
    if fields.source == "auto":
        columns["detectedLanguage"] = service.models.detect(texts, [model]) * len(texts)
    if fields.alternatives > 0:
        columns["alternatives"] = [[each.text for each in result.alternatives] for result in results]
    return columns if is_list else {name: column[0] for name, column in columns.items()}  # type: ignore[return-value]


def _translate_html(system: System, texts: Sequence[str]) -> list[Result]:
    translate_page = partial(protect_markup(system).document, "q.html", encoding="utf-8", threads=1)
    return [Result(translate_page(data=text.encode()).data.decode()) for text in texts]


async def _translate_by_line(
    service: Service, version: Version, texts: Sequence[str], options: Options
) -> list[Result]:
    """A model of tokenised text takes a line break for a space, so it is given one line at a time."""
    pieces = list(map(_LINE_BREAK.split, texts))
    results = iter(await service.run(version.system, [line for each in pieces for line in each[::2]], options))
    return [_join_lines(list(islice(results, len(each[::2]))), each[1::2]) for each in pieces]


def _join_lines(lines: list[Result], breaks: list[str]) -> Result:
    """The text's nth alternative has the nth of each line, or else the line's last."""
    if not breaks:
        return lines[0]
    lists = [line.nbest for line in lines]
    best, *others = (
        Result("".join(each[: rank + 1][-1].text + end for each, end in zip(lists, [*breaks, ""], strict=True)))
        for rank in range(max(map(len, lists)))
    )
    return best._replace(alternatives=others)


@posts.post("/detect")
async def detect(fields: DetectFields, service: TheService) -> list[answers.Detection]:
    """Tell which of the models' languages a text is in. The likeliest comes first."""
    best, *others = service.models.detect(fields.q if isinstance(fields.q, list) else [fields.q])
    return [best, *(each for each in others if each["confidence"])]


@posts.post("/translate_file")
async def translate_file(
    fields: Annotated[TranslateFileFields, Form(media_type="multipart/form-data")], service: TheService
) -> answers.TranslatedFile:
    """Translate a file, and tell where to fetch the translation."""
    translation = await translate_upload(RunFileFields(**dict(fields)), service)
    return {"translatedFileUrl": translation["url"]}


@posts.post("/suggest")
async def suggest(fields: SuggestFields, service: TheService) -> answers.Success:
    """Add a correction to the model on disk, as `fstmt update` does. The server must have `--suggestions`."""
    if not service.settings.suggestions:
        raise HTTPException(403, "Suggestions are disabled on this server.")
    from fstmt.system.updates import update_stored_model

    model = service.models.choose(fields.source, fields.target, [fields.q])

    def correct() -> None:
        try:
            update_stored_model(model.path, [(fields.q, fields.s)])
        except (FstmtError, OSError) as error:
            if isinstance(error, FstmtError) and str(model.path) not in str(error):
                raise  # the fault is the pair's, and not that of a folder that has gone or is read-only
            log.warning("cannot store a suggestion in %s: %s", model.path, error)
            raise HTTPException(503, "The suggestion cannot be stored; the server's log says why") from None
        model.refresh()

    await service.long_jobs.run(correct)
    return {"success": True}


@gets.get("/languages")
@gets.post("/languages", include_in_schema=False)  # as Argos Translate asks for it
async def list_languages(service: TheService) -> list[answers.ListedLanguage]:
    """List the languages, each with those that it can be translated into."""
    models = service.models.all
    return [
        {**name_language(code), "targets": sorted(model.target for model in models if model.source == code)}
        for code in dict.fromkeys(code for model in models for code in (model.source, model.target))
    ]


@gets.get("/frontend/settings")
async def describe_settings(service: TheService) -> answers.FrontendSettings:
    """Tell what this server allows."""
    first, has_key = service.models.all[0], bool(service.settings.api_key)
    return {
        "charLimit": MAX_WORK,
        "frontendTimeout": 100,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": service.settings.suggestions,
        "filesTranslation": True,
        "supportedFilesFormat": list(SUFFIXES),
        "language": {"source": name_language(first.source), "target": name_language(first.target)},
    }


_FILE_RESPONSES: Any = {
    200: {"content": {"application/octet-stream": {}}},
    "4XX": {"model": answers.Error, "description": "There is no such file"},
}


@gets.get("/download_file/{token}", response_class=Response, responses=_FILE_RESPONSES)
async def download_file(token: str, service: TheService) -> Response:
    """Fetch a translated file."""
    return service.downloads.send(token)
