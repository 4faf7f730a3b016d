"""An HTTP/2 session for either side. Unlike a library's, it will send what the RFC forbids."""

from __future__ import annotations

import contextlib
import struct
import threading
from collections.abc import Callable
from functools import partial

import hpack

from support.message import PATIENCE, Headers, Message, to_bytes, to_text
from support.wire import Wire

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY = range(8)
WINDOW_UPDATE, CONTINUATION = 8, 9
END_STREAM, ACK, END_HEADERS = 1, 1, 4
NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, FLOW_CONTROL_ERROR = range(4)
FRAME_SIZE_ERROR, REFUSED_STREAM, CANCEL, COMPRESSION_ERROR, ENHANCE_YOUR_CALM = 6, 7, 8, 9, 11
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE, ENABLE_CONNECT_PROTOCOL = 3, 4, 8
FRAME_BYTES = 16384
DEFAULT_WINDOW = 65535


def frame(kind: int, flags: int = 0, stream_id: int = 0, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream_id) + payload


def reset_frame(stream_id: int, code: int = CANCEL) -> bytes:
    return frame(RST_STREAM, 0, stream_id, struct.pack("!I", code))


def header_block(headers: Headers) -> bytes:
    """Plain literals, which need no state, so that blocks may be sent in any order."""
    def literal(text: str) -> bytes:
        data = to_bytes(text)
        return bytes(hpack.hpack.encode_integer(len(data), 7)) + data
    return b"".join(b"\0" + literal(name) + literal(value) for name, value in headers)


def header_frames(stream_id: int, headers: Headers, end: bool, piece: int = FRAME_BYTES) -> bytes:
    block = header_block(headers)
    frames = []
    for start in range(0, len(block), piece):
        flags = END_HEADERS if start + piece >= len(block) else 0
        flags |= END_STREAM if end and start == 0 else 0
        kind = CONTINUATION if start else HEADERS
        frames.append(frame(kind, flags, stream_id, block[start:start + piece]))
    return b"".join(frames)


