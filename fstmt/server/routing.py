"""The path of every POST request: limits, then its fields, then its key, and then its route's function.

LibreTranslate's clients send the same fields as JSON, as a form or in the query. FastAPI reads only one of these for a
route, so `FieldsRoute` reads them itself, and leaves routing and the OpenAPI description to FastAPI.
"""

import asyncio
import hmac
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from fstmt.core.errors import FstmtError, is_out_of_memory
from fstmt.server.answers import Error
from fstmt.server.errors import EarlyRefusal, log_fault, refuse_as_busy, refuse_as_too_large, refuse_fields, respond
from fstmt.server.fields import Fields, FileFields, Upload
from fstmt.server.service import Service
from fstmt.server.settings import MAX_BODY_BYTES, MAX_LINES, MAX_REQUESTS, MAX_UPLOAD_BYTES, MAX_UPLOADS

_REFUSALS = {
    400: "The request is wrong, as the message says",
    403: "The key, the host or the origin is wrong, or the route is switched off",
    413: "The request is over a limit",
    429: "The server is busy",
    503: "The request took too long",
    "4XX": "Another refusal",
}
_MAX_FORM_FIELDS = MAX_LINES + 100


class FieldsRoute(APIRoute):
    """A route whose function takes `fields` and `service`, and returns what is to be sent as JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        self._schema: type[Fields] = get_type_hints(self.endpoint)["fields"]
        self._takes_files = issubclass(self._schema, FileFields)
        self._in_flight = 0
        self._max_bytes = MAX_UPLOAD_BYTES if self._takes_files else MAX_BODY_BYTES
        return self._answer

    async def _answer(self, request: Request) -> Response:
        service: Service = request.app.state.service
        if self._in_flight >= (MAX_UPLOADS if self._takes_files else MAX_REQUESTS):
            return EarlyRefusal(refuse_as_busy("requests in flight"), service.settings.timeout)
        self._in_flight += 1
        try:
            async with asyncio.timeout(service.settings.timeout):
                headers, limit = dict(request.scope["headers"]), self._max_bytes
                if (body := await _read_body(request, int(headers.get(b"content-length", 0)), limit)) is None:
                    return EarlyRefusal(refuse_as_too_large("bytes", limit), service.settings.timeout)
                fields = await self._read_fields(request, headers, body, service.settings.api_key)
                return respond(await self.endpoint(fields, service))
        except TimeoutError:
            raise HTTPException(503, f"It took longer than the limit of {service.settings.timeout:g} s") from None
        except (HTTPException, FstmtError):
            raise
        except Exception as error:
            if is_out_of_memory(error):
                raise HTTPException(503, "The server has not enough memory for this request") from None
            log_fault(error)
            raise HTTPException(500, "The server failed; its log says where") from None
        finally:
            self._in_flight -= 1

    async def _read_fields(self, request: Request, headers: dict[bytes, bytes], body: bytes, key: str | None) -> Fields:
        given = await _parse_body(request, headers.get(b"content-type", b"").lower(), body)
        if query := request.scope["query_string"]:
            given = _parse_form(query) | given
        if key:
            _check_key(key, given.get("api_key") or headers.get(b"authorization", b"").decode("latin-1"))
        if self._takes_files:
            given["base_url"] = str(request.base_url)
        try:
            return self._schema.model_validate(given)
        except ValidationError as error:
            raise refuse_fields(error) from None


def make_router(tag: str) -> APIRouter:
    """A router for POST routes, which the description lists under `tag`."""
    responses: Any = {status: {"model": Error, "description": meaning} for status, meaning in _REFUSALS.items()}
    return APIRouter(tags=[tag], route_class=FieldsRoute, responses=responses)


def _check_key(key: str, given: Any) -> None:
    if not given:
        raise HTTPException(400, "Please contact the server operator to get an API key")
    if not any(hmac.compare_digest(str(given).encode(), each.encode()) for each in (key, f"Bearer {key}")):
        raise HTTPException(403, "Invalid API key")


async def _read_body(request: Request, declared_size: int, limit: int) -> bytes | None:
    """The request's body, or None if it is over the limit and still arriving."""
    body = bytearray()
    while max(declared_size, len(body)) <= limit:
        message = await request.receive()
        if message["type"] != "http.request":
            raise HTTPException(400, "Invalid request: it was cut short")
        body += message.get("body", b"")
        if not message.get("more_body"):
            if len(body) > limit:
                raise refuse_as_too_large("bytes", limit)
            return bytes(body)
    return None


async def _parse_body(request: Request, content_type: bytes, body: bytes) -> dict[str, Any]:
    if content_type.startswith(b"multipart/form-data"):
        return await _parse_multipart(request, body)
    if b"json" not in content_type:
        if body.lstrip().startswith(b"{"):  # as `curl -d` sends it
            raise HTTPException(400, "Invalid request: JSON needs the header Content-Type: application/json")
        return _parse_form(body)
    try:
        given = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise HTTPException(400, f"Invalid JSON format: {error}") from None
    if not isinstance(given, dict):
        raise HTTPException(400, "Invalid JSON format")
    return given if None not in given.values() else {name: each for name, each in given.items() if each is not None}


def _parse_form(encoded: bytes) -> dict[str, Any]:
    try:
        return _gather(parse_qsl(encoded.decode(), True, errors="strict", max_num_fields=_MAX_FORM_FIELDS))
    except UnicodeError:
        raise HTTPException(400, "Invalid request: the form is not UTF-8 text") from None
    except ValueError:
        raise refuse_as_too_large("fields", _MAX_FORM_FIELDS) from None


async def _parse_multipart(request: Request, body: bytes) -> dict[str, Any]:
    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    async def read(part: str | UploadFile) -> str | Upload:
        return part if isinstance(part, str) else Upload(part.filename or "", await part.read())

    async with Request(request.scope, replay).form(max_files=2, max_fields=_MAX_FORM_FIELDS) as form:
        return _gather([(name, await read(part)) for name, part in form.multi_items()])


def _gather(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A form's fields by name. One that is repeated is a list, and one that is left blank is not given."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items() if each != [""]}
