"""`kubefront route`, and its folder of clusters."""

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from support.certs import kubefront
from support.ports import free_address
from support.process import Command, Daemon
from support.proxy import Proxy, binary, stop_cleanly


class Router:
    """Runs inside `with`. With `flags` false, it opens the addresses that the files name."""

    daemon: Daemon

    def __init__(self, parent: Path, *, flags: bool = False, wrapper: Command = (),
                 executable: Path | None = None) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="router-", dir=parent))
        self.folder = self.directory / "clusters"
        self.folder.mkdir()
        self.address, self.metrics_address = free_address(), free_address()
        self._command: Command = [
            *wrapper, executable or binary(), "route", "--clusters", self.folder,
            *(["--listen", self.address, "--metrics", self.metrics_address] if flags else [])]

    def __enter__(self) -> "Router":
        self.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            stop_cleanly(self.daemon)
        else:
            self.daemon.kill()
            print(self.daemon.log()[-8000:], file=sys.stderr)

    def start(self) -> None:
        path = self.directory / "stderr"
        starts = path.read_text().count("the router started") if path.exists() else 0
        self.daemon = Daemon(self._command, path)
        self.daemon.wait_for(lambda: self.daemon.log().count("the router started") > starts,
                             "the router to start")

    def keys_for(self, cluster: str) -> dict[str, Any]:
        """What `join --cluster` would write. The cluster's name in DNS is CLUSTER.test."""
        return {"routed": True, "listen": self.address, "metrics": self.metrics_address,
                "endpoint": f"{cluster}.test:{self.address.rpartition(':')[2]}",
                "state_dir": self.directory / f"state-{cluster}"}

    def add(self, cluster: str, proxy: Proxy) -> None:
        (self.folder / f"{cluster}.yaml").symlink_to(proxy.config_path)
        self.wait_metric(f'kubefront_router_cluster_up{{cluster="{cluster}"}}', 1)

    def get(self, path: str) -> tuple[int, str]:
        try:
            with urllib.request.urlopen(f"http://{self.metrics_address}{path}", timeout=30) as page:
                return page.status, page.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, series: str) -> float | None:
        found = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        return float(found[1]) if found else None

    def wait_metric(self, series: str, value: float | None) -> None:
        self.daemon.wait_for(lambda: self.metric(series) == value, f"{series} to be {value}", 60)

    def refusals(self, reason: str) -> float | None:
        return self.metric(f'kubefront_router_refusals_total{{reason="{reason}"}}')

    def command(self, *arguments: str | Path, code: int = 0) -> "subprocess.CompletedProcess[str]":
        return kubefront(*arguments, code=code,
                         env={**os.environ, "KUBEFRONT_CLUSTERS": str(self.folder)})

    def command_json(self, *arguments: str | Path, code: int = 0) -> Any:
        return json.loads(self.command(*arguments, "-o", "json", code=code).stdout)
