"""The network of the machines, in which we are the router, the balancer and an administrator."""

import contextlib
import http.client
import threading
from typing import Iterator

from support import netns

ENDPOINT_HOST = "192.0.2.10"
ENDPOINT = f"{ENDPOINT_HOST}:6443"
INSTANCES = {"lb1": "198.51.100.1", "lb2": "198.51.100.2"}
NODES = {"cp1": "192.0.2.11", "cp2": "192.0.2.12", "worker": "192.0.2.21"}
HOSTS = {**INSTANCES, **NODES}


@contextlib.contextmanager
def wired() -> Iterator[netns.Namespace]:
    """Enters a namespace that has a tap device for each host."""
    with netns.isolated() as router:
        router.run(["sysctl", "net.ipv4.ip_forward=1"])
        for bridge, address, hosts in (("instances", "198.51.100.254", INSTANCES),
                                       ("nodes", "192.0.2.254", NODES)):
            # A restored machine remembers its router's hardware address.
            router.ip(f"link add {bridge} address 52:54:00:00:00:fe up type bridge")
            router.ip(f"address add {address}/24 dev {bridge}")
            for name in hosts:
                router.ip(f"tuntap add {name} mode tap")
                router.ip(f"link set {name} master {bridge} up")
        yield router


class Balancer:
    """As a cloud's at layer 4: it keeps the source address, so its targets cannot use it."""

    def __init__(self, router: netns.Namespace) -> None:
        self._router = router
        self._stop = threading.Event()
        self._checks = threading.Thread(target=self._follow_health, daemon=True)

    def __enter__(self) -> "Balancer":
        self._router.ip(f"address add {ENDPOINT_HOST}/32 dev nodes")
        self._router.nft(f"""table ip balancer {{
            chain targets {{}}
            chain others {{
                type nat hook prerouting priority -100
                iifname instances ip daddr {ENDPOINT_HOST} drop
                ip daddr {ENDPOINT_HOST} jump targets
            }}
            chain ours {{
                type nat hook output priority -100
                ip daddr {ENDPOINT_HOST} jump targets
            }}
        }}""")
        self._send_to(list(INSTANCES.values()))
        self._checks.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._checks.join()

    def _send_to(self, targets: list[str]) -> None:
        choices = ", ".join(f"{n}: {each}" for n, each in enumerate(targets))
        self._router.nft("flush chain ip balancer targets\n"
                         "add rule ip balancer targets tcp dport 6443 "
                         f"dnat to numgen inc mod {len(targets)} map {{ {choices} }}")
        self._targets = targets

    def _follow_health(self) -> None:
        while not self._stop.wait(2):
            everyone = list(INSTANCES.values())
            targets = [each for each in everyone if _is_ready(each)] or everyone
            if targets != self._targets:
                self._send_to(targets)


def _is_ready(host: str) -> bool:
    with (contextlib.suppress(OSError, http.client.HTTPException),
          contextlib.closing(http.client.HTTPConnection(host, 9444, timeout=10)) as connection):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False
