"""What one change costs when every node watches it, on real apiservers."""

import time
from dataclasses import dataclass
from typing import Any, Callable
from urllib.parse import quote

from driver import machine, proxies
from driver.failover import Balancer
from driver.latency import real_upstream
from driver.proxies import Role
from driver.stage import Stage, Tool, say
from support.cluster import Cluster
from support.custom_resources import CustomResource

CONNECTIONS = 1000
WORKERS = 16
CHANGES = 99
_PAUSE = 0.06  # long enough for a change to reach everyone before the next
_ROUNDS = 6
_SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
_AS_KUBE_PROXY = "/apis/discovery.k8s.io/v1/endpointslices?labelSelector={}&".format(
    quote("!service.kubernetes.io/headless,!service.kubernetes.io/service-proxy-name"))
_AS_INFORMER = "allowWatchBookmarks=true&timeout=9m&timeoutSeconds=540&watch=true&resourceVersion="

BALANCERS = {
    "haproxy-l4": Balancer("HAProxy, TCP mode", "haproxy", Role(passthrough=True)),
    "unshared": Balancer("kubefront, `share_watches: false`", "kubefront",
                         Role(workers=WORKERS, config="share_watches: false")),
    "kubefront": Balancer("kubefront", "kubefront", Role(workers=WORKERS)),
}


@dataclass(frozen=True)
class _Watched:
    collection: str
    watch: str  # its target, up to the informer's parameters
    patch: Callable[[int], dict[str, Any]]  # for the object `web`


def _endpoints(serial: int) -> dict[str, Any]:
    return {"endpoints": [{"addresses": [f"10.{n}.{serial >> 8 & 255}.{serial & 255}"],
                           "nodeName": f"node-{n}", "conditions": {"ready": True}}
                          for n in range(1, 11)]}


def _slices(cluster: Cluster) -> list[_Watched]:
    cluster.api("POST", _SLICES, {"metadata": {"name": "web"}, "addressType": "IPv4"})
    return [_Watched(_SLICES, _AS_KUBE_PROXY, _endpoints)]


def _custom_resources(cluster: Cluster) -> list[_Watched]:
    resources = [CustomResource(cluster) for _ in range(3)]
    for resource in resources:
        resource.create("web")
    return [_Watched(each.path, each.path + "?", lambda n: {"spec": {"text": f"{n:0600}"}})
            for each in resources]


@dataclass(frozen=True)
class Row:
    title: str
    encoding: str
    set_up: Callable[[Cluster], list[_Watched]]


ROWS = {"shared-watches": Row("EndpointSlices", "protobuf", _slices),
        "custom-resources": Row("Three custom resources", "json", _custom_resources)}


class _Scene:
    def __init__(self, stage: Stage, cluster: Cluster, row: Row) -> None:
        self._stage, self._cluster, self._serial = stage, cluster, 0
        self._apiservers = [each.daemon.process.pid for each in cluster.apiservers]
        self.upstream = real_upstream(cluster)
        self._pair = self.upstream.client.write(cluster.directory, "bench")
        self._encoding, self._watched = row.encoding, row.set_up(cluster)

    def _cpu(self, proxy: proxies.Proxy, wait: Callable[[], object]) -> list[float]:
        """Seconds of the apiservers and of the proxy, over one run of changes."""
        before = machine.cpu_seconds(self._apiservers), proxy.cpu_seconds()
        started = time.monotonic()
        for change in range(1, CHANGES + 1):
            self._serial += 1
            watched = self._watched[change % len(self._watched)]
            self._cluster.api("PATCH", f"{watched.collection}/web", watched.patch(self._serial))
            time.sleep(max(0, started + change * _PAUSE - time.monotonic()))
        wait()
        return [machine.cpu_seconds(self._apiservers) - before[0], proxy.cpu_seconds() - before[1]]

    def _fleet(self, proxy: proxies.Proxy) -> Tool:
        targets = [each.watch + _AS_INFORMER
                   + self._cluster.api("GET", each.collection)["metadata"]["resourceVersion"]
                   for each in self._watched]
        return self._stage.fleet(proxy.address, cert=self._pair[0], key=self._pair[1],
                                 nodes=CONNECTIONS, watches=len(targets), encoding=self._encoding,
                                 paths=" ".join(targets))

    def sample(self, proxy: proxies.Proxy) -> list[float]:
        """Microseconds for each delivered event, less what the changes cost unwatched."""
        unwatched = self._cpu(proxy, lambda: None)
        with self._fleet(proxy) as fleet:
            fleet.ask("connect")
            fleet.reach("open_watches", CONNECTIONS * len(self._watched))
            time.sleep(4)  # for the watches to join, and the apiservers to collect their garbage
            watched = self._cpu(proxy, lambda: fleet.reach("changes", CONNECTIONS * CHANGES))
        time.sleep(1)
        return [round((whole - idle) * 1e6 / (CONNECTIONS * CHANGES), 2)
                for whole, idle in zip(watched, unwatched)]


def measure(stage: Stage, key: str) -> dict[str, Any]:
    samples: dict[str, list[list[float]]] = {name: [] for name in BALANCERS}
    with Cluster(stage.folder("cluster")) as cluster:
        scene = _Scene(stage, cluster, ROWS[key])
        for _ in range(min(_ROUNDS, stage.settings.rounds)):
            for name, balancer in BALANCERS.items():
                with proxies.running(stage, balancer.proxy, scene.upstream, balancer.role) as proxy:
                    samples[name].append(scene.sample(proxy))
            say(f"  { {name: taken[-1] for name, taken in samples.items()} }")
    return {"kubernetes": cluster.version, "micros": samples}
