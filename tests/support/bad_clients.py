"""What each kind of badly behaved client does on one connection. `support.bad_load` runs them."""

import abc
import asyncio
import collections
import functools
import itertools
import secrets
import ssl
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import hpack

from support import http1, http2
from support.async_wire import AsyncWire
from support.clients import Http2Client
from support.message import Headers


@dataclass
class Visit:
    """One connection. `seen` counts "status N", "reset N" and "goaway N" for all of its kind."""

    wire: AsyncWire
    seen: collections.Counter[str]
    note_delivered: Callable[[], None]  # the client has done its worst, and now only keeps it up


@dataclass(frozen=True, kw_only=True)
class BadClient(abc.ABC):
    connections: int
    protocol: str = "h2"
    certificate: tuple[Path, Path] | None = None  # and its key
    reconnects: ClassVar[int] = 2  # for each connection

    @abc.abstractmethod
    async def misbehave(self, visit: Visit) -> None:
        """Goes on until the server closes the connection."""

    def tls(self) -> ssl.SSLContext:
        """It does not verify the server, which would only slow the load."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.set_alpn_protocols([self.protocol])
        if self.certificate:
            context.load_cert_chain(*self.certificate)
        return context


class _Http2:
    """Just enough of a client to count answers."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._decoder = hpack.Decoder()
        self._stream_ids = itertools.count(1, 2)
        self._unanswered: set[int] = set()

    async def greet(self, window: int = 1 << 20) -> None:
        await self._visit.wire.handshake()
        settings = struct.pack("!HI", http2.INITIAL_WINDOW_SIZE, window)
        await self._visit.wire.send(
            http2.PREFACE + http2.frame(http2.SETTINGS, payload=settings)
            + http2.frame(http2.WINDOW_UPDATE, payload=struct.pack("!I", 1 << 30)))

    async def request(self, blocks: list[bytes], end: bool = True) -> None:
        """One request for each header block."""
        frames = []
        for block, stream_id in zip(blocks, self._stream_ids):
            self._unanswered.add(stream_id)
            frames.append(_header_frames(stream_id, block, http2.END_STREAM if end else 0))
        await self._visit.wire.send(b"".join(frames))

    async def read_answers(self) -> None:
        while self._unanswered:
            await self._read_frame()

    async def read_until_closed(self) -> None:
        while True:
            await self._read_frame()

    async def _read_frame(self) -> None:
        wire, seen = self._visit.wire, self._visit.seen
        start = await wire.read_exactly(9)
        kind, flags, stream_id = struct.unpack("!BBI", start[3:])
        payload = await wire.read_exactly(int.from_bytes(start[:3], "big"))
        if kind == http2.HEADERS:
            seen[f"status {self._decoder.decode(payload)[0][1]}"] += 1
            self._unanswered.discard(stream_id)
        elif kind == http2.RST_STREAM and stream_id in self._unanswered:
            seen[f"reset {int.from_bytes(payload, 'big')}"] += 1
            self._unanswered.remove(stream_id)
        elif kind == http2.GOAWAY:
            seen[f"goaway {int.from_bytes(payload[4:8], 'big')}"] += 1
        elif kind in (http2.SETTINGS, http2.PING) and not flags & http2.ACK:
            await wire.send(http2.frame(kind, http2.ACK, 0, payload if kind == http2.PING else b""))


def _block(method: str, target: str, headers: Headers | None = None) -> bytes:
    return http2.header_block(Http2Client.pseudo_headers(method, target) + (headers or []))


def _header_frames(stream_id: int, block: bytes, flags: int, finish: bool = True) -> bytes:
    frames = []
    for start in range(0, len(block), http2.FRAME_BYTES):
        stop = start + http2.FRAME_BYTES
        last = http2.END_HEADERS if finish and stop >= len(block) else 0
        kind, first = (http2.CONTINUATION, 0) if start else (http2.HEADERS, flags)
        frames.append(http2.frame(kind, first | last, stream_id, block[start:stop]))
    return b"".join(frames)


