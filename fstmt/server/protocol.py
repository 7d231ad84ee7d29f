"""A limit on headers, which uvicorn's fast parser would gather without end, before any key is checked."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fstmt.server.settings import MAX_HEADER_BYTES


class LimitedProtocol(HttpToolsProtocol):
    """Closes a connection that sends too much that is not a body. The routes limit the bodies."""

    _bytes_since_body = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._bytes_since_body += len(data)
        super().data_received(data)
        if self._bytes_since_body > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._bytes_since_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_since_body = 0
        super().on_message_complete()
