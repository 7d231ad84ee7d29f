"""How a server is set up, and the limits that it puts on requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from fstmt.core.errors import FstmtError

MAX_HEADER_BYTES = MAX_BODY_BYTES = 1_000_000
MAX_UPLOAD_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_LINES = 2000
MAX_NBEST = 100
MAX_WORK = 1_000_000  # a request's characters, times the translations that it wants of each text
MAX_LINE_CHARACTERS = 100_000  # a line may be one sentence, whose search cannot be stopped
MAX_TEXT_CHARACTERS = 10_000  # in one text that is to be aligned, constrained or explained
MAX_COMPLETED_CHARACTERS = 2000  # in a text and in its prefix, as time and memory grow with their product
MAX_TERMS = 10_000
MAX_REQUESTS, MAX_UPLOADS = 512, 16  # in flight


@dataclass(frozen=True)
class Settings:
    """The options of `fstmt serve`. Those that would open the server to others without a key are refused."""

    host: str = "127.0.0.1"
    port: int = 5000
    api_key: str | None = None
    allowed_hosts: Sequence[str] = ()  # further names by which clients reach it
    suggestions: bool = False
    timeout: float = 30.0  # seconds
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.is_public and not self.api_key:
            opened = f"--allow-host {self.allowed_hosts[0]}" if is_loopback(self.host) else f"--host {self.host}"
            raise FstmtError(f"{opened} lets other machines in, so it needs a key; set FSTMT_API_KEY or --api-key")
        for name in self.allowed_hosts:
            if {":", "/"} & set(name) and not is_address(name):
                raise FstmtError(f"--allow-host takes a name alone, with no scheme, port or path, and not {name}")
        if self.api_key is not None and not self.api_key.strip():  # as from a variable that is not set
            raise FstmtError("the API key is blank")

    @property
    def is_public(self) -> bool:
        """Whether other machines are meant to reach it."""
        return bool(self.allowed_hosts) or not is_loopback(self.host)


def is_address(host: str) -> bool:
    """Whether this is an IP address, and not a name."""
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)
