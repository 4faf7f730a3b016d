"""A stand-in apiserver that records what it gets, and fails when told to.

    with Backend(pki) as backend:
        backend.handler = hold             # or any function of a Call; by default, echo
        ...
        call = backend.next_call()
        call.send_head(); call.send(b"half"); call.connection.close()
"""

from __future__ import annotations

import contextlib
import json
import queue
import socket
import threading
from collections.abc import Callable

from OpenSSL import SSL

from support.calls import Call, Connection
from support.message import PATIENCE
from support.pki import KeyPair, Pki
from support.wire import Wire, tls_context

Handler = Callable[[Call], None]

TOKEN_USER = "system:serviceaccount:default:robot"  # of every token
READY = (200, "ok")
ETCD_FAILED = (500, "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n")
STARTING = (500, "[+]ping ok\n[-]poststarthook/rbac/bootstrap-roles failed: reason withheld\n"
                 "readyz check failed\n")
STOPPING = (500, "[+]ping ok\n[-]shutdown failed: reason withheld\nreadyz check failed\n")


def hold(call: Call) -> None:
    """A handler that leaves the answer to the test."""


class Backend:
    """Listens from the start. kubefront's own requests go to `probes` and `reviews`."""

    def __init__(self, pki: Pki, host: str = "127.0.0.1", port: int = 0, *,
                 certificate: KeyPair | None = None, max_streams: int = 100) -> None:
        self.max_streams = max_streams
        self.calls: list[Call] = []
        self.probes: list[Call] = []
        self.reviews: list[Call] = []
        self.connections: list[Connection] = []
        self.faults: list[Exception] = []  # malformed input, and handlers that raised
        self._context = tls_context(certificate or pki.apiserver)
        self._context.set_verify(SSL.VERIFY_PEER, lambda *verdict: True)
        self._context.set_alpn_select_callback(
            lambda _, offered: b"h2" if b"h2" in offered else b"http/1.1")
        self._unclaimed: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._running = threading.Event()
        self._wires: set[Wire] = set()
        self._listener: socket.socket | None = None
        # Bound for life, so that nothing takes the port while the backend is dead.
        self._placeholder = _bind(host, port)
        self.host = host
        self.port: int = self._placeholder.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.behave()

    def behave(self) -> None:
        """Undoes every scripted fault."""
        self.handler: Handler = self.echo
        self.probe_handler: Handler = self.answer_probe
        self.health = {"/readyz": READY, "/healthz": READY}  # other paths get a 404
        self.version = "v1.34.3"
        self.stall_bodies = False  # new calls get no credit until their `resume`
        self.refuse_handshakes = False
        self.start()

    def start(self) -> None:
        self._running.set()
        if not self._listener:
            self._listener = _bind(self.host, self.port)
            self._listener.listen(1024)
            self._acceptor = threading.Thread(
                target=self._accept, args=[self._listener], daemon=True)
            self._acceptor.start()

    def stop_listening(self) -> None:
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None

    def kill(self) -> None:
        """As SIGKILL. `start` brings it back on the same port."""
        self.stop_listening()
        for wire in list(self._wires):
            wire.close()

    def freeze(self) -> None:
        """As SIGSTOP: connections are accepted, and nothing is read or written."""
        self._running.clear()

    def thaw(self) -> None:
        self._running.set()

    def goaway(self) -> None:
        for connection in list(self.connections):
            if connection.protocol == "h2":
                with contextlib.suppress(ConnectionError):
                    connection.goaway()

    def next_call(self, timeout: float = PATIENCE) -> Call:
        """The oldest call that this method has not returned yet."""
        try:
            return self._unclaimed.get(timeout=timeout)
        except queue.Empty:
            raise TimeoutError(f"no request reached {self.address}") from None

    def forget(self) -> None:
        """Drops the records so far."""
        self.calls = []
        self.probes = []
        self.reviews = []
        self.faults = []
        self.connections = [each for each in self.connections if not each.ended.is_set()]
        self._unclaimed = queue.SimpleQueue()

    def echo(self, call: Call) -> None:
        """A 200 with the request's body, or else this backend's address."""
        body = call.wait_complete().body or json.dumps({"backend": self.address}).encode()
        call.respond(200, body, {"content-type": "application/json", "x-backend": self.address})

    def answer_probe(self, call: Call) -> None:
        if call.path == "/version":
            major, minor, _ = self.version.lstrip("v").split(".", 2)
            body = json.dumps({"major": major, "minor": minor, "gitVersion": self.version})
            call.respond(200, body.encode())
        else:
            status, text = self.health.get(call.path, (404, "404 page not found\n"))
            call.respond(status, text.encode(), {"content-type": "text/plain"})

    def close(self) -> None:
        self.kill()
        self._placeholder.close()

    def __enter__(self) -> Backend:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close()
        assert failure or not self.faults, self.faults

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                wire = Wire(listener.accept()[0], self._context, self._running)
                self._wires.add(wire)
                threading.Thread(target=self._serve, args=[wire], daemon=True).start()

    def _serve(self, wire: Wire) -> None:
        try:
            if not self.refuse_handshakes:
                wire.handshake(server=True)
                connection = Connection(wire, self._on_call)
                self.connections.append(connection)
                connection.serve(self.max_streams)
        except ConnectionError:
            pass
        except ValueError as error:
            self.faults.append(error)
        finally:
            wire.close()
            self._wires.discard(wire)

    def _on_call(self, call: Call) -> None:
        is_ours = (call.header("user-agent") or "").startswith("kubefront/")
        if is_ours and call.method == "POST" and call.header("authorization"):
            handler: Handler = _answer_review
            self.reviews.append(call)
        elif is_ours and call.path.endswith("/kubefront-renewal"):
            handler = _answer_without_signer
        elif is_ours:
            handler = self.probe_handler
            self.probes.append(call)
        else:
            handler = self.handler
            call.stalled = self.stall_bodies
            self.calls.append(call)
            self._unclaimed.put(call)
        if handler is not hold:
            threading.Thread(target=self._run, args=[handler, call], daemon=True).start()

    def _run(self, handler: Handler, call: Call) -> None:
        try:
            handler(call)
        except ConnectionError:
            pass
        except Exception as error:
            self.faults.append(error)


def _answer_without_signer(call: Call) -> None:
    call.respond(403, b'{"message": "forbidden"}')


def _answer_review(call: Call) -> None:
    review = {"status": {"userInfo": {"username": TOKEN_USER, "groups": ["system:authenticated"]}}}
    call.wait_complete().respond(201, json.dumps(review).encode())


def _bind(host: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind((host, port))
    return sock
