"""kubefront under a simulated fleet: its cost, a backend's death, and a reconnect storm."""

import contextlib
import resource
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, Callable, Iterator

from driver import machine, proxies
from driver.proxies import Proxy, Role
from driver.stage import WATCHES_PER_NODE, Stage, Tool, say
from support.ports import free_address, split_address
from support.wait import wait_for

LEASE_SECONDS = 10
WORKERS = 4
PODS_PER_NODE = 4
WATCHES_PER_POD = 2
_BYSTANDERS = 20
_BYSTANDER_RATE = 200
_RECOVERY_SECONDS = 15


@dataclass(frozen=True)
class _Cluster:
    nodes: int
    backends: list[Tool]
    proxy: Proxy
    fleet: Tool

    @property
    def watches(self) -> int:
        return self.nodes * WATCHES_PER_NODE

    def mib(self) -> float:
        return round(self.proxy.pss_kib() / 1024, 1)


@contextlib.contextmanager
def _cluster(stage: Stage, nodes: int, workers: int = 1) -> Iterator[_Cluster]:
    addresses = [free_address() for _ in range(3)]
    with contextlib.ExitStack() as stack:
        backends = [stack.enter_context(stage.backend(each, bookmarks=1)) for each in addresses]
        proxy = stack.enter_context(proxies.running(
            stage, "kubefront", proxies.static_upstream(stage, *addresses),
            Role(workers=workers, certificates=True)))
        fleet = stack.enter_context(stage.fleet(
            proxy.address, nodes=nodes, watches=WATCHES_PER_NODE, encoding="protobuf",
            work="leases", rate=max(1, nodes // LEASE_SECONDS)))
        yield _Cluster(nodes, backends, proxy, fleet)


def _seconds_until(condition: Callable[[], bool], start: float, limit: float) -> float | None:
    while not condition():
        if time.monotonic() - start > limit:
            return None
        time.sleep(0.05)
    return round(time.monotonic() - start, 2)


def _cores(proxy: Proxy, wait: Callable[[], object]) -> float:
    started, cpu = time.monotonic(), proxy.cpu_seconds()
    wait()
    return round((proxy.cpu_seconds() - cpu) / (time.monotonic() - started), 5)


def _steady(stage: Stage, cluster: _Cluster) -> dict[str, Any]:
    proxy, fleet = cluster.proxy, cluster.fleet
    empty, cpu = cluster.mib(), proxy.cpu_seconds()
    fleet.ask("connect")
    fleet.reach("open_watches", cluster.watches)
    joining = proxy.cpu_seconds() - cpu
    fleet.ask("start")
    time.sleep(1)
    with stage.attached(proxy.pids[0]):
        cores = _cores(proxy, lambda: time.sleep(LEASE_SECONDS))
    return {"nodes": cluster.nodes, "empty_mib": empty, "mib": cluster.mib(),
            "cores": cores, "join_cpu_seconds": round(joining, 3),
            "renewals": fleet.check()["answered"]}


def _kill_backend(cluster: _Cluster) -> dict[str, Any]:
    fleet, (victim, *survivors) = cluster.fleet, cluster.backends
    held, before = victim.count("watches"), fleet.ask("stats")
    # Any watch that is resumed from the wrong version would now repeat this change.
    for backend in cluster.backends:
        backend.ask("publish 2")
    fleet.reach("changes", cluster.watches)
    killed = time.monotonic()
    victim.kill()
    gone = time.monotonic()
    moved = _seconds_until(
        lambda: sum(each.count("watches") for each in survivors) >= cluster.watches, killed, 30)
    for backend in survivors:
        backend.ask("publish 2")
    _seconds_until(lambda: fleet.count("changes") >= 2 * cluster.watches, time.monotonic(), 10)
    fleet.ask("pause")
    _seconds_until(lambda: fleet.count("pending") == 0, time.monotonic(), LEASE_SECONDS)
    after = fleet.ask("stats")
    return {"watches_on_victim": held, "moved_seconds": moved,
            "watches_cut": after["lost_watches"], "wrong_events": after["wrong_events"],
            "missed_events": 2 * cluster.watches - after["changes"],
            "renewals": after["answered"] - before["answered"],
            "renewals_lost": after["lost_requests"] + after["pending"],
            "lost_only_in_flight": after["last_lost_request"] <= gone and not after["pending"]}


def _storm(stage: Stage, cluster: _Cluster, empty_mib: float) -> dict[str, Any]:
    def all_back() -> bool:
        memory.append(cluster.mib())
        time.sleep(0.2)
        stats = fleet.ask("stats")
        return bool(stats["settled"] >= before["settled"] + cluster.nodes
                    and stats["open_watches"] == cluster.watches)

    fleet, memory = cluster.fleet, [cluster.mib()]
    with stage.fleet(cluster.proxy.address, nodes=_BYSTANDERS, rate=_BYSTANDER_RATE) as bystanders:
        bystanders.ask("connect")
        bystanders.reach("connected", _BYSTANDERS)
        bystanders.ask("start")
        started, before = time.monotonic(), fleet.ask("reconnect")
        back = _seconds_until(all_back, started, 60)
        bystanders.ask("pause")
        wait_for(lambda: bystanders.count("pending") == 0, "the established clients' replies")
        served, latency = bystanders.ask("stats"), bystanders.ask("latencies")
    after = fleet.ask("stats")
    fleet.kill()
    left = time.monotonic()
    near_empty = round(empty_mib + (memory[0] - empty_mib) / 10, 1)
    _seconds_until(lambda: cluster.mib() <= near_empty, left, _RECOVERY_SECONDS)
    return {"back_seconds": back, "before_mib": memory[0], "peak_mib": max(memory),
            "connections_dropped": after["lost_connections"] - before["lost_connections"],
            "reads": served["answered"], "latency_ms": latency,
            "reads_lost": served["lost_requests"] + served["lost_connections"],
            "left_mib": cluster.mib(), "left_target_mib": near_empty,
            "left_seconds": round(time.monotonic() - left, 1)}


def small_fleet(stage: Stage) -> dict[str, Any]:
    with _cluster(stage, stage.settings.nodes // 10) as cluster:
        return _steady(stage, cluster)


def large_fleet(stage: Stage) -> dict[str, Any]:
    with _cluster(stage, stage.settings.nodes) as cluster:
        result = _steady(stage, cluster)
        say(f"  {result}\n  killing a backend")
        result["kill"] = _kill_backend(cluster)
        say(f"  {result['kill']}\n  reconnecting all at once")
        result["storm"] = _storm(stage, cluster, result["empty_mib"])
        return result


def spread(stage: Stage) -> dict[str, Any]:
    with _cluster(stage, stage.settings.nodes // 5, WORKERS) as cluster:
        cluster.fleet.ask("connect")
        cluster.fleet.reach("open_watches", cluster.watches)
        counts = machine.clients_per_loop(cluster.proxy.pids[-1],
                                          split_address(cluster.proxy.address)[1])
        return {"connections": counts + [0] * (WORKERS - len(counts))}


def with_pods(stage: Stage, share: float) -> dict[str, Any]:
    """`share` is of the largest size that the descriptor limit allows."""
    nodes = stage.settings.nodes
    while nodes * (1 + PODS_PER_NODE) * 1.3 > resource.getrlimit(resource.RLIMIT_NOFILE)[0]:
        nodes //= 2
    nodes = int(nodes * share)
    pods = nodes * PODS_PER_NODE
    with _cluster(stage, nodes) as cluster, stage.fleet(
            cluster.proxy.address, nodes=pods, watches=WATCHES_PER_POD, encoding="protobuf",
            tokens=1) as fleet:
        alone = _steady(stage, cluster)
        cpu = cluster.proxy.cpu_seconds()
        fleet.ask("connect")
        fleet.reach("open_watches", pods * WATCHES_PER_POD)
        joining = cluster.proxy.cpu_seconds() - cpu
        time.sleep(_RECOVERY_SECONDS)
        cores = _cores(cluster.proxy, lambda: time.sleep(LEASE_SECONDS))
        fleet.check()
        cluster.fleet.check()
        return {"nodes": nodes, "pods": pods, "nodes_mib": alone["mib"], "mib": cluster.mib(),
                "nodes_cores": alone["cores"], "cores": cores,
                "join_cpu_seconds": round(joining, 3),
                "reviews": sum(backend.count("reviews") for backend in cluster.backends)}


STEPS: dict[str, Callable[[Stage], dict[str, Any]]] = {
    "small-fleet": small_fleet, "large-fleet": large_fleet, "spread": spread,
    "few-pods": partial(with_pods, share=0.5), "many-pods": partial(with_pods, share=1)}
