"""Refusals, in the body that LibreTranslate gives them."""

import asyncio
import logging
import traceback
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

log = logging.getLogger("fstmt.server")

_OVER_A_LIMIT = {"too_long", "string_too_long", "less_than_equal"}  # pydantic's names
_PLAINER = {"string_pattern_mismatch": "this is no language's code", "extra_forbidden": "there is no such field"}


def respond(content: Any, status: int = 200, headers: Any = None) -> Response:
    """A JSON response."""
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def refuse_as_too_large(what: str, limit: int) -> HTTPException:
    return HTTPException(413, f"Invalid request: it exceeds the limit of {limit:,} {what}")


def refuse_as_busy(what: str) -> HTTPException:
    return HTTPException(429, f"Slowdown: there are too many {what}", {"Retry-After": "1"})


def refuse_fields(error: ValidationError) -> HTTPException:
    """The refusal for the first field that is missing, wrong or too large."""
    first = error.errors(include_url=False, include_input=False)[0]
    name = ".".join(map(str, first["loc"]))
    if first["type"] in ("missing", "string_too_short", "too_short"):
        return HTTPException(400, f"Invalid request: missing {name} parameter")
    problem = _PLAINER.get(first["type"], first["msg"])
    return HTTPException(413 if first["type"] in _OVER_A_LIMIT else 400, f"Invalid request: {name}: {problem}")


async def answer_refusal(request: Request, refusal: Exception) -> Response:
    """The response to an HTTPException, or to a FstmtError, which is always the client's to put right."""
    if isinstance(refusal, HTTPException):
        return respond({"error": refusal.detail}, refusal.status_code, refusal.headers)
    return respond({"error": str(refusal)}, 400)


class EarlyRefusal(Response):
    """A refusal that is sent before the request has all arrived, and then discards the rest of it, for up to `seconds`.

    Many clients read nothing until they have sent all, and would see only a broken connection if it were closed.
    """

    def __init__(self, refusal: HTTPException, seconds: float) -> None:
        super().__init__(to_json({"error": refusal.detail}), refusal.status_code, refusal.headers, "application/json")
        self._seconds = seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})


def log_fault(error: BaseException) -> None:
    """Log where the server failed. The error's message is left out, as it may quote a user's text."""
    log.error("a request failed with %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
