"""The ASGI application."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

from fstmt.core.errors import FstmtError
from fstmt.server import libretranslate, own_routes
from fstmt.server.errors import answer_refusal
from fstmt.server.guard import Guard
from fstmt.server.service import Service

_PAGE_FILES = {path.name: path for path in Path(__file__).with_name("page").iterdir()}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI's description, with a form wherever it takes JSON."""
        description = super().openapi()
        for operations in description["paths"].values():
            content = operations.get("post", {}).get("requestBody", {}).get("content", {})
            if "application/json" in content:
                content["application/x-www-form-urlencoded"] = content["application/json"]
        return description


def build_app(service: Service) -> FastAPI:
    """The routes and the page, behind the guard."""
    routers = own_routes.gets, libretranslate.posts, own_routes.posts, libretranslate.gets
    app = _App(
        title="fstmt",
        summary="Finite-state translation, through LibreTranslate's API and routes of its own",
        version=version("fstmt"),
        routes=[route for router in routers for route in router.routes],
        lifespan=lambda app: service.running(),
        exception_handlers={HTTPException: answer_refusal, FstmtError: answer_refusal},
        docs_url=None,  # these two pages would fetch scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # it records texts
    )
    app.state.service = service
    app.add_middleware(Guard, settings=service.settings)
    app.add_api_route("/", _send_page, include_in_schema=False)
    app.add_api_route("/page/{name}", _send_page_file, include_in_schema=False)
    return app


async def _send_page() -> FileResponse:
    return await _send_page_file("index.html")


async def _send_page_file(name: str) -> FileResponse:
    if name not in _PAGE_FILES:
        raise HTTPException(404)
    return FileResponse(_PAGE_FILES[name], headers=_PAGE_HEADERS)
