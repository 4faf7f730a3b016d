"""A client's connection on a non-blocking socket, so that one thread can hold thousands."""

import asyncio
import contextlib
import socket
import ssl

from support.ports import split_address
from support.wire import CHUNK


class AsyncWire:
    """Every failure, the end of input too, is an OSError."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket = socket.socket()
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing)
        self._input = bytearray()

    async def connect(self, address: str) -> None:
        await self._loop.sock_connect(self._socket, split_address(address))

    async def handshake(self, finish: bool = True) -> None:
        """Without `finish`, the server gets our certificates, but never the last byte."""
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                await self._loop.sock_sendall(self._socket, self._outgoing.read())
                self._incoming.write(await self._receive_raw())
        flight = self._outgoing.read()
        await self._loop.sock_sendall(self._socket, flight if finish else flight[:-1])

    async def send(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            self._tls.write(data[start:start + CHUNK])
            await self._loop.sock_sendall(self._socket, self._outgoing.read())

    async def read_exactly(self, count: int) -> bytes:
        while len(self._input) < count:
            try:
                if not (data := self._tls.read(16384)):
                    raise ConnectionError("the peer closed the connection")
                self._input += data
            except ssl.SSLWantReadError:
                self._incoming.write(await self._receive_raw())
        data = bytes(self._input[:count])
        del self._input[:count]
        return data

    async def wait_closed(self) -> None:
        """Discards whatever arrives."""
        with contextlib.suppress(OSError):
            while True:
                await self._receive_raw()

    def close(self) -> None:
        self._socket.close()

    async def _receive_raw(self) -> bytes:
        if not (data := await self._loop.sock_recv(self._socket, 65536)):
            raise ConnectionError("the peer closed the connection")
        return data
