"""How long the keepalived example's address is out of service when its holder fails."""

import contextlib
import os
import random
import time
from statistics import median
from typing import Any, Callable, ContextManager, Iterator, Mapping

from driver.markdown import grid
from driver.stage import Failure, Stage
from support import keepalived
from support.keepalived import OUTSIDE, VIRTUAL
from support.netns import Namespace
from support.process import run
from support.proxy import Proxy
from support.wait import wait_for

ROUNDS = 10
_PORT = 8443
_ATTEMPT = 0.05  # seconds, after which the client tries a new connection


@contextlib.contextmanager
def _killed(host: Namespace, proxy: Proxy) -> Iterator[None]:
    proxy.daemon.kill()
    yield
    with host.entered():
        proxy.start()


@contextlib.contextmanager
def _unplugged(host: Namespace, proxy: Proxy) -> Iterator[None]:
    host.ip("link set eth0 down")
    yield
    host.ip("link set eth0 up")


@contextlib.contextmanager
def _frozen(host: Namespace, proxy: Proxy) -> Iterator[None]:
    with proxy.daemon.frozen():
        yield


FAULTS: dict[str, tuple[str, Callable[[Namespace, Proxy], ContextManager[None]]]] = {
    "killed": ("kubefront is killed", _killed),
    "unplugged": ("Its node leaves the network", _unplugged),
    "frozen": ("kubefront hangs", _frozen)}


def _wait_for_service(stage: Stage) -> None:
    """Until a new client gets a backend's answer at the virtual address."""
    def answers() -> bool:
        return run(["curl", "--silent", "--fail", "--noproxy", "*", "--max-time", str(_ATTEMPT),
                    "--cacert", stage.pki.folder / "ca.crt", "--connect-to", f"::{VIRTUAL}:{_PORT}",
                    "https://localhost/readyz"], check=False).returncode == 0

    wait_for(answers, "an answer at the virtual address", 30, 0.005)


def measure(stage: Stage) -> dict[str, Any]:
    if os.geteuid() != 0 or not keepalived.can_run_scripts():
        raise Failure("this row needs root, for network namespaces and keepalived's checks")
    seconds: dict[str, list[float]] = {name: [] for name in FAULTS}
    with keepalived.network() as hosts, contextlib.ExitStack() as stack:
        stack.enter_context(stage.backend(backend := f"{OUTSIDE}:6443"))
        proxies = {}
        for host in hosts:
            proxy = proxies[host] = Proxy(
                stage.directory, {"listen": f"0.0.0.0:{_PORT}", "metrics": "127.0.0.1:9444",
                                  "backends": [backend], "pki": stage.pki.folder},
                executable=stage.settings.kubefront)
            with host.entered():
                stack.enter_context(proxy)
                stack.enter_context(keepalived.running(proxy.directory))
        for name, (_, fault) in FAULTS.items():
            for _ in range(ROUNDS):
                # The other node recovers, and the fault falls anywhere between two checks.
                time.sleep(4 + random.random())
                _wait_for_service(stage)
                (holder,) = keepalived.holders(hosts)
                started = time.monotonic()
                with fault(holder, proxies[holder]):
                    _wait_for_service(stage)
                    seconds[name].append(round(time.monotonic() - started, 3))
    return {"seconds": seconds}


def report(results: Mapping[str, Any]) -> str:
    return grid(["Fault", "Median, s", "Slowest, s"],
                ([FAULTS[name][0], f"{median(taken):.2f}", f"{max(taken):.2f}"]
                 for name, taken in results.get("keepalived", {}).get("seconds", {}).items()))
