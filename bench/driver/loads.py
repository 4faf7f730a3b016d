"""The kinds of load. Each sets itself up once, and yields a function that takes one sample."""

import base64
import contextlib
import random
import re
import subprocess
import time
from dataclasses import dataclass
from typing import Callable, Iterator

from driver.proxies import Proxy
from driver.stage import WATCHES_PER_NODE, Failure, Stage, Tool
from support.process import spawn
from support.wait import wait_for

Sampler = Callable[[], float]

OBJECT = ("/api/v1/namespaces/default/configmaps/settings", 1500)
LIST = ("/api/v1/namespaces/default/configmaps", 16 << 20)
TOKEN = base64.urlsafe_b64encode(random.Random(0).randbytes(675)).decode()
WATCHING_NODES = 1000
EVENTS_PER_SECOND = 20000


@dataclass(frozen=True)
class Trial:
    """One proxy before a backend of its own."""

    stage: Stage
    proxy: Proxy
    backend: Tool

    def cpu_per(self, unit: str, wait: Callable[[], object]) -> float:
        """CPU seconds for each of the backend's `requests` or `bytes`, while `wait` runs."""
        work, cpu = self.backend.count(unit), self.proxy.cpu_seconds()
        wait()
        work, cpu = self.backend.count(unit) - work, self.proxy.cpu_seconds() - cpu
        if work == 0:
            raise Failure("no work was done during a sample")
        return cpu / work


def _h2load(trial: Trial, options: list[str], target: tuple[str, int], requests: int) -> float:
    """CPU seconds per reply, in the middle of a run: connections open and close outside it."""
    def progress(share: float) -> None:
        goal = first + share * requests * size
        wait_for(lambda: trial.backend.count("bytes") >= goal or load.poll() is not None,
                 "h2load", 120, 0.01)

    path, size = target
    first = trial.backend.count("bytes")
    with spawn(["h2load", f"--requests={requests}", *options, "--window-bits=22",
                "--connection-inactivity-timeout=20", "--tls13-ciphers=TLS_AES_128_GCM_SHA256",
                "--groups=X25519", f"--header=authorization: Bearer {TOKEN}",
                "--header=accept: application/json, */*", f"https://{trial.proxy.address}{path}"],
               stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as load:
        progress(0.15)
        try:
            return size * trial.cpu_per("bytes", lambda: progress(0.9))
        finally:
            output = load.communicate()[0]
            # h2load sees no status in HAProxy's HTTP/1.1 replies, which lack a reason phrase. The
            # total size still tells, since no error has the size of a right reply.
            statuses = f"({requests}|0)" if "--h1" in options else requests
            expected = (rf" {requests} done, .* 0 errored, 0 timeout\nstatus codes: {statuses} 2xx,"
                        rf" 0 3xx, 0 4xx, 0 5xx\n.*\({requests * size}\) data")
            if not re.search(expected, output):
                raise Failure(f"not every reply was a whole 200:\n{output[-1200:]}")


@contextlib.contextmanager
def token_requests(trial: Trial, target: tuple[str, int], connections: int, streams: int = 1,
                   http1: bool = False) -> Iterator[Sampler]:
    rate = 20000.0 if target == OBJECT else 40.0  # a guess, which each run corrects

    def sample(seconds: float) -> float:
        nonlocal rate
        requests = max(4 * connections * streams, round(rate * seconds / 0.75))
        started = time.monotonic()
        cost = _h2load(trial, options, target, requests)
        rate = requests / (time.monotonic() - started)
        return cost

    options = [f"--clients={connections}", f"--max-concurrent-streams={streams}", *["--h1"] * http1]
    sample(0.3)
    yield lambda: sample(trial.stage.settings.seconds)


def _fleet_sample(trial: Trial, fleet: Tool, seconds: float) -> float:
    fleet.ask("start")
    time.sleep(0.05)
    cost = trial.cpu_per("requests", lambda: time.sleep(seconds))
    fleet.ask("pause")
    fleet.reach("pending", 0)
    return cost


@contextlib.contextmanager
def fleet_requests(trial: Trial, connections: int, **options: int) -> Iterator[Sampler]:
    with trial.stage.fleet(trial.proxy.address, nodes=connections, **options) as fleet:
        fleet.ask("connect")
        fleet.reach("connected", connections)
        _fleet_sample(trial, fleet, 0.3)
        yield lambda: _fleet_sample(trial, fleet, trial.stage.settings.seconds)


@contextlib.contextmanager
def new_connections(trial: Trial) -> Iterator[Sampler]:
    def sample(seconds: float) -> float:
        # Enough certificates that none comes twice, so that no cache of them helps.
        with trial.stage.fleet(trial.proxy.address, work="connections", at_once=16,
                               nodes=round(2000 * (seconds + 0.05))) as fleet:
            return _fleet_sample(trial, fleet, seconds)

    sample(0.1)
    yield lambda: sample(trial.stage.settings.seconds)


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
    def sample(sweeps: int) -> float:
        cpu = trial.proxy.cpu_seconds()
        for _ in range(sweeps):
            expected = fleet.count("changes") + watches
            trial.backend.ask(f"publish {sweep_seconds}")
            time.sleep(sweep_seconds)
            fleet.reach("changes", expected)
        return (trial.proxy.cpu_seconds() - cpu) / (sweeps * watches)

    watches = WATCHING_NODES * WATCHES_PER_NODE
    sweep_seconds = watches / EVENTS_PER_SECOND
    with _watching_fleet(trial, encoding) as fleet:
        _open_watches(trial, fleet)
        sample(1)
        yield lambda: sample(max(1, int(trial.stage.settings.seconds / sweep_seconds)))
