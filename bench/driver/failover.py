"""Faults of real apiservers, as clients see them through kubefront and through HAProxy."""

import time
from dataclasses import dataclass
from typing import Any, Callable

from driver import proxies
from driver.latency import real_upstream
from driver.proxies import Role
from driver.stage import Stage
from support import faults
from support.cluster import Cluster
from support.workload import Tally

# Long enough for HAProxy's two failed checks, a second apart and a second long.
_CHECKS_SECONDS = 5


@dataclass(frozen=True)
class Balancer:
    title: str
    proxy: str
    role: Role


@dataclass(frozen=True)
class Scenario:
    title: str
    run: Callable[[Cluster, str], faults.Outcome | faults.ControllersOutcome]


BALANCERS = {
    "haproxy-l4": Balancer("HAProxy, TCP mode", "haproxy", Role(passthrough=True, faults=True)),
    "haproxy-l7": Balancer("HAProxy, HTTP mode", "haproxy", Role(faults=True)),
    "kubefront": Balancer("kubefront", "kubefront", Role(faults=True)),
}


def _etcd_stalls(cluster: Cluster, address: str) -> faults.Outcome:
    return faults.etcd_stalls(cluster, address, lambda: time.sleep(_CHECKS_SECONDS))


SCENARIOS = {
    "crash": Scenario("Two apiservers get SIGKILL, one after the other", faults.two_crash),
    "freeze": Scenario("One freezes (SIGSTOP)", faults.one_hangs),
    "restart": Scenario("All three restart in turn (SIGTERM)", faults.rolling_restart),
    "watches": Scenario("One dies and one freezes under watches",
                        faults.crash_and_hang_under_watches),
    "etcd-stall": Scenario("etcd stalls, so every `/readyz` fails", _etcd_stalls),
    "etcd-link": Scenario("One apiserver loses its link to etcd", faults.one_loses_etcd),
    "controllers": Scenario("A crash, then a rolling restart, under the controllers",
                            faults.controllers_through_faults),
}


def _plain(value: object) -> object:
    if isinstance(value, Tally):
        return {"done": value.done, "failed": len(value.failures),
                "slowest": round(value.slowest, 3)}
    return round(value, 3) if isinstance(value, float) else value


def measure(stage: Stage, key: str, name: str) -> dict[str, Any]:
    balancer = BALANCERS[name]
    with (Cluster(stage.folder("cluster"), etcd_links=key == "etcd-link",
                  audit=key == "controllers") as cluster,
          proxies.running(stage, balancer.proxy, real_upstream(cluster), balancer.role) as proxy):
        # One round of checks, so that every backend is in use.
        time.sleep(1.5)
        started = time.monotonic()
        outcome = SCENARIOS[key].run(cluster, proxy.address)
        seconds = round(time.monotonic() - started, 1)
    return {"kubernetes": cluster.version, "seconds": seconds,
            **{field: _plain(value) for field, value in vars(outcome).items()}}
