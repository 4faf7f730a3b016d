"""HTTP/1.1 and HTTP/2 clients. Each is one connection, and never retries or reconnects.

    with connect("h2", "127.0.0.1:6443", ca_file, certificate=alice) as client:
        client.request("GET", "/version").json()
        client.open("GET", "/api/v1/pods?watch=1").wait_events(3)
        pending = [client.start("GET", "/version") for _ in range(50)]
"""

from __future__ import annotations

import abc
import collections
import contextlib
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from OpenSSL import SSL, crypto

from support import http1, http2
from support.message import PATIENCE, Headers, HeadersLike, Message, header_list, to_text
from support.pki import KeyPair
from support.ports import split_address
from support.wire import Wire, tls_context

PROTOCOLS = ("h2", "http/1.1")
Self = TypeVar("Self", bound="Client")


class Response(Message):
    """`send` continues a request that was started with `end=False`; `cancel` abandons it."""

    def __init__(self, method: str = "GET", stalled: bool = False) -> None:
        super().__init__(stalled)
        self.method = method
        self.status = 0  # until the head arrives
        self.interim: list[int] = []
        self.stream_id = 0
        self.send_piece: Callable[[bytes, bool], None] = lambda data, end: None
        self.cancel: Callable[[], None] = lambda: None

    def send(self, data: bytes, end: bool = False) -> None:
        self.send_piece(data, end)

    def on_status(self, status: int, headers: Headers) -> None:
        if status < 200 and status != 101:
            self.interim.append(status)
            self.on_data(b"")
        else:
            self.status = status
            self.on_head(headers)

    def __repr__(self) -> str:
        return f"{self.status} {super().__repr__()}"


class Client(abc.ABC):
    """A failure to get an answer is an OSError: ConnectionError or TimeoutError."""

    def __init__(self, wire: Wire, headers: Headers) -> None:
        self.wire = wire
        self.headers = headers  # sent with every request
        self._reader = threading.Thread(target=self._read_and_note_fault, daemon=True)
        self._fault: Exception | None = None

    @abc.abstractmethod
    def start(self, method: str, target: str, headers: HeadersLike = (), body: bytes = b"", *,
              end: bool = True, stalled: bool = False) -> Response:
        """Sends a request, and waits for nothing. On HTTP/1.1 a second one is pipelined."""

    @abc.abstractmethod
    def _read(self) -> None:
        """Reads responses until the connection ends."""

    def _read_and_note_fault(self) -> None:
        try:
            self._read()
        except Exception as error:
            self._fault = error

    def open(self, method: str, target: str, headers: HeadersLike = (), body: bytes = b"", *,
             stalled: bool = False, timeout: float = PATIENCE) -> Response:
        """Waits for the head; the body arrives in the background."""
        return self.start(method, target, headers, body, stalled=stalled).wait_head(timeout)

    def request(self, method: str, target: str, headers: HeadersLike = (), body: bytes = b"", *,
                timeout: float = PATIENCE) -> Response:
        """Waits for the whole response."""
        return self.start(method, target, headers, body).wait_complete(timeout)

    def get(self, target: str, headers: HeadersLike = ()) -> Response:
        return self.request("GET", target, headers)

    @property
    def ended(self) -> bool:
        return not self._reader.is_alive()

    def wait_ended(self, timeout: float = PATIENCE) -> None:
        self._reader.join(timeout)
        if not self.ended:
            raise TimeoutError("the connection is still open")

    def close(self) -> None:
        """Fails if the server sent what we could not parse, which else looks like a close."""
        self.wire.close()
        if fault := self._fault:
            self._fault = None
            raise AssertionError("the server's output is malformed") from fault

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Http1Client(Client):
    """After a 101, the response's body is what the tunnel brings, and `wire.send` writes to it."""

    def __init__(self, wire: Wire, headers: Headers) -> None:
        super().__init__(wire, headers)
        self.responses: list[Response] = []  # all that arrived, asked for or not
        self._pending: collections.deque[Response] = collections.deque()
        self._input_ended = False
        self._reader.start()

    def start(self, method: str, target: str, headers: HeadersLike = (), body: bytes = b"", *,
              end: bool = True, stalled: bool = False) -> Response:
        fields = [("Host", "kubernetes"), *self.headers, *header_list(headers)]
        sized = any(name.lower() == "content-length" for name, _ in fields)
        chunked = not sized and not end
        if chunked:
            fields.append(("Transfer-Encoding", "chunked"))
        elif not sized and (body or method in ("POST", "PUT", "PATCH")):
            fields.append(("Content-Length", str(len(body))))

        def framed(data: bytes, last: bool) -> bytes:
            return http1.chunk(data) + (http1.LAST_CHUNK if last else b"") if chunked else data

        request = http1.head(f"{method} {target} HTTP/1.1", fields) + framed(body, end)
        response = self.start_raw(request, Response(method, stalled))
        response.send_piece = lambda data, last: self.wire.send(framed(data, last))
        return response

    def start_raw(self, request: bytes, response: Response | None = None) -> Response:
        response = response or Response()
        response.cancel = self.close
        self._pending.append(response)
        if self._input_ended:
            response.on_end("closed")
        with contextlib.suppress(ConnectionError):  # an early answer may be on its way
            self.wire.send(request)
        return response

    def _read(self) -> None:
        try:
            while True:
                self.wire.wait_for_input()
                if not self._pending:
                    self._pending.append(Response())
                response = self._pending[0]
                self.responses.append(response)
                self._read_response(response)
                self._pending.popleft().on_end("complete")
        except ConnectionError:
            pass
        finally:
            self._input_ended = True
            for response in list(self._pending):
                response.on_end("closed")

    def _read_response(self, response: Response) -> None:
        while not response.has_head:
            status = int(to_text(self.wire.read_line()).split(" ")[1])
            response.on_status(status, http1.read_fields(self.wire))
        if response.method == "HEAD" or response.status in (204, 304):
            return
        if response.status != 101 and http1.is_framed(response):
            http1.read_body(self.wire, response)
        else:
            http1.read_until_closed(self.wire, response)