@dataclass(frozen=True, kw_only=True)
class TinyFields(BadClient):
    """Sends heads that are small on the wire, and huge at Go's 32 bytes a field."""

    fields: int = 45_000
    reconnects = 100

    async def misbehave(self, visit: Visit) -> None:
        if self.protocol == "h2":
            await self._over_http2(visit)
        else:
            await self._over_http1(visit)

    async def _over_http2(self, visit: Visit) -> None:
        block = _block("GET", "/version") + http2.header_block([("a", "b")]) * self.fields
        session = _Http2(visit)
        await session.greet()
        for _ in range(1000):
            await session.request([block])
            await session.read_answers()
            visit.note_delivered()
            await asyncio.sleep(0.05)

    async def _over_http1(self, visit: Visit) -> None:
        await visit.wire.handshake()
        await visit.wire.send(b"GET /version HTTP/1.1\r\nHost: kubernetes\r\nConnection: close\r\n"
                              + b"a:b\r\n" * self.fields + b"\r\n")
        status_line = await visit.wire.read_exactly(len("HTTP/1.1 200"))
        visit.seen[f"status {int(status_line[-3:])}"] += 1
        visit.note_delivered()
        await visit.wire.wait_closed()


@dataclass(frozen=True, kw_only=True)
class ZeroWindow(BadClient):
    """Asks for two-byte responses, and gives no credit for them."""

    requests: int = 1000
    reconnects = 1

    async def misbehave(self, visit: Visit) -> None:
        session = _Http2(visit)
        await session.greet(window=0)
        await session.request([_block("GET", "/livez?exclude=etcd")] * self.requests)
        await session.read_answers()
        visit.note_delivered()
        await session.read_until_closed()


@dataclass(frozen=True, kw_only=True)
class UnfinishedHead(BadClient):
    """Sends 250 KiB of a head, and never its end."""

    async def misbehave(self, visit: Visit) -> None:
        if self.protocol == "h2":
            await _Http2(visit).greet()
        else:
            await visit.wire.handshake()
        await visit.wire.send(self._head)
        visit.note_delivered()
        await visit.wire.wait_closed()

    @functools.cached_property
    def _head(self) -> bytes:
        fields = [(f"x-{number}", "x" * 10230) for number in range(25)]
        if self.protocol == "h2":
            return _header_frames(1, _block("GET", "/version", fields), 0, finish=False)
        return http1.head("GET /version HTTP/1.1", [("Host", "kubernetes"), *fields])[:-2]


@dataclass(frozen=True, kw_only=True)
class LargeChain(BadClient):
    """Presents its certificates, and then stalls just before or after the handshake's end."""

    finish_handshake: bool = False

    async def misbehave(self, visit: Visit) -> None:
        await visit.wire.handshake(self.finish_handshake)
        visit.note_delivered()
        await visit.wire.wait_closed()


@dataclass(frozen=True, kw_only=True)
class BadEscapes(BadClient):
    """Keeps asking for a path that an apiserver cannot parse."""

    async def misbehave(self, visit: Visit) -> None:
        session = _Http2(visit)
        await session.greet()
        for _ in range(5000):
            await session.request([_block("GET", "/a%zz")] * 50)
            await session.read_answers()
            visit.note_delivered()
            await asyncio.sleep(0.05)


@dataclass(frozen=True, kw_only=True)
class UnfinishedBodies(BadClient):
    """Starts writes with no credential that works, and never sends their bodies."""

    requests: int = 1000
    made_up_tokens: bool = False

    async def misbehave(self, visit: Visit) -> None:
        session = _Http2(visit)
        await session.greet()
        await session.request([self._head() for _ in range(self.requests)], end=False)
        visit.note_delivered()
        await session.read_until_closed()

    def _head(self) -> bytes:
        token = [("authorization", f"Bearer {secrets.token_hex()}")] if self.made_up_tokens else []
        return _block("POST", "/api/v1/namespaces/default/configmaps",
                      [("content-type", "application/json"), ("content-length", "1000"), *token])


@dataclass(frozen=True, kw_only=True)
class AnonymousWatches(BadClient):
    """Opens watches that the cluster allows to anyone."""

    target: str
    requests: int = 1000

    async def misbehave(self, visit: Visit) -> None:
        session = _Http2(visit)
        await session.greet()
        await session.request([_block("GET", self.target)] * self.requests)
        visit.note_delivered()
        await session.read_until_closed()


@dataclass(frozen=True, kw_only=True)
class Idle(BadClient):
    """Connects, perhaps as far as HTTP/2's greeting, and asks for nothing."""

    greets: bool = True

    async def misbehave(self, visit: Visit) -> None:
        if self.greets:
            await _Http2(visit).greet()
        visit.note_delivered()
        await visit.wire.wait_closed()
