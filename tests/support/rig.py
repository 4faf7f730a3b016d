"""kubefront in front of scripted backends."""

from __future__ import annotations

import contextlib
import itertools
import queue
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from support.backend import ETCD_FAILED, READY, Backend, Handler
from support.calls import Call
from support.clients import PROTOCOLS, Client, connect
from support.message import PATIENCE
from support.pki import Pki
from support.proxy import Proxy
from support.wait import wait_for

T = TypeVar("T")

PODS = "/api/v1/namespaces/default/pods"
# Slow to blame a backend for a busy test machine.
PATIENT_HEALTH = {"timeout": "30s", "frozen_after": "30s", "dead_after": "60s"}
# And quick to see a scripted change.
HEALTH = {**PATIENT_HEALTH, "interval": "100ms", "slow_start": "0s"}


class Pairing(NamedTuple):
    client: str
    upstream: str

    def __str__(self) -> str:
        return f"{self.client}-to-{self.upstream}".replace("/", "")


PAIRINGS = [Pairing(*pair) for pair in itertools.product(PROTOCOLS, PROTOCOLS)]


class Rig:
    """Leaving its `with` block closes every client, and asserts that kubefront ends well and
    that no backend met malformed input or a handler that raised.

    The last `dead` backends do not listen at first, or the last `standby` ones are unready until
    `admit`, which keeps the first requests off them. `options` go to `Proxy`.
    """

    def __init__(self, parent: Path, config: Mapping[str, Any] | None = None, *, backends: int = 2,
                 dead: int = 0, standby: int = 0, **options: Any) -> None:
        self.pki = Pki(Path(tempfile.mkdtemp(prefix="pki-", dir=parent)))
        self.alice = self.pki.ca.client("alice", ["developers"])
        self.backends = [Backend(self.pki) for _ in range(backends)]
        for backend in self.backends[backends - dead:]:
            backend.kill()
        self._standby = self.backends[backends - standby:]
        for backend in self._standby:
            backend.health["/readyz"] = ETCD_FAILED
        self._alive = self.backends[:backends - dead - standby]
        settings: dict[str, Any] = {
            "backends": [backend.address for backend in self.backends], "workers": 1,
            "pki": self.pki.folder, **(config or {})}
        settings["health"] = {**HEALTH, **settings.get("health", {})}
        self.proxy = Proxy(parent, settings, ready=False, **options)
        self._clients: list[Client] = []
        self._held: queue.SimpleQueue[Call] = queue.SimpleQueue()

    def __enter__(self) -> Rig:
        with contextlib.ExitStack() as stack:
            stack.callback(self._close_backends)
            stack.enter_context(self.proxy)
            stack.callback(self.close_clients)
            self.wait_state("ready", *self._alive)
            self.wait_state("unready", *self._standby)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)
        assert failure[0] or not self._faults(), self._faults()

    def admit(self, backend: Backend) -> None:
        backend.health["/readyz"] = READY
        backend.start()
        self.wait_state("ready", backend)

    def renew_certificates(self) -> None:
        """Returns once kubefront has found them, so that this is not taken for a later reload."""
        self.pki.renew()
        self.wait(lambda: any(connection.certificate == self.pki.front_proxy.certificate
                              for backend in self.backends for connection in backend.connections),
                  "the new certificates to be used")

    def connect(self, protocol: str = "h2", **options: Any) -> Client:
        """As alice, unless `certificate` says otherwise."""
        options.setdefault("certificate", self.alice)
        address = options.pop("address", self.proxy.address)
        self._clients.append(client := connect(protocol, address, self.pki.ca, **options))
        return client

    def paired(self, pairing: Pairing) -> Client:
        """Certificate users travel upstream over h2, and anonymous ones over HTTP/1.1."""
        certificate = self.alice if pairing.upstream == "h2" else None
        return self.connect(pairing.client, certificate=certificate)

    @property
    def calls(self) -> list[Call]:
        return [call for backend in self.backends for call in backend.calls]

    def owner(self, call: Call) -> Backend:
        return next(backend for backend in self.backends if call in backend.calls)

    def handle(self, handler: Handler) -> None:
        for backend in self.backends:
            backend.handler = handler

    def hold(self) -> None:
        """Leaves the answers to the test, which gets each request from `next_call`."""
        self.handle(self._held.put)

    def next_call(self) -> Call:
        try:
            return self._held.get(timeout=PATIENCE)
        except queue.Empty:
            raise TimeoutError("no request reached a backend") from None

    def fail_once(self, fault: Handler) -> None:
        """The next request meets the fault, wherever it goes. Later ones are echoed."""
        turns = itertools.count()
        self.handle(lambda call: self.owner(call).echo(call) if next(turns) else fault(call))

    def count(self, group: str, key: str = "") -> int:
        """One counter of a group in /status, or the sum of them all."""
        counters = self.proxy.status()[group]
        return int(counters.get(key, 0) if key else sum(counters.values()))

    def wait_count(self, group: str, key: str, least: int = 1) -> None:
        self.wait(lambda: self.count(group, key) >= least, f"{group}.{key} to reach {least}")

    def wait_state(self, state: str, *backends: Backend) -> None:
        if backends:
            self.proxy.wait_state(state, *(backend.address for backend in backends))

    def wait_probes(self, backend: Backend, count: int = 4) -> None:
        """Lets kubefront see, and act on, what the backend answers now."""
        def checks() -> int:
            return sum(probe.path != "/version" for probe in backend.probes)
        goal = checks() + count
        self.wait(lambda: checks() >= goal, "health checks")

    def wait(self, condition: Callable[[], T | None], what: str) -> T:
        return wait_for(condition, what, PATIENCE, interval=0.01)

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def reset(self) -> None:
        """Between two tests: asserts that nothing leaked, and mends the backends."""
        self.close_clients()
        for backend in self.backends:
            backend.behave()
        self.wait(lambda: not any(self._work().values()), "all work to end")
        self.wait_state("ready", *self.backends)
        faults = self._faults()
        self._held = queue.SimpleQueue()
        for backend in self.backends:
            backend.forget()
        assert not faults

    def _faults(self) -> list[Exception]:
        return [fault for backend in self.backends for fault in backend.faults]

    def _work(self) -> dict[str, int]:
        status = self.proxy.status()
        return {"connections": status["connections"], **{
            kind: sum(backend[kind] for backend in status["backends"])
            for kind in ("open_requests", "open_watches", "open_tunnels")}}

    def _close_backends(self) -> None:
        for backend in self.backends:
            backend.close()


def plateau(measure: Callable[[], int], ceiling: int) -> int:
    """Waits until a growing figure stands still, or passes the ceiling."""
    last = -1
    while last != (now := measure()) and now <= ceiling:
        last = now
        time.sleep(0.15)
    return now
