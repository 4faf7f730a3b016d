"""Real kubectl, with a kubeconfig and a cache of its own."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from support.process import Daemon, program, run


@dataclass(frozen=True)
class Login:
    """What a client presents: a certificate, a token, both or neither."""

    certificate: Path | None = None
    key: Path | None = None
    token: str | None = None


class Kubectl:
    def __init__(self, parent: Path, address: str, ca: Path, login: Login) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="kubectl-", dir=parent))
        self.kubeconfig = self.directory / "kubeconfig"
        user = {"client-certificate": login.certificate, "client-key": login.key,
                "token": login.token}
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": f"https://{address}", "certificate-authority": str(ca)}}],
            "users": [{"name": "test", "user": {k: str(v) for k, v in user.items() if v}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }, indent=2))

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [program("kubectl"), f"--kubeconfig={self.kubeconfig}",
                f"--cache-dir={self.directory / 'cache'}", *arguments]

    def run(self, *arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Takes the options of `process.run`: check, stdin, timeout, env."""
        return run(self.command(*arguments), **options)

    def json(self, *arguments: str | Path) -> Any:
        return json.loads(self.run(*arguments, "--output=json").stdout)

    def start(self, *arguments: str | Path, env: Mapping[str, str] | None = None) -> Daemon:
        """Runs in the background; `log()` gives the output so far."""
        output = Path(tempfile.mkdtemp(dir=self.directory)) / "output"
        return Daemon(self.command(*arguments), output, env)
