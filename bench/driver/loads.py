"""The kinds of load. Each sets itself up once, and yields a function that takes one sample.

A sample is a short burst between two pauses, so that the proxies can take turns faster than the
machine's speed drifts.
"""

import base64
import contextlib
import random
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from typing import Callable, Iterator, Mapping

from driver.proxies import Proxy
from driver.stage import WATCHES_PER_NODE, Failure, Stage, Tool
from support.process import spawn

Sampler = Callable[[], float]

OBJECT = ("/api/v1/namespaces/default/configmaps/settings", 1500)
LIST = ("/api/v1/namespaces/default/configmaps", 16 << 20)
TOKEN = base64.urlsafe_b64encode(random.Random(0).randbytes(675)).decode()
WATCHING_NODES = 1000
EVENTS_PER_SECOND = 20000  # the rate of bench_backend's `trickle`
_SETTLE = 0.008  # for what is in flight at a pause


@dataclass(frozen=True)
class Trial:
    """One proxy before a backend of its own."""

    stage: Stage
    proxy: Proxy
    backend: Tool

    def cpu_per(self, unit: str, burst: Callable[[], object]) -> float:
        """CPU seconds for each of the backend's `requests` or `bytes`, over one burst."""
        for _ in range(20):
            work, cpu = self.backend.count(unit), self.proxy.cpu_seconds()
            burst()
            if work := self.backend.count(unit) - work:
                return (self.proxy.cpu_seconds() - cpu) / work
        raise Failure("no work was done during a sample")


def take_turns(samplers: Mapping[str, Sampler], rounds: int,
               factor: float) -> dict[str, list[float]]:
    """Samples each in every round, in an order that rotates."""
    names = list(samplers)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for first in range(rounds):
        for turn in range(len(names)):
            name = names[(first + turn) % len(names)]
            samples[name].append(round(samplers[name]() * factor, 2))
    return samples


class _H2load:
    """One run of h2load, which is stopped between its bursts."""

    def __init__(self, address: str, options: list[str], target: tuple[str, int]) -> None:
        path, self._size = target
        self._requests = 60_000 if target == OBJECT else 120
        self._http1 = "--h1" in options
        self._process = spawn(
            ["h2load", f"--requests={self._requests}", *options, "--window-bits=22",
             "--connection-inactivity-timeout=60", "--tls13-ciphers=TLS_AES_128_GCM_SHA256",
             "--groups=X25519", f"--header=authorization: Bearer {TOKEN}",
             "--header=accept: application/json, */*", f"https://{address}{path}"],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.total_bytes = self._requests * self._size

    def burst(self, seconds: float) -> None:
        self._process.send_signal(signal.SIGCONT)
        time.sleep(seconds)
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(_SETTLE)

    def finish(self) -> None:
        self._process.send_signal(signal.SIGCONT)
        output = self._process.communicate()[0]
        # h2load sees no status in HAProxy's HTTP/1.1 replies, which lack a reason phrase. The
        # total size still tells, since no error has the size of a right reply.
        statuses = f"({self._requests}|0)" if self._http1 else self._requests
        expected = (rf" {self._requests} done, .* 0 errored, 0 timeout\nstatus codes: {statuses} "
                    rf"2xx, 0 3xx, 0 4xx, 0 5xx\n.*\({self.total_bytes}\) data")
        if not re.search(expected, output):
            raise Failure(f"not every reply was a whole 200:\n{output[-1200:]}")


@contextlib.contextmanager
def token_requests(trial: Trial, target: tuple[str, int], connections: int, streams: int = 1,
                   http1: bool = False) -> Iterator[Sampler]:
    """Samples the middle of each run: connections open and close outside it."""
    options = [f"--clients={connections}", f"--max-concurrent-streams={streams}", *["--h1"] * http1]
    first = trial.backend.count("bytes")
    load = _H2load(trial.proxy.address, options, target)

    def progress() -> float:
        return (trial.backend.count("bytes") - first) / load.total_bytes

    def sample() -> float:
        nonlocal load, first
        if progress() > 0.8:
            load.finish()
            first = trial.backend.count("bytes")
            load = _H2load(trial.proxy.address, options, target)
        while progress() < 0.05:
            trial.cpu_per("bytes", lambda: load.burst(0.05))
        return target[1] * trial.cpu_per("bytes", lambda: load.burst(trial.stage.settings.seconds))

    try:
        sample()
        yield sample
    finally:
        load.finish()


def _fleet_sample(trial: Trial, fleet: Tool, seconds: float) -> float:
    def burst() -> None:
        fleet.ask("start")
        time.sleep(seconds)
        fleet.ask("pause")
        time.sleep(_SETTLE)
        fleet.reach("pending", 0)
        fleet.reach("connecting", 0)

    return trial.cpu_per("requests", burst)


@contextlib.contextmanager
def fleet_requests(trial: Trial, connections: int, seconds: float = 0,
                   **options: object) -> Iterator[Sampler]:
    with trial.stage.fleet(trial.proxy.address, nodes=connections, **options) as fleet:
        fleet.ask("connect")
        fleet.reach("connected", connections)
        _fleet_sample(trial, fleet, 0.3)
        yield lambda: _fleet_sample(trial, fleet, seconds or trial.stage.settings.seconds)


@contextlib.contextmanager
def new_connections(trial: Trial, group: str = "X25519", **options: object) -> Iterator[Sampler]:
    settings = trial.stage.settings
    # Enough certificates that none comes twice, so that no cache of them helps.
    nodes = round((2500 * settings.seconds + 16) * settings.rounds) + 500
    with trial.stage.fleet(trial.proxy.address, work="connections", at_once=16,
                           nodes=nodes, group=group, **options) as fleet:
        _fleet_sample(trial, fleet, 0.1)
        yield lambda: _fleet_sample(trial, fleet, settings.seconds)


def _watching_fleet(trial: Trial, encoding: str) -> Tool:
    return trial.stage.fleet(trial.proxy.address, nodes=WATCHING_NODES, watches=WATCHES_PER_NODE,
                             encoding=encoding)


def _open_watches(trial: Trial, fleet: Tool) -> None:
    """Each starts with one event, since nginx holds back a response's head until it has data."""
    trial.backend.ask("publish 0")
    fleet.ask("connect")
    fleet.reach("changes", WATCHING_NODES * WATCHES_PER_NODE)


@contextlib.contextmanager
def idle_watches(trial: Trial) -> Iterator[Sampler]:
    """KiB per node. A proxy gives only one sample."""
    def sample() -> float:
        # The fleet starts first, because it takes a share of the libraries' pages.
        with _watching_fleet(trial, "protobuf") as fleet:
            before = trial.proxy.pss_kib()
            _open_watches(trial, fleet)
            time.sleep(1)
            fleet.check()
            return (trial.proxy.pss_kib() - before) / WATCHING_NODES

    yield sample


@contextlib.contextmanager
def events(trial: Trial, encoding: str) -> Iterator[Sampler]:
    def sample(seconds: float) -> float:
        count = round(seconds * EVENTS_PER_SECOND)
        expected, cpu = fleet.count("changes") + count, trial.proxy.cpu_seconds()
        trial.backend.ask(f"trickle {count}")
        time.sleep(seconds + _SETTLE)
        fleet.reach("changes", expected)
        return (trial.proxy.cpu_seconds() - cpu) / count

    with _watching_fleet(trial, encoding) as fleet:
        _open_watches(trial, fleet)
        sample(0.5)
        yield lambda: sample(trial.stage.settings.seconds)