class Session:
    """`run` reads frames until the connection ends. Any thread may send."""

    def __init__(self, wire: Wire, on_headers: Callable[[int, Headers], None]) -> None:
        self.wire = wire
        self.peer_settings: dict[int, int] = {}
        self.goaway: tuple[int, int] | None = None  # last stream id, error code
        self.pings = 0
        self.ping_acks = 0
        self.ended = False
        self._on_headers = on_headers
        self._decoder = hpack.Decoder(max_header_list_size=1 << 24)
        self._streams: dict[int, Message] = {}
        self._windows = {0: DEFAULT_WINDOW}  # what we may send; 0 is the connection
        self._unacknowledged = 0
        self._changed = threading.Condition()

    def greet(self, settings: dict[int, int], preface: bytes = b"") -> None:
        payload = b"".join(struct.pack("!HI", *setting) for setting in settings.items())
        self.wire.send(preface + frame(SETTINGS, payload=payload)
                       + frame(WINDOW_UPDATE, payload=struct.pack("!I", 1 << 30)))

    def attach(self, stream_id: int, message: Message) -> None:
        message.give_credit = partial(self._give_credit, stream_id)
        with self._changed:
            self._streams[stream_id] = message
            self._windows[stream_id] = self.peer_settings.get(INITIAL_WINDOW_SIZE, DEFAULT_WINDOW)
            if self.ended:
                message.on_end("closed")

    def send_data(self, stream_id: int, data: bytes, end: bool) -> None:
        """Waits for credit. Raises ConnectionError once the stream or connection is gone."""
        rest = memoryview(data)
        while rest:
            count = self._take_credit(stream_id, len(rest))
            pieces = [rest[i:min(i + FRAME_BYTES, count)] for i in range(0, count, FRAME_BYTES)]
            rest = rest[count:]
            last = END_STREAM if end and not rest else 0
            self.wire.send(b"".join(
                frame(DATA, last if piece is pieces[-1] else 0, stream_id, bytes(piece))
                for piece in pieces))
        if end and not data:
            self.wire.send(frame(DATA, END_STREAM, stream_id))

    def reset(self, stream_id: int, code: int) -> None:
        self._end_stream(stream_id, code)
        self.wire.send(reset_frame(stream_id, code))

    def send_goaway(self, last_stream_id: int, code: int = NO_ERROR) -> None:
        self.wire.send(frame(GOAWAY, payload=struct.pack("!II", last_stream_id, code)))

    def ping(self) -> None:
        """Returns when the peer has answered, and so has read all that came before."""
        acks = self.ping_acks
        self.wire.send(frame(PING, payload=bytes(8)))
        self.wait(lambda: self.ping_acks > acks)

    def wait(self, condition: Callable[[], object], timeout: float = PATIENCE) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.ended, timeout):
                raise TimeoutError("still waiting for an HTTP/2 frame")
            if not condition():
                raise ConnectionError(f"the connection ended; GOAWAY: {self.goaway}")

    def run(self) -> None:
        try:
            while True:
                self._handle(*self._read_frame())
        except ConnectionError:
            pass
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()
            for message in list(self._streams.values()):
                message.on_end("closed")

    def _read_frame(self) -> tuple[int, int, int, bytes]:
        start = self.wire.read_exactly(9)
        kind, flags, stream_id = struct.unpack("!BBI", start[3:])
        return kind, flags, stream_id, self.wire.read_exactly(int.from_bytes(start[:3], "big"))

    def _handle(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == DATA:
            self._read_data(stream_id, payload)
        elif kind == HEADERS:
            self._read_headers(stream_id, flags, payload)
        elif kind == RST_STREAM:
            self._end_stream(stream_id, int.from_bytes(payload, "big"))
        else:
            with self._changed:
                self._note(kind, flags, stream_id, payload)
                self._changed.notify_all()
            if kind in (PING, SETTINGS) and not flags & ACK:
                self._send_if_open(frame(kind, ACK, 0, payload if kind == PING else b""))
        if kind in (DATA, HEADERS) and flags & END_STREAM and stream_id in self._streams:
            self._streams[stream_id].on_end("complete")

    def _note(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == SETTINGS:
            before = self.peer_settings.get(INITIAL_WINDOW_SIZE, DEFAULT_WINDOW)
            for setting, value in struct.iter_unpack("!HI", payload):
                self.peer_settings[setting] = value
            for stream in self._windows.keys() - {0}:
                self._windows[stream] += (
                    self.peer_settings.get(INITIAL_WINDOW_SIZE, DEFAULT_WINDOW) - before)
        elif kind == WINDOW_UPDATE and stream_id in self._windows:
            self._windows[stream_id] += int.from_bytes(payload, "big")
        elif kind == PING:
            self.ping_acks += flags & ACK
            self.pings += not flags & ACK
        elif kind == GOAWAY:
            last_stream_id, code = struct.unpack("!II", payload[:8])
            self.goaway = (last_stream_id, code)

    def _read_data(self, stream_id: int, payload: bytes) -> None:
        self._unacknowledged += len(payload)
        if self._unacknowledged > 1 << 24:
            self._give_credit(0, self._unacknowledged)
            self._unacknowledged = 0
        if (message := self._streams.get(stream_id)) and not message.ending:
            message.on_data(payload)

    def _read_headers(self, stream_id: int, flags: int, block: bytes) -> None:
        while not flags & END_HEADERS:
            _, flags, _, more = self._read_frame()
            block += more
        headers = [(to_text(bytes(name)), to_text(bytes(value)))
                   for name, value in self._decoder.decode(block, raw=True)]
        if (message := self._streams.get(stream_id)) and message.has_head:
            message.trailers = headers
        else:
            self._on_headers(stream_id, headers)

    def _end_stream(self, stream_id: int, code: int) -> None:
        with self._changed:
            self._windows.pop(stream_id, None)
            message = self._streams.pop(stream_id, None)
            self._changed.notify_all()
        if message:
            message.on_end("reset", code)

    def _take_credit(self, stream_id: int, wanted: int) -> int:
        def credit() -> int:
            return min(self._windows[0], self._windows[stream_id], wanted)
        with self._changed:
            self._changed.wait_for(
                lambda: self.ended or stream_id not in self._windows or credit() > 0)
            if self.ended or stream_id not in self._windows:
                raise ConnectionError("the stream is gone")
            count = credit()
            self._windows[0] -= count
            self._windows[stream_id] -= count
            return count

    def _give_credit(self, stream_id: int, count: int) -> None:
        self._send_if_open(frame(WINDOW_UPDATE, 0, stream_id, struct.pack("!I", count)))

    def _send_if_open(self, data: bytes) -> None:
        # What the peer sent before it closed must still be read.
        with contextlib.suppress(ConnectionError):
            self.wire.send(data)
