"""Keeping other sites' pages out.

A browser lets any page send a form to loopback, and a page whose DNS name has been pointed here may read the answers
too. The first shows in the Origin header, and the second in the Host header.
"""

import re
import socket
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from fstmt.server.errors import respond
from fstmt.server.settings import Settings, is_address, is_loopback

_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_OWN_SITE = (None, b"same-origin", b"none")


class Guard:
    """Middleware that refuses a request for another host, or from another origin."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._is_public = app, settings.is_public
        names = [settings.host, socket.gethostname(), *settings.allowed_hosts] if settings.is_public else []
        self._names = set(map(str.lower, names))
        self._is_own_host = lru_cache(64)(self._check_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        problem = self._find_problem(scope) if scope["type"] == "http" else None
        await (respond({"error": problem}, 403) if problem else self._app)(scope, receive, send)

    def _find_problem(self, scope: Scope) -> str | None:
        headers = dict(scope["headers"])
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not self._is_own_host(host):
            return "The Host header does not name this server; its owner can add a name with --allow-host"
        is_link_to_page = scope["method"] == "GET" and scope["path"] == "/"
        is_foreign = headers.get(b"sec-fetch-site") not in _OWN_SITE and not is_link_to_page
        if is_foreign or (origin is not None and origin.partition(b"://")[2] != host):
            return "Other sites' pages may not call this server"
        return None

    def _check_host(self, header: bytes) -> bool:
        parts = _HOST_AND_PORT.fullmatch(header.decode("latin-1").lower())
        name = (parts[1] or parts[2]) if parts else ""
        return is_loopback(name) or name in self._names or (self._is_public and is_address(name))
