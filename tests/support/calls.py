"""The connections of a scripted backend, and the requests that arrive on them."""

from __future__ import annotations

import abc
import http
import threading
from collections.abc import Callable
from urllib.parse import parse_qsl

from support import http1, http2
from support.message import Ending, Headers, HeadersLike, Message, header_list, to_text
from support.pki import common_name
from support.wire import Wire

JSON = {"content-type": "application/json"}


class Call(Message, abc.ABC):
    """One request, and the means to answer it from any thread."""

    def __init__(self, connection: Connection, method: str, target: str) -> None:
        super().__init__()
        self.connection = connection
        self.method = method
        self.target = target
        self.path, _, query = target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.answered = False
        self.abandoned = threading.Event()  # reset or closed before the answer was whole

    @property
    def open(self) -> bool:
        return not self.answered and not self.abandoned.is_set()

    def respond(self, status: int = 200, body: bytes = b"", headers: HeadersLike = JSON) -> None:
        length = [] if status in (204, 304) else [("content-length", str(len(body)))]
        self.send_head(status, header_list(headers) + length)
        self.send(b"" if self.method == "HEAD" else body, end=True)

    @abc.abstractmethod
    def send_head(self, status: int = 200, headers: HeadersLike = JSON) -> None:
        """Starts a streamed response."""

    @abc.abstractmethod
    def send(self, data: bytes, end: bool = False) -> None:
        """Waits while the reader gives no credit."""

    @abc.abstractmethod
    def reset(self, code: int = http2.INTERNAL_ERROR) -> None:
        """RST_STREAM; on HTTP/1.1, the connection closes."""

    def on_end(self, ending: Ending, reset_code: int | None = None) -> None:
        if ending != "complete" and not self.answered:
            self.abandoned.set()
        super().on_end(ending, reset_code)


class Http1Call(Call):
    """With an Upgrade header, all that follows the head counts as its body."""

    _chunked = False

    def send_head(self, status: int = 200, headers: HeadersLike = JSON) -> None:
        fields = header_list(headers)
        bodiless = status < 200 or status in (204, 304) or self.method == "HEAD"
        self._chunked = not bodiless and "content-length" not in dict(fields)
        if self._chunked:
            fields.append(("transfer-encoding", "chunked"))
        start_line = f"HTTP/1.1 {status} {http.HTTPStatus(status).phrase}"
        self.connection.wire.send(http1.head(start_line, fields))

    def send(self, data: bytes, end: bool = False) -> None:
        self.answered = end
        if self._chunked:
            data = http1.chunk(data) + (http1.LAST_CHUNK if end else b"")
        self.connection.wire.send(data)

    def reset(self, code: int = http2.INTERNAL_ERROR) -> None:
        self.connection.close()


class Http2Call(Call):
    def __init__(self, connection: Connection, stream_id: int, headers: Headers) -> None:
        super().__init__(connection, dict(headers)[":method"], dict(headers).get(":path", ""))
        self.stream_id = stream_id

    def send_head(self, status: int = 200, headers: HeadersLike = JSON) -> None:
        fields = [(":status", str(status))]
        fields += [(name.lower(), value) for name, value in header_list(headers)]
        self.connection.wire.send(http2.header_frames(self.stream_id, fields, end=False))

    def send(self, data: bytes, end: bool = False) -> None:
        self.answered = end
        self.connection.session.send_data(self.stream_id, data, end)

    def reset(self, code: int = http2.INTERNAL_ERROR) -> None:
        self.connection.session.reset(self.stream_id, code)


class Connection:
    """`client` is the CN of the peer's certificate, or None if it sent none."""

    def __init__(self, wire: Wire, on_call: Callable[[Call], None]) -> None:
        self.wire = wire
        self.protocol = wire.alpn or "http/1.1"
        self.certificate = wire.peer_certificate
        self.client = common_name(self.certificate) if self.certificate else None
        self.session = http2.Session(wire, self._on_headers)  # used only with h2
        self.last_stream_id = 0
        self.ended = threading.Event()
        self._on_call = on_call
        self._goaway_id: int | None = None

    def close(self, reset: bool = False) -> None:
        self.wire.close(reset)

    def goaway(self, last_stream_id: int | None = None) -> None:
        """Later streams are ignored, as by a real server."""
        self._goaway_id = self.last_stream_id if last_stream_id is None else last_stream_id
        self.session.send_goaway(self._goaway_id)

    def serve(self, max_streams: int) -> None:
        try:
            if self.protocol == "h2":
                self.wire.read_exactly(len(http2.PREFACE))
                self.session.greet({http2.MAX_CONCURRENT_STREAMS: max_streams,
                                    http2.INITIAL_WINDOW_SIZE: 256 * 1024})
                self.session.run()
            else:
                self._serve_http1()
        finally:
            self.ended.set()

    def _on_headers(self, stream_id: int, headers: Headers) -> None:
        if self._goaway_id is not None and stream_id > self._goaway_id:
            return
        self.last_stream_id = stream_id
        call = Http2Call(self, stream_id, headers)
        self.session.attach(stream_id, call)
        call.on_head(headers)
        self._on_call(call)

    def _serve_http1(self) -> None:
        call = None
        try:
            while True:
                method, target, _ = to_text(self.wire.read_line()).split(" ")
                headers = http1.read_fields(self.wire)
                call = Http1Call(self, method, target)
                call.on_head(headers)
                self._on_call(call)
                if call.header("upgrade"):
                    http1.read_until_closed(self.wire, call)
                    return
                http1.read_body(self.wire, call)
                call.on_end("complete")
        finally:
            if call:
                call.on_end("closed")
