"""As much of a SPDY/3.1 server as `kubectl exec` and its kin need.

Kubernetes clients open their streams in a fixed order, so their headers are never read.
"""

import asyncio
import struct
import zlib

_SYN_STREAM, _SYN_REPLY, _PING = 1, 2, 6
_CONTROL, _VERSION, _FIN = 1 << 31, 3, 1


class Stream:
    def __init__(self, session: "Session", number: int) -> None:
        self._session = session
        self._number = number
        self.incoming = asyncio.StreamReader()

    async def send(self, data: bytes, end: bool = False) -> None:
        await self._session.send_frame(self._number, _FIN if end else 0, data)


class Session:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._deflater = zlib.compressobj()
        self._streams: dict[int, Stream] = {}
        self.opened: asyncio.Queue[Stream] = asyncio.Queue()

    async def send_frame(self, first_word: int, flags: int, payload: bytes) -> None:
        self._writer.write(struct.pack(">II", first_word, flags << 24 | len(payload)) + payload)
        await self._writer.drain()

    async def receive(self) -> None:
        """Runs until the peer closes the connection."""
        try:
            while True:
                word, second = struct.unpack(">II", await self._reader.readexactly(8))
                payload = await self._reader.readexactly(second & 0xFFFFFF)
                if word & _CONTROL:
                    await self._on_control(word & 0xFFFF, payload)
                    continue
                self._streams[word].incoming.feed_data(payload)
                if second >> 24 & _FIN:
                    self._streams[word].incoming.feed_eof()
        except (asyncio.IncompleteReadError, OSError):
            return

    async def _on_control(self, kind: int, payload: bytes) -> None:
        if kind == _PING:
            await self._send_control(_PING, payload)
        elif kind == _SYN_STREAM:
            number = int.from_bytes(payload[:4], "big")
            self._streams[number] = Stream(self, number)
            no_headers = self._deflater.compress(bytes(4)) + self._deflater.flush(zlib.Z_SYNC_FLUSH)
            await self._send_control(_SYN_REPLY, payload[:4] + no_headers)
            self.opened.put_nowait(self._streams[number])

    async def _send_control(self, kind: int, payload: bytes) -> None:
        await self.send_frame(_CONTROL | _VERSION << 16 | kind, 0, payload)
