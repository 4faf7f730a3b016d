"""A TCP relay on loopback."""

import contextlib
import select
import socket
import socketserver
import threading
import time
from typing import Iterator

from support.ports import split_address


@contextlib.contextmanager
def relayed(address: str, latency: float = 0) -> Iterator[int]:
    """Gives a port of 127.0.0.1 whose connections go on to `address`, `latency` seconds late."""
    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            time.sleep(latency)
            with (contextlib.suppress(OSError),
                  socket.create_connection(split_address(address)) as far):
                other = {self.request: far, far: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
