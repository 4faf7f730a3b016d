"""A storm of lists on real apiservers, and what it does to other clients."""

import contextlib
import json
import re
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median, quantiles
from typing import Any, Callable

from driver import machine, proxies
from driver.failover import Balancer
from driver.latency import real_upstream
from driver.proxies import Role
from driver.stage import Failure, Stage
from support import large_lists
from support.clients import Client, connect
from support.cluster import Cluster
from support.controllers import Controllers
from support.large_lists import GROUP, MAPS
from support.process import spawn
from support.workload import JSON

OBJECTS = 2000
CONNECTIONS = 200
SECONDS = 30
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
_STARTS = 3

BALANCERS = {
    "haproxy-l4": Balancer("HAProxy, TCP mode", "haproxy", Role(passthrough=True, workers=2)),
    "unqueued": Balancer("kubefront, `queue_lists: false`", "kubefront",
                         Role(workers=2, config="queue_lists: false")),
    "kubefront": Balancer("kubefront", "kubefront", Role(workers=2)),
}


def _read_and_renew(client: Client, name: str, goes_on: Callable[[], bool]) -> list[float | None]:
    """The milliseconds of each request, or None for one that failed."""
    lease = json.dumps({"spec": {"holderIdentity": name, "leaseDurationSeconds": 40}})
    times: list[float | None] = []
    while goes_on():
        renewal = lease.replace(name, f"{name}-{len(times)}").encode()
        for method, path, body in ("GET", f"{MAPS}/map-0", b""), (
                "PATCH", f"{_LEASES}/{name}", renewal):
            started, succeeded = time.monotonic(), False
            with contextlib.suppress(OSError):
                headers = {"Content-Type": "application/merge-patch+json"} if body else JSON
                succeeded = client.request(method, path, headers, body, timeout=60).status == 200
            times.append((time.monotonic() - started) * 1e3 if succeeded else None)
        time.sleep(0.1)
    return times


def _storm(cluster: Cluster, address: str) -> dict[str, Any]:
    token = cluster.token("storm", "cluster-admin")
    pids = [apiserver.daemon.process.pid for apiserver in cluster.apiservers]
    with contextlib.ExitStack() as stack:
        others = {}
        for name in "first", "second", "third":
            cluster.api("POST", _LEASES, {"metadata": {"name": name}})
            others[name] = stack.enter_context(
                connect("h2", address, cluster.ca, token=cluster.token(name, "cluster-admin")))
        pool = stack.enter_context(ThreadPoolExecutor(len(others)))

        def run_others(goes_on: Callable[[], bool]) -> list[Future[list[float | None]]]:
            return [pool.submit(_read_and_renew, client, name, goes_on)
                    for name, client in others.items()]

        time.sleep(1)  # for the accounts to have their rights
        calm_until = time.monotonic() + 3
        calm = [each for run in run_others(lambda: time.monotonic() < calm_until)
                for each in run.result() if each is not None]
        peak = before = machine.rss_kib(pids)
        load = stack.enter_context(spawn(
            ["h2load", f"--duration={SECONDS}", f"--clients={CONNECTIONS}", "--window-bits=22",
             f"--header=authorization: Bearer {token}",
             f"https://{address}{MAPS}?resourceVersion=0"], stdout=subprocess.PIPE, text=True))
        runs = run_others(lambda: load.poll() is None)
        while load.poll() is None:
            peak = max(peak, machine.rss_kib(pids))
            time.sleep(0.25)
        output = load.communicate()[0]
        times = [each for run in runs for each in run.result()]
    if not (lists := re.search(r"(\d+) succeeded, (\d+) failed", output)):
        raise Failure(f"h2load failed:\n{output[-1200:]}")
    answered = [each for each in times if each is not None]
    return {"calm_ms": round(median(calm), 1), "median_ms": round(median(answered), 1),
            "p95_ms": round(quantiles(answered, n=20, method="inclusive")[-1], 1),
            "requests": len(times), "failed": len(times) - len(answered),
            "memory_mib": round((peak - before) / 1024),
            "lists": int(lists[1]), "lists_refused": int(lists[2])}


def measure_storm(stage: Stage, name: str) -> dict[str, Any]:
    balancer = BALANCERS[name]
    with Cluster(stage.folder("cluster")) as cluster:
        large_lists.fill(cluster, OBJECTS)
        with proxies.running(stage, balancer.proxy, real_upstream(cluster), balancer.role) as proxy:
            return {"kubernetes": cluster.version, **_storm(cluster, proxy.address)}


def measure_start(stage: Stage) -> dict[str, Any]:
    """Seconds until a controller manager and a scheduler work, with the queue and without."""
    names = "unqueued", "kubefront"
    seconds: dict[str, list[float]] = {name: [] for name in names}
    with Cluster(stage.folder("cluster"), 1) as cluster, contextlib.ExitStack() as stack:
        large_lists.fill(cluster, OBJECTS)
        upstream, login = real_upstream(cluster), cluster.user("controllers", GROUP)
        addresses = {name: stack.enter_context(
            proxies.running(stage, "kubefront", upstream, BALANCERS[name].role)).address
            for name in names}
        for name in names * _STARTS:
            started = time.monotonic()
            with Controllers(cluster, addresses[name], login):
                seconds[name].append(round(time.monotonic() - started, 2))
            # Or the next would wait for these to run out.
            cluster.api("DELETE", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases")
    return {"kubernetes": cluster.version, "start_seconds": seconds}