class Http2Client(Client):
    """Any thread may start requests. It does not hold back at the peer's stream limit."""

    def __init__(self, wire: Wire, headers: Headers, window: int = 1 << 20) -> None:
        super().__init__(wire, headers)
        self.session = http2.Session(wire, self._on_headers)
        self._awaiting_head: dict[int, Response] = {}
        self._next_stream_id = 1
        self._start_lock = threading.RLock()
        self.session.greet({http2.INITIAL_WINDOW_SIZE: window}, http2.PREFACE)
        self._reader.start()

    def start(self, method: str, target: str, headers: HeadersLike = (), body: bytes = b"", *,
              end: bool = True, stalled: bool = False) -> Response:
        fields = [(name.lower(), value) for name, value in self.headers + header_list(headers)]
        if body and end and "content-length" not in dict(fields):
            fields.append(("content-length", str(len(body))))
        response = self.start_raw(self.pseudo_headers(method, target) + fields, end and not body,
                                  Response(method, stalled))
        if body:
            with contextlib.suppress(ConnectionError):  # an early answer may be on its way
                response.send(body, end)
        return response

    @staticmethod
    def pseudo_headers(method: str, target: str) -> Headers:
        return [(":method", method), (":scheme", "https"), (":authority", "kubernetes"),
                (":path", target)]

    def start_raw(self, fields: Headers, end: bool = True,
                  response: Response | None = None) -> Response:
        """Sends exactly these fields."""
        with self._start_lock:
            response = self.reserve_stream(response)
            with contextlib.suppress(ConnectionError):
                self.wire.send(http2.header_frames(response.stream_id, fields, end))
        return response

    def reserve_stream(self, response: Response | None = None) -> Response:
        """For a request whose frames the caller writes to `wire`."""
        response = response or Response()
        with self._start_lock:
            stream_id = response.stream_id = self._next_stream_id
            self._next_stream_id += 2
        response.send_piece = lambda data, end: self.session.send_data(stream_id, data, end)
        response.cancel = lambda: self.session.reset(stream_id, http2.CANCEL)
        self._awaiting_head[stream_id] = response
        self.session.attach(stream_id, response)
        return response

    def _on_headers(self, stream_id: int, headers: Headers) -> None:
        if response := self._awaiting_head.get(stream_id):
            response.on_status(int(headers[0][1]), headers[1:])
            if response.has_head:
                del self._awaiting_head[stream_id]

    def _read(self) -> None:
        self.session.run()


def dial(address: str, ca: Path | KeyPair, *, alpn: str = "",
         certificate: KeyPair | None = None, preamble: bytes = b"", source: str = "",
         tls12: bool = False, timeout: float = PATIENCE, name: str = "") -> Wire:
    """A TLS connection. The server's chain is verified, but not its names.

    `preamble` goes before the handshake; `source` is the IP address to connect from; `name` is
    the one to ask for.
    """
    context = tls_context(certificate)
    if isinstance(ca, KeyPair):
        context.get_cert_store().add_cert(crypto.X509.from_cryptography(ca.certificate))
    else:
        context.load_verify_locations(str(ca))
    context.set_verify(SSL.VERIFY_PEER)
    if alpn:
        context.set_alpn_protos([alpn.encode()])
    if tls12:
        context.set_max_proto_version(SSL.TLS1_2_VERSION)
    origin = (source, 0) if source else None
    wire = Wire(socket.create_connection(split_address(address), timeout, origin), context)
    try:
        wire.send_raw(preamble)
        wire.handshake(server=False, timeout=timeout, name=name)
    except OSError:
        wire.close()
        raise
    return wire


def connect(protocol: str, address: str, ca: Path | KeyPair, *,
            certificate: KeyPair | None = None, token: str = "", preamble: bytes = b"",
            source: str = "", tls12: bool = False, timeout: float = PATIENCE,
            name: str = "") -> Client:
    """`protocol` is "h2", "http/1.1", or "" for HTTP/1.1 with no ALPN."""
    wire = dial(address, ca, alpn=protocol, certificate=certificate, preamble=preamble,
                source=source, tls12=tls12, timeout=timeout, name=name)
    if wire.alpn != protocol:
        wire.close()
        raise ConnectionError(f"asked for {protocol!r} by ALPN, and got {wire.alpn!r}")
    headers = [("Authorization", f"Bearer {token}")] if token else []
    return Http2Client(wire, headers) if protocol == "h2" else Http1Client(wire, headers)
