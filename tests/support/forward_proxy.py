"""An HTTP CONNECT and SOCKS5 proxy on one port, which wants the login `me:secret`."""

from __future__ import annotations

import base64
import contextlib
import select
import socket
import socketserver
import threading
from collections.abc import Iterator

from support.ports import split_address

LOGIN = b"me:secret"


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0
    server: ForwardProxy

    def handle(self) -> None:
        target = self._socks5() if self.rfile.read(1) == b"\5" else self._connect()
        if not target:
            return
        self.server.targets.append(target)
        with contextlib.suppress(OSError), socket.create_connection(split_address(target)) as far:
            other = {self.connection: far, far: self.connection}
            while True:
                ready = select.select(list(other), [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                other[ready].sendall(data)

    def _counted(self) -> bytes:
        return self.rfile.read(self.rfile.read(1)[0])

    def _connect(self) -> str | None:
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        admitted = base64.b64encode(LOGIN) in head
        self.wfile.write(b"HTTP/1.1 %s\r\n\r\n" % (b"200 OK" if admitted else b"407 Log in"))
        return head.split()[1].decode() if admitted else None

    def _socks5(self) -> str | None:
        self._counted()
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        admitted = self._counted() + b":" + self._counted() == LOGIN
        self.wfile.write(b"\1\0" if admitted else b"\1\1")
        if not admitted:
            return None
        request = self.rfile.read(10)  # for an IPv4 address
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return f"{socket.inet_ntoa(request[4:8])}:{int.from_bytes(request[8:], 'big')}"


class ForwardProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.targets: list[str] = []


@contextlib.contextmanager
def forward_proxy() -> Iterator[ForwardProxy]:
    with ForwardProxy() as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
