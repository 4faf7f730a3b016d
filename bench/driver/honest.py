"""Heavy loads of lists that do no wrong, directly and through kubefront."""

import asyncio
import contextlib
import itertools
import socket
import ssl
import time
from statistics import median
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from driver import proxies
from driver.latency import real_upstream
from driver.stage import Failure, Stage
from driver.storm import BALANCERS
from support import large_lists
from support.backend import Backend
from support.calls import Call
from support.cluster import Cluster
from support.large_lists import GROUP, MAPS
from support.pki import KeyPair
from support.ports import split_address
from support.wait import wait_for

ROUNDS = 3
WAYS = ("direct", "unqueued", "kubefront")
_LIST = MAPS + "?resourceVersion=0"
_WIDGETS = "/apis/slow.example.com/v1"
_SLOW_LINK = 1e6  # bytes a second


class Fetch(NamedTuple):
    """One client's list, on a new connection."""

    tls: ssl.SSLContext
    token: str
    target: str
    bytes_per_second: float = 0


async def _fetch_once(address: str, fetch: Fetch) -> int:
    link = socket.socket()
    if fetch.bytes_per_second:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    link.setblocking(False)
    await asyncio.get_running_loop().sock_connect(link, split_address(address))
    reader, writer = await asyncio.open_connection(sock=link, ssl=fetch.tls,
                                                   server_hostname="localhost")
    authorization = f"Authorization: Bearer {fetch.token}\r\n" if fetch.token else ""
    writer.write(f"GET {fetch.target} HTTP/1.1\r\nHost: kubernetes\r\n{authorization}"
                 "Connection: close\r\n\r\n".encode())
    status = int((await reader.readline()).split()[1])
    started, size = time.monotonic(), 0
    while piece := await reader.read(1 << 18):
        size += len(piece)
        if fetch.bytes_per_second:
            await asyncio.sleep(started + size / fetch.bytes_per_second - time.monotonic())
    writer.close()
    return status


async def _fetch(address: str, fetch: Fetch) -> int:
    """Returns how many 429s came first. It waits a second after each, as client-go does."""
    for refusals in range(60):
        status = await _fetch_once(address, fetch)
        if status == 200:
            return refusals
        if status != 429:
            break
        await asyncio.sleep(1)
    raise Failure(f"{fetch.target} got {status}")


async def _fetch_all(addresses: Sequence[str], fetches: Sequence[Fetch]) -> int:
    return sum(await asyncio.gather(*map(_fetch, itertools.cycle(addresses), fetches)))


def _nodes(cluster: Cluster, count: int) -> list[tuple[ssl.SSLContext, str]]:
    authority = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
    contexts = [cluster.tls() for _ in range(count)]
    for number, context in enumerate(contexts):
        context.load_cert_chain(
            *authority.client(f"node-{number}", [GROUP]).write(cluster.directory, "node"))
    return [(context, "") for context in contexts]


def _pods(cluster: Cluster, count: int) -> list[tuple[ssl.SSLContext, str]]:
    """Of one service account, each with a token of its own."""
    cluster.token("agent", "cluster-admin")
    path, context = "/api/v1/namespaces/default/serviceaccounts/agent/token", cluster.tls()
    return [(context, cluster.api("POST", path, {"spec": {}})["status"]["token"])
            for _ in range(count)]


Clients = Callable[[Cluster, int], list[tuple[ssl.SSLContext, str]]]
Load = Callable[[Stage, Cluster], contextlib.AbstractContextManager[list[Fetch]]]


def _lists(clients: Clients, count: int, objects: int, bytes_per_second: float = 0) -> Load:
    @contextlib.contextmanager
    def load(_: Stage, cluster: Cluster) -> Iterator[list[Fetch]]:
        large_lists.fill(cluster, objects)
        yield [Fetch(*client, _LIST, bytes_per_second) for client in clients(cluster, count)]

    return load


@contextlib.contextmanager
def _slow_aggregated_api(stage: Stage, cluster: Cluster) -> Iterator[list[Fetch]]:
    def answer(call: Call) -> None:
        time.sleep(3 if call.path.endswith("/widgets") else 0)
        call.respond(200 if call.path.startswith(_WIDGETS) else 404, b"{}")

    large_lists.fill(cluster, 1)
    with Backend(stage.pki) as server:
        server.handler = answer
        cluster.api("POST", "/api/v1/namespaces/default/services", {
            "metadata": {"name": "slow"},
            "spec": {"type": "ExternalName", "externalName": "localhost"}})
        cluster.api("POST", "/apis/apiregistration.k8s.io/v1/apiservices", {
            "metadata": {"name": "v1.slow.example.com"},
            "spec": {"group": "slow.example.com", "version": "v1", "insecureSkipTLSVerify": True,
                     "groupPriorityMinimum": 1, "versionPriority": 1,
                     "service": {"namespace": "default", "name": "slow", "port": server.port}}})
        for apiserver in cluster.apiservers:
            wait_for(lambda: apiserver.request("GET", _WIDGETS)[0] == 200, "the aggregated API")
        [user] = _nodes(cluster, 1)
        yield [Fetch(*user, target) for target in [_WIDGETS + "/widgets"] * 50 + [MAPS] * 50]


LOADS: dict[str, tuple[str, Load]] = {
    "slow-nodes": ("100 nodes list 8 MB, each over 8 Mbit/s",
                   _lists(_nodes, 100, 1250, _SLOW_LINK)),
    "slow-pods": ("100 pods of one account do the same", _lists(_pods, 100, 1250, _SLOW_LINK)),
    "slow-api": ("One user has 50 lists on an aggregated API that takes 3 s, and 50 small ones",
                 _slow_aggregated_api),
    "takeover-nodes": ("1,000 nodes connect and list 650 kB", _lists(_nodes, 1000, 100)),
    "takeover-pods": ("1,000 pods of one account do the same", _lists(_pods, 1000, 100)),
}


def measure(stage: Stage, key: str) -> dict[str, Any]:
    """Each round meets a new kubefront, which knows no token and no list."""
    seconds: dict[str, list[float]] = {way: [] for way in WAYS}
    refusals = dict.fromkeys(WAYS, 0)
    with Cluster(stage.folder("cluster")) as cluster, LOADS[key][1](stage, cluster) as fetches:
        upstream = real_upstream(cluster)
        asyncio.run(_fetch_all(cluster.addresses, fetches[:3]))
        for way in WAYS * ROUNDS:
            with contextlib.ExitStack() as stack:
                addresses = cluster.addresses if way == "direct" else [stack.enter_context(
                    proxies.running(stage, "kubefront", upstream, BALANCERS[way].role)).address]
                started = time.monotonic()
                refusals[way] += asyncio.run(_fetch_all(addresses, fetches))
                seconds[way].append(time.monotonic() - started)
        return {"kubernetes": cluster.version, "refusals": refusals,
                "list_seconds": {way: round(median(seconds[way]), 2) for way in WAYS}}
