"""`fstmt serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fstmt.cli.options import Threads, parse_name_pair
from fstmt.core.errors import FstmtError

Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to serve on; 0 takes any that is free.")]
DEFAULT_PORT = 5000  # LibreTranslate's


def serve(
    models: Annotated[list[Path], typer.Argument(help="Models, one for each direction.")],
    port: Port = DEFAULT_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a key.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, typer.Option(metavar="KEY", envvar="FSTMT_API_KEY", help="The key that clients must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name by which clients reach it. May be repeated.")
    ] = None,
    languages: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE,TARGET", help="The languages of each model, in order.")
    ] = None,
    suggestions: Annotated[bool, typer.Option("--suggestions", help="Let clients correct the models.")] = False,
    timeout: Annotated[
        float, typer.Option(min=0.001, max=86400, metavar="SECONDS", help="The longest that a request may take.")
    ] = 30,
    threads: Threads = None,
) -> None:
    """Serve models over HTTP, with LibreTranslate's API and a page to try them on."""
    check_server_is_installed()
    from fstmt.server import run
    from fstmt.server.settings import Settings

    if languages and len(languages) != len(models):
        raise typer.BadParameter("give it once for each model, or not at all", param_hint="--languages")
    settings = Settings(host, port, api_key, allow_host or (), suggestions, timeout, threads)
    run.serve(models, list(map(_parse_languages, languages)) if languages else [None] * len(models), settings)


def _parse_languages(names: str) -> tuple[str, str]:
    """The tags for the value of `--languages`."""
    from fstmt.formats.languages import parse_language

    pair = parse_name_pair(names, "--languages") or ("", "")
    source, target = map(parse_language, pair)
    if not (source and target):
        raise typer.BadParameter(f"{pair[bool(source)]!r} is not a language's code or name", param_hint="--languages")
    return source, target


def check_server_is_installed() -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise FstmtError("serving needs the extra called server; in a clone, run: pip install '.[server]'")
