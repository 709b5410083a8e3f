"""uvicorn's HTTP parser, with a bound on headers, which it would otherwise gather without end from anyone."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from motecast.service.limits import MAX_HEAD_BYTES


class Connection(HttpToolsProtocol):
    _head_bytes = 0  # received since a head last ended or a part of a body came

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are larger than the limit of {MAX_HEAD_BYTES // 1024} KiB.")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.scope["has_arrived"] = True  # type: ignore[typeddict-unknown-key]  # the guard then needs no timer
        super().on_message_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
