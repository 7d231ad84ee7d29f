"""Translated files that wait to be fetched. They are held in memory, so nothing is left on disk."""

import asyncio
import secrets
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from fstmt.server.errors import refuse_as_busy

KEPT_SECONDS = 600
MAX_BYTES, MAX_FILES = 200_000_000, 10_000


class Downloads:
    """Files by tokens that cannot be guessed."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[str, bytes]] = {}
        self._fetched: set[str] = set()

    def add(self, name: str, data: bytes) -> str:
        """Keep a file for a while, and return its token. Only files that have been fetched are dropped for room."""
        if not self._has_room(len(data)):
            for token in list(self._fetched):
                self._drop(token)
        if not self._has_room(len(data)):
            raise refuse_as_busy("files waiting to be fetched")
        token = secrets.token_urlsafe(24)
        self._files[token] = name, data
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self._drop, token)
        return token

    def send(self, token: str) -> Response:
        """The file as an attachment, so that a browser never runs a translated page as one of ours."""
        if token not in self._files:
            raise HTTPException(404, f"There is no such file; a translation is kept for {KEPT_SECONDS // 60} minutes")
        name, data = self._files[token]
        self._fetched.add(token)
        escaped = quote(name, safe="")
        headers = {
            "Content-Disposition": f"attachment; filename=\"{escaped}\"; filename*=UTF-8''{escaped}",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(data, headers=headers, media_type="application/octet-stream")

    def _has_room(self, size: int) -> bool:
        return len(self._files) < MAX_FILES and size + sum(len(data) for _, data in self._files.values()) <= MAX_BYTES

    def _drop(self, token: str) -> None:
        self._files.pop(token, None)
        self._fetched.discard(token)
