"""A TLS connection that one thread reads while others write, freeze or close it."""

from __future__ import annotations

import contextlib
import math
import select
import socket
import struct
import threading
import time
from typing import Any

from cryptography import x509
from OpenSSL import SSL, crypto

from support.pki import KeyPair

CHUNK = 256 * 1024
_MODE_NO_AUTO_CHAIN = 8


def tls_context(pair: KeyPair | None) -> Any:
    """pyOpenSSL, because Python's own ssl cannot accept a client certificate unverified."""
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_options(SSL.OP_NO_TICKET)
    context.set_mode(_MODE_NO_AUTO_CHAIN)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    if pair:
        context.use_certificate(crypto.X509.from_cryptography(pair.certificate))
        context.use_privatekey(crypto.load_privatekey(crypto.FILETYPE_PEM, pair.key_pem))
        for link in pair.chain[1:]:
            context.add_extra_chain_cert(crypto.X509.from_cryptography(link))
    return context


class Wire:
    """Every failure, the end of input too, is a ConnectionError.

    While `running` is clear, no byte moves, as in a stopped process.
    """

    def __init__(self, sock: socket.socket, context: Any, running: threading.Event | None = None):
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.closed = False
        self._socket = sock
        self._tls = SSL.Connection(context, None)
        self._running = running
        self._input = bytearray()
        self._state_lock = threading.Lock()  # never held while waiting
        self._send_lock = threading.Lock()

    def handshake(self, server: bool, timeout: float = math.inf, name: str = "") -> None:
        deadline = time.monotonic() + timeout
        if server:
            self._tls.set_accept_state()
        else:
            self._tls.set_connect_state()
        if name:
            self._tls.set_tlsext_host_name(name.encode())
        while True:
            try:
                self._tls.do_handshake()
                return self.send(b"")
            except SSL.WantReadError:
                self.send(b"")
                self._tls.bio_write(self._receive_raw(deadline))
            except SSL.Error as error:
                raise ConnectionError(f"TLS handshake failed: {error}") from error

    @property
    def alpn(self) -> str:
        return bytes(self._tls.get_alpn_proto_negotiated()).decode()

    @property
    def tls_version(self) -> str:
        return str(self._tls.get_protocol_version_name())

    @property
    def peer_certificate(self) -> x509.Certificate | None:
        certificate = self._tls.get_peer_certificate()
        return certificate.to_cryptography() if certificate else None

    def wait_for_input(self) -> None:
        if not self._input:
            self._fill()

    def read_some(self, most: int = CHUNK) -> bytes:
        self.wait_for_input()
        data = bytes(self._input[:most])
        del self._input[:most]
        return data

    def read_exactly(self, count: int) -> bytes:
        while len(self._input) < count:
            self._fill()
        return self.read_some(count) if count else b""

    def read_line(self) -> bytes:
        """Up to a CRLF, which is dropped."""
        while (end := self._input.find(b"\r\n")) < 0:
            self._fill()
        return self.read_some(end + 2)[:-2]

    def send(self, data: bytes) -> None:
        with self._send_lock:
            records = bytearray()
            with self._state_lock:
                try:
                    if data:
                        self._tls.sendall(data)
                    while True:
                        records += self._tls.bio_read(min(len(data) + 4096, CHUNK))
                except SSL.WantReadError:
                    pass
                except SSL.Error as error:
                    raise ConnectionError(f"TLS failed: {error}") from error
            self.send_raw(bytes(records))

    def send_raw(self, data: bytes) -> None:
        """Bytes beneath TLS."""
        rest = memoryview(data)
        while rest:
            self._wait_until_running()
            try:
                with self._state_lock:
                    rest = rest[self._socket.send(rest):]
            except BlockingIOError:
                self._poll(select.POLLOUT, 100)
            except OSError as error:
                raise ConnectionError(str(error)) from error

    def close_write(self) -> None:
        with self._state_lock:
            self._tls.shutdown()
        self.send(b"")
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self, reset: bool = False) -> None:
        """With a FIN, or with an RST."""
        with self._state_lock:
            self.closed = True
            with contextlib.suppress(OSError):
                if reset:
                    linger = struct.pack("ii", 1, 0)
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                self._socket.shutdown(socket.SHUT_RD if reset else socket.SHUT_RDWR)
            self._socket.close()

    def _fill(self) -> None:
        before = len(self._input)
        while True:
            try:
                with self._state_lock:
                    while True:
                        self._input += self._tls.recv(16384)
            except SSL.Error as error:
                if len(self._input) > before:
                    return
                if not isinstance(error, SSL.WantReadError):
                    raise ConnectionError(f"TLS ended: {error}") from error
            records = self._receive_raw()
            with self._state_lock:
                self._tls.bio_write(records)

    def _receive_raw(self, deadline: float = math.inf) -> bytes:
        while time.monotonic() < deadline:
            self._wait_until_running()
            try:
                with self._state_lock:
                    data = self._socket.recv(CHUNK)
            except BlockingIOError:
                self._poll(select.POLLIN, 1000)
                continue
            except OSError as error:
                raise ConnectionError(str(error)) from error
            if not data:
                raise ConnectionError("the peer closed the connection")
            return data
        raise TimeoutError("the peer is silent")

    def _wait_until_running(self) -> None:
        while self._running and not self.closed and not self._running.wait(0.1):
            pass

    def _poll(self, events: int, milliseconds: int) -> None:
        if (descriptor := self._socket.fileno()) >= 0:
            poller = select.poll()
            poller.register(descriptor, events)
            poller.poll(milliseconds)
