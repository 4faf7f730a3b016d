"""Hosts that `init` and `join` have set up. A folder stands for each one's root."""

import contextlib
import json
import threading
from pathlib import Path
from typing import Any, Iterator

import yaml

from support.certs import kubefront, load_pair
from support.pki import KeyPair
from support.process import run
from support.proxy import Proxy, binary


class SignerNode:
    """A control-plane node, whose kubeadm folder is `pki` or under its root."""

    def __init__(self, root: Path, pki: Path | None = None) -> None:
        self.root = root
        self.join_file = root / "join.yaml"
        if pki:
            (root / "etc/kubernetes").mkdir(parents=True)
            (root / "etc/kubernetes/pki").symlink_to(pki)

    def run(self, *arguments: str | Path) -> Any:
        return json.loads(kubefront(*arguments, "--root", self.root, "-o", "json").stdout)

    def init(self, *arguments: str | Path) -> Any:
        return self.run("init", "--out", self.join_file, *arguments)

    def sign(self) -> Any:
        return self.run("certs", "sign")

    @contextlib.contextmanager
    def timer(self) -> Iterator[None]:
        """As with systemd's, a run that fails is followed by the next."""
        def repeat() -> None:
            while not stop.wait(1):
                done = run([binary(), "certs", "sign", "--quiet", "--root", self.root], check=False)
                output.append(done.stdout + done.stderr)

        stop = threading.Event()
        output: list[str] = []
        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            print("".join(output))
        assert "Sanitizer" not in "".join(output)


class JoinedHost(Proxy):
    """Runs the configuration that `join` has written, with a free admin port and two workers."""

    def __init__(self, root: Path, join_file: Path, listen: str = "", **options: Any) -> None:
        kubefront("join", join_file, "--root", root, *(["--listen", listen] if listen else []))
        path = root / "etc/kubefront/kubefront.yaml"
        super().__init__(root, {"listen": yaml.safe_load(path.read_text())["listen"]}, **options)
        self.root, self.pki, self.config_path = root, path.with_name("pki"), path
        with self.config_path.open("a") as config:
            config.write(f"admin: {self.admin_address}\nworkers: 2\nresolve_interval: 1s\n")

    @property
    def renewal(self) -> Any:
        return self.control("/status")["renewal"]

    def pair(self, name: str) -> KeyPair:
        return load_pair(self.pki, name)
