"""Faults of real apiservers, as seen by clients of any balancer at `address`.

The tests assert on the outcomes, and the benchmark prints them beside HAProxy's. Each scenario
starts from a healthy cluster of three with `etcd_links`; call `cluster.heal()` after it.
"""

import contextlib
import time
from dataclasses import dataclass, field
from typing import Callable, ContextManager, Iterator

from support.clients import Response
from support.cluster import Cluster
from support.controllers import Controllers
from support.wait import wait_for
from support.workload import ConfigMaps, Tally, Traffic, connect_user

WATCHES = 30


@dataclass
class Outcome:
    reads: Tally = field(default_factory=Tally)
    writes: Tally = field(default_factory=Tally)
    repeated_writes: int = 0
    lost_writes: int = 0
    intact_watches: int = 0  # of WATCHES: open, with every event once and in order
    watch_delay: float = 0  # seconds from the last change until they all had it


@dataclass
class ControllersOutcome:
    kept_leases: bool
    lists_at_start: int
    lists_after_crash: int
    lists_after_restarts: int


def _outcome(traffic: Traffic) -> Outcome:
    return Outcome(traffic.reads, traffic.writes, *traffic.stored())


def _watches_outcome(maps: ConfigMaps, watches: list[Response]) -> Outcome:
    started = time.monotonic()
    intact = maps.intact(watches)
    return Outcome(intact_watches=intact, watch_delay=time.monotonic() - started)


@contextlib.contextmanager
def watched(cluster: Cluster, address: str) -> Iterator[tuple[ConfigMaps, list[Response]]]:
    """Watches with a connection each. Changes are made through the last apiserver."""
    maps = ConfigMaps(cluster.apiservers[-1])
    with contextlib.ExitStack() as clients:
        watches = [clients.enter_context(connect_user(cluster, address)).open("GET", maps.watch)
                   for _ in range(WATCHES)]
        maps.churn(3)
        assert maps.intact(watches) == WATCHES, "watches fail before any fault"
        yield maps, watches


def two_crash(cluster: Cluster, address: str) -> Outcome:
    """Two apiservers get SIGKILL, one after the other."""
    with Traffic(cluster, address) as traffic:
        for victim in cluster.apiservers[:2]:
            traffic.carry_on()
            victim.kill()
        traffic.carry_on()
    return _outcome(traffic)


def one_hangs(cluster: Cluster, address: str,
              hang: ContextManager[object] | None = None) -> Outcome:
    """The first apiserver gets SIGSTOP, or suffers `hang` instead, under reads."""
    with Traffic(cluster, address, writers=0) as traffic:
        traffic.carry_on()
        with hang or cluster.apiservers[0].daemon.frozen():
            traffic.carry_on(100)
    return Outcome(traffic.reads)


def rolling_restart(cluster: Cluster, address: str) -> Outcome:
    """Each apiserver in turn gets SIGTERM and is started again."""
    with Traffic(cluster, address) as traffic:
        traffic.carry_on()
        for apiserver in cluster.apiservers:
            apiserver.restart()
            traffic.carry_on()
    return _outcome(traffic)


def crash_and_hang_under_watches(cluster: Cluster, address: str) -> Outcome:
    with watched(cluster, address) as (maps, watches):
        cluster.apiservers[0].kill()
        maps.churn(10)
        cluster.apiservers[1].freeze()
        maps.churn(10)
        return _watches_outcome(maps, watches)


def etcd_stalls(cluster: Cluster, address: str, noticed: Callable[[], object]) -> Outcome:
    """Twenty cached reads while etcd is frozen. `noticed` waits for the balancer's checks."""
    reads = Tally()
    with watched(cluster, address) as (maps, watches):
        with cluster.etcd.frozen():
            wait_for(lambda: not cluster.apiservers[0].ready(), "/readyz to fail")
            noticed()
            for _ in range(20):
                reads.done += 1
                try:
                    with connect_user(cluster, address) as client:
                        response = client.get(f"{maps.path}?resourceVersion=0")
                    reads.failures += [repr(response)] if response.status != 200 else []
                except OSError as error:
                    reads.failures.append(repr(error))
        cluster.heal()
        maps.churn(3)
        return Outcome(reads, intact_watches=maps.intact(watches))


def one_loses_etcd(cluster: Cluster, address: str) -> Outcome:
    with watched(cluster, address) as (maps, watches), cluster.apiservers[0].etcd_link.frozen():
        maps.churn(10)
        return _watches_outcome(maps, watches)


def controllers_through_faults(cluster: Cluster, address: str) -> ControllersOutcome:
    """A crash, then a rolling restart, under real controllers. Needs `audit=True`."""
    with Controllers(cluster, address) as controllers:
        holders, counts = controllers.holders(), [0, controllers.lists()]

        def settle() -> None:
            try:
                controllers.wait_until_working()
            except AssertionError:
                if controllers.running:
                    raise

        cluster.apiservers[0].kill()
        settle()
        counts.append(controllers.lists())
        cluster.heal()
        for apiserver in cluster.apiservers:
            apiserver.restart()
            settle()
        counts.append(controllers.lists())
        return ControllersOutcome(controllers.running and controllers.holders() == holders,
                                  *(after - before for before, after in zip(counts, counts[1:])))
