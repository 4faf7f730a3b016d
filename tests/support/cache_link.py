"""A link to etcd that can stall an apiserver's watch caches, while its reads and writes go on."""

import contextlib
import socket
import socketserver
import threading
from typing import Iterator

import hpack

from support.ports import split_address

_DATA, _HEADERS, _WINDOW_UPDATE = 0, 1, 8
_PREFACE_BYTES = 24


def _frames(source: socket.socket, skip: int = 0) -> Iterator[bytes]:
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        if skip:
            yield stream.read(skip)
        while len(head := stream.read(9)) == 9:
            yield head + stream.read(int.from_bytes(head[:3], "big"))


class _Connection:
    def __init__(self, near: socket.socket, far: socket.socket) -> None:
        self._near, self._far = near, far
        self._watches: set[bytes] = set()
        self._held: list[bytes] = []
        self._to_near, self._to_far = threading.Lock(), threading.Lock()

    def carry_requests(self) -> None:
        decoder, frames = hpack.Decoder(), _frames(self._near, _PREFACE_BYTES)
        with contextlib.suppress(OSError):
            self._far.sendall(next(frames, b""))
            for frame in frames:
                if frame[3] == _HEADERS and dict(decoder.decode(frame[9:]))[":path"].endswith(
                        "/Watch"):
                    self._watches.add(frame[5:9])
                with self._to_far:
                    self._far.sendall(frame)
            self._far.shutdown(socket.SHUT_RDWR)

    def carry_responses(self, stall: threading.Event) -> None:
        with contextlib.suppress(OSError):
            for frame in _frames(self._far):
                with self._to_near:
                    if frame[3] != _DATA or frame[5:9] not in self._watches or not (
                            stall.is_set() or self._held):
                        self._near.sendall(frame)
                        continue
                    self._held.append(frame)
                # Or what we hold would use up the window that reads and writes need.
                credit = bytes([0, 0, 4, _WINDOW_UPDATE, 0, 0, 0, 0, 0, 0]) + frame[:3]
                with self._to_far:
                    self._far.sendall(credit)

    def release(self) -> None:
        with self._to_near, contextlib.suppress(OSError):
            self._near.sendall(b"".join(self._held))
            self._held.clear()


class CacheLink(socketserver.ThreadingTCPServer):
    """Give `url` to an apiserver as --etcd-servers."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, etcd_url: str) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._etcd = split_address(etcd_url.removeprefix("http://"))
        self._stall = threading.Event()
        self._connections: set[_Connection] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.socket.close()

    @contextlib.contextmanager
    def stalled(self) -> Iterator[None]:
        self._stall.set()
        try:
            yield
        finally:
            self._stall.clear()
            for connection in list(self._connections):
                connection.release()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with socket.create_connection(self._etcd) as far:
            for each in request, far:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(connection := _Connection(request, far))
            threading.Thread(target=connection.carry_requests, daemon=True).start()
            connection.carry_responses(self._stall)
            self._connections.discard(connection)
