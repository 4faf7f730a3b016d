"""The time that a proxy adds to a read from a real apiserver, at a fixed rate."""

import contextlib
import time
from typing import Any

from driver import proxies
from driver.proxies import Role, Upstream
from driver.stage import Stage, Tool
from support.cluster import Cluster
from support.pki import KeyPair, Pki

RATE = 200
_MAPS = "/api/v1/namespaces/default/configmaps"


def real_upstream(cluster: Cluster) -> Upstream:
    """ECDSA certificates from the cluster's CAs, the same for every proxy."""
    def authority(name: str) -> KeyPair:
        return KeyPair.load(cluster.pki / f"{name}.crt", cluster.pki / f"{name}.key")

    pki = Pki(cluster.directory / "proxy-pki", authority("ca"), authority("front-proxy-ca"))
    return Upstream(cluster.addresses, pki.folder, pki.ca.client("bench", ["system:masters"]))


def _sample(client: Tool, seconds: float) -> Any:
    client.ask("start")
    time.sleep(seconds)
    client.ask("pause")
    client.reach("pending", 0)
    return client.ask("latencies")


def measure(stage: Stage) -> dict[str, Any]:
    settings = stage.settings
    with Cluster(stage.folder("cluster"), 1) as cluster, contextlib.ExitStack() as stack:
        cluster.api("POST", _MAPS,
                    {"metadata": {"name": "settings"}, "data": {"app.conf": "x" * 1000}})
        upstream = real_upstream(cluster)
        certificate, key = upstream.client.write(cluster.directory, "bench")
        addresses = {"direct": cluster.addresses[0]}
        # nghttpx cannot tell the apiserver who the client is.
        for name in (name for name in settings.proxies if proxies.program_of(name) != "nghttpx"):
            proxy = stack.enter_context(
                proxies.running(stage, name, upstream, Role(certificates=True)))
            addresses[name] = proxy.address
        options = {"cert": certificate, "key": key, "rate": RATE, "paths": f"{_MAPS}/settings"}
        clients = {name: stack.enter_context(stage.fleet(address, **options))
                   for name, address in addresses.items()}
        for client in clients.values():
            client.ask("connect")
            client.reach("connected", 1)
            _sample(client, 0.5)
        # Many short turns, because the apiserver's own time drifts by more than a proxy adds.
        rounds = [{name: _sample(client, 2 * settings.seconds) for name, client in clients.items()}
                  for _ in range(settings.rounds)]
    return {"rate": RATE, "kubernetes": cluster.version,
            "medians_ms": {name: [round(each[name]["p50"], 4) for each in rounds]
                           for name in clients}}
