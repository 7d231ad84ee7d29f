"""Running a server until it is told to stop."""

import logging
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from fstmt.core.errors import FstmtError
from fstmt.formats.languages import Languages
from fstmt.server.app import build_app
from fstmt.server.errors import log
from fstmt.server.language_codes import UNNAMED
from fstmt.server.long_jobs import WarningCollector
from fstmt.server.models import Models, ServedModel
from fstmt.server.protocol import LimitedProtocol
from fstmt.server.service import Service
from fstmt.server.settings import Settings

_BACKLOG = 2048


def serve(
    paths: Sequence[Path],
    languages: Sequence[Languages | None],
    settings: Settings,
    on_ready: Callable[[str], object] = lambda url: None,
) -> None:
    """Serve the models until SIGTERM or Ctrl-C, and then finish the requests that are in flight."""
    with _bind(settings.host, settings.port) as listener:
        models = Models([ServedModel(*each) for each in zip(paths, languages, strict=True)])
        _keep_texts_out_of_log()
        config = uvicorn.Config(
            build_app(Service(models, settings)),
            log_level="warning",
            access_log=False,  # a query may hold a text or a key
            server_header=False,
            http=LimitedProtocol,
            ws="none",
            backlog=_BACKLOG,
            timeout_graceful_shutdown=round(settings.timeout) + 5,
        )
        server = uvicorn.Server(config)
        # Once it has stopped, uvicorn raises the signal again for the earlier handler, which by default would kill us.
        for stop in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop, server.handle_exit)
        listener.listen(_BACKLOG)
        on_ready(_announce(models, listener))
        server.run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """A socket that is bound but does not listen yet, so that a busy port is known before the models are loaded."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    if sys.platform != "win32":  # where it would let two servers share a port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise FstmtError(f"cannot listen on {host}, port {port}: {error.strerror}; see --host and --port") from None
    return listener


def _keep_texts_out_of_log() -> None:
    """Only the server's own messages are printed. The library's, and the form parser's, may quote a request."""
    library = logging.getLogger("fstmt")
    log.handlers, log.propagate = library.handlers, False
    library.handlers, library.propagate = [WarningCollector()], False
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def _announce(models: Models, listener: socket.socket) -> str:
    """Log what is served, and where. Returns the page's address."""
    for model in models.all:
        if UNNAMED in (model.source, model.target):
            log.warning("%s does not name its languages, so it answers for any; name them with --languages", model.path)
        else:
            log.info("%s translates %s to %s.", model.path, model.source, model.target)
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    log.info("Serving on %s (Ctrl-C stops it)", url)
    return url
