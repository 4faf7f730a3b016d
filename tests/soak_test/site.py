"""One kubefront with its backends and its traffic, and what the soak does to them."""

import collections
import ctypes
import os
import random
import signal
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from support.pki import Pki
from support.proxy import Proxy
from support.wait import wait_for

MIB = 1 << 20
MEMORY_SLACK = 16 * MIB
CONFIG = {"workers": 4}
# ASan keeps freed memory on purpose. A small quarantine is full by the end of the warm-up.
ENVIRONMENT = {"ASAN_OPTIONS": "quarantine_size_mb=16:allocator_release_to_os_interval_ms=500"}
_PR_SET_CHILD_SUBREAPER = 36


class Backend(Protocol):
    address: str

    def kill(self) -> None: ...

    def start(self) -> None: ...

    def freeze(self) -> None: ...

    def thaw(self) -> None: ...


class Usage(NamedTuple):
    memory: int
    descriptors: int

    def __str__(self) -> str:
        return f"{self.memory / MIB:.1f} MiB, {self.descriptors} descriptors"


class Traffic(Protocol):
    def running(self) -> AbstractContextManager[None]:
        """Leaving the block closes every connection."""

    def change(self) -> None:
        """Gives every watch an event."""

    def check(self, restarted: bool) -> None:
        """After each round, with every backend ready."""


class Site:
    def __init__(self, name: str, proxy: Proxy, pki: Pki, backends: Sequence[Backend]) -> None:
        self.name = name
        self.proxy = proxy
        self.counts: collections.Counter[str] = collections.Counter()
        self.restarting = False
        self._pki = pki
        self._backends = backends
        self._loaded_seconds = 0.0
        # So that each new process becomes our child when the old one exits.
        assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0

    def soak(self, traffic: Traffic, seconds: float) -> bool:
        """A new process would hide growth, so the hot restarts come in the first quarter."""
        cold = self._usage()
        with traffic.running():
            self._run(traffic, seconds / 4, restarts=True)
            self._run(traffic, seconds / 4)
        warm = self._rest(cold)
        with traffic.running():
            self._run(traffic, seconds / 2)
        final = self._rest(cold)

        self._say(f"{self.counts['requests'] / self._loaded_seconds:.0f} requests a second; "
                  + ", ".join(f"{count} {what}" for what, count in sorted(self.counts.items())))
        self._say(f"at rest: {cold} at the start; {warm} halfway; {final} at the end")
        return final.descriptors <= cold.descriptors and final.memory <= warm.memory + MEMORY_SLACK

    def _run(self, traffic: Traffic, seconds: float, restarts: bool = False) -> None:
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            self.restarting = restarts and self.counts["rounds"] % 4 == 0
            self._fail_a_backend(traffic)
            self._hot_restart() if self.restarting else self._reload()
            traffic.change()
            traffic.check(self.restarting)
            self.restarting = False
            self.counts["rounds"] += 1
            if self.counts["rounds"] % 10 == 0:
                self._say(f"{self.counts['requests']} requests so far, {self._usage()}")
        self._loaded_seconds += time.monotonic() - start

    def _fail_a_backend(self, traffic: Traffic) -> None:
        victim = random.choice(self._backends)
        fault, begin, end = random.choice([("kills", victim.kill, victim.start),
                                           ("freezes", victim.freeze, victim.thaw)])
        time.sleep(random.uniform(0.5, 2))
        traffic.change()
        begin()
        traffic.change()
        time.sleep(random.uniform(0.1, 2.5))
        end()
        self.proxy.wait_state("ready")
        self.counts[fault] += 1

    def _reload(self) -> None:
        addresses = [backend.address for backend in self._backends]
        if random.randrange(3) == 0:
            before = self.proxy.status()["reloads"]
            self._pki.renew()
            wait_for(lambda: bool(self.proxy.status()["reloads"] > before), "new certificates")
            self.counts["renewals"] += 1
            return
        for chosen in random.sample(addresses, 2), addresses:
            assert self.proxy.reload({"backends": chosen,
                                      "balance": random.choice(["auto", "request", "connection"])})
            self.counts["reloads"] += 1
        wait_for(lambda: self.proxy.each_backend("state") == ["ready"] * len(addresses),
                 "the removed backend to return")

    def _hot_restart(self) -> None:
        """The old process looks for leaks as it exits."""
        daemon = self.proxy.daemon
        daemon.signal(signal.SIGUSR2)
        assert daemon.wait() == 0, daemon.log()[-8000:]
        daemon.process.pid, daemon.process.returncode = self.proxy.status()["pid"], None
        self.counts["hot restarts"] += 1

    def _rest(self, cold: Usage) -> Usage:
        """Idle connections to backends close after 45 s."""
        deadline = time.monotonic() + 75
        while self._usage().descriptors > cold.descriptors and time.monotonic() < deadline:
            time.sleep(1)
        return self._usage()

    def _usage(self) -> Usage:
        """The least of a few samples, since a probe or a read of the pki folder may be open."""
        process = Path(f"/proc/{self.proxy.pid}")
        counts = []
        for _ in range(3):
            counts.append(len(os.listdir(process / "fd")))
            time.sleep(0.1)
        pages = int((process / "statm").read_text().split()[1])
        return Usage(pages * os.sysconf("SC_PAGE_SIZE"), min(counts))

    def _say(self, text: str) -> None:
        print(f"{time.strftime('%T')} {self.name}: {text}", flush=True)
