"""Several kubefronts that are peers, in front of one rig's backends."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.control import command_json
from support.pki import Pki
from support.ports import free_address
from support.proxy import Proxy, binary
from support.rig import HEALTH, PODS, Rig
from support.wait import wait_for


def skewed(seconds: int) -> dict[str, str]:
    """The environment of a kubefront whose clock is so far ahead."""
    return {"LD_PRELOAD": str(binary().parent / "tests" / "libskewed_clock.so"),
            "CLOCK_SKEW": str(seconds),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def instance(rig: Rig, peers: Sequence[str], config: Mapping[str, Any] | None = None,
             **options: Any) -> Proxy:
    """One more kubefront of the rig's cluster, with keys and a state folder of its own."""
    folder = Path(tempfile.mkdtemp(prefix="instance-", dir=rig.proxy.directory.parent))
    pki = Pki(folder / "pki", rig.pki.ca, rig.pki.front_proxy_ca)
    return Proxy(folder, {"backends": [backend.address for backend in rig.backends],
                          "pki": pki.folder, "state_dir": folder / "state", "workers": 1,
                          "health": HEALTH, "peers": list(peers), **(config or {})}, **options)


def answering(proxy: Proxy) -> int:
    """How many instances its status covers."""
    return sum(each["answered"] and not each["old_process"] for each in proxy.status()["instances"])


def wait_linked(*proxies: Proxy) -> None:
    wait_for(lambda: all(answering(each) == len(proxies) for each in proxies), "all links")


def held(proxy: Proxy) -> set[str]:
    """The rules and drains in force on this very instance."""
    metrics = proxy.admin("/metrics")[1].splitlines()
    return {line.split('"')[1] for line in metrics
            if line.startswith("kubefront_rule_matched_total{")
            or (line.startswith("kubefront_backend_draining{") and line.endswith(" 1"))}


class Fleet:
    """Inside `with`: the rig's own kubefront and further ones, all of which name all."""

    def __init__(self, parent: Path, count: int = 2, config: Mapping[str, Any] | None = None,
                 **options: Any) -> None:
        self.addresses = [free_address() for _ in range(count)]
        self.rig = Rig(parent, {"listen": self.addresses[0], "peers": self.addresses[:1],
                                "state_dir": parent / "state", **(config or {})}, **options)
        self.proxies = [self.rig.proxy] + [
            instance(self.rig, self.addresses, {"listen": address, **(config or {})})
            for address in self.addresses[1:]]

    def __enter__(self) -> Fleet:
        with contextlib.ExitStack() as self.stack:
            self.stack.enter_context(self.rig)
            for proxy in self.proxies[1:]:
                self.stack.enter_context(proxy)
            assert self.rig.proxy.reload({"peers": self.addresses})
            wait_linked(*self.proxies)
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.rig.close_clients()
        self.stack.__exit__(*failure)

    def get(self, proxy: Proxy) -> int:
        """The status that alice gets there."""
        with self.rig.connect(address=proxy.address) as client:
            return int(client.get(PODS).status)

    def block_alice(self, proxy: Proxy) -> Any:
        return command_json(proxy, "block", "--user", "alice")
