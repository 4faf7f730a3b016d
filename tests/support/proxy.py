"""The kubefront binary under test."""

import contextlib
import http.client
import json
import os
import re
import select
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping

import yaml

from support.cluster import Cluster
from support.ports import free_address, split_address
from support.process import Command, Daemon, run
from support.wait import wait_for

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|: runtime error: ")


def binary(variable: str = "KUBEFRONT") -> Path:
    """KUBEFRONT has ASan and UBSan; KUBEFRONT_RELEASE and KUBEFRONT_TSAN are the other builds."""
    path = os.environ.get(variable)
    if not path or not os.access(path, os.X_OK):
        raise RuntimeError(f"${variable} must name a kubefront binary; scripts/test sets it")
    return Path(path).absolute()


def _ask(connection: http.client.HTTPConnection, method: str, path: str) -> tuple[int, str]:
    with contextlib.closing(connection):
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def stop_cleanly(daemon: Daemon) -> None:
    with daemon:
        daemon.thaw()
        daemon.signal(signal.SIGTERM)
        code = daemon.wait()
    log = daemon.log()
    report = _SANITIZER_REPORT.search(log)
    assert not report, log[max(0, report.start() - 500):][:12000]
    assert code == 0, f"kubefront exited {code}:\n{log[-8000:]}"


class Proxy:
    """`kubefront run`, inside `with`. Leaving stops it, and asserts that it ended well.

    config   the configuration file; by default, free ports and two workers
    ready    False waits only until it listens, not for a usable backend
    wrapper  a command to run it under, such as ["prlimit", "--nofile=64"]
    """

    daemon: Daemon

    def __init__(self, parent: Path, config: Mapping[str, Any], *, ready: bool = True,
                 executable: Path | None = None, arguments: Command = (), wrapper: Command = (),
                 env: Mapping[str, str] | None = None) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="kubefront-", dir=parent))
        self.config_path = self.directory / "kubefront.yaml"
        self.config = {"listen": free_address(), "admin": free_address(), "workers": 2}
        self.configure(config)
        listen = self.config["listen"]
        self.address = str(listen[0] if isinstance(listen, list) else listen)
        self.host, self.port = split_address(self.address)
        self.admin_address = str(self.config["admin"])
        self._command: Command = [*wrapper, executable or binary(), "run", *arguments]
        self._env = env
        self._ready = ready

    def __enter__(self) -> "Proxy":
        self.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.stop()
        else:
            self.daemon.kill()
            print(f"{self.daemon.log_path}:\n{self.log()[-8000:]}", file=sys.stderr)

    def configure(self, changes: Mapping[str, Any]) -> None:
        """Rewrites the file with these top-level keys replaced; None removes one."""
        merged = json.loads(json.dumps({**self.config, **changes}, default=str))
        self.config = {key: value for key, value in merged.items() if value is not None}
        self.config_path.write_text(yaml.safe_dump(self.config))

    def start(self) -> None:
        self.daemon = Daemon([*self._command, "--config", self.config_path],
                             self.directory / "stderr", self._env)
        path = "/readyz" if self._ready else "/healthz"
        try:
            self.daemon.wait_for(lambda: self.admin(path)[0] == 200, f"kubefront's {path}", 60)
        except BaseException:
            self.daemon.kill()
            raise

    def stop(self) -> None:
        """Sends SIGTERM; asserts exit code 0 and no sanitizer report. Close the clients first."""
        stop_cleanly(self.daemon)

    @property
    def pid(self) -> int:
        return self.daemon.process.pid

    def signal(self, number: int) -> None:
        self.daemon.signal(number)

    def log(self) -> str:
        return self.daemon.log()

    def admin(self, path: str, method: str = "GET") -> tuple[int, str]:
        """As anyone on the host. With `admin: off`, it asks the `metrics` listener."""
        address = self.config["metrics"] if self.admin_address == "off" else self.admin_address
        connection = http.client.HTTPConnection(*split_address(str(address)), timeout=30)
        return _ask(connection, method, path)

    def control(self, path: str) -> Any:
        """What the control socket answers."""
        folder = os.open(json.loads(self.admin("/control")[1])["folder"], os.O_PATH)
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(30)
            try:
                connection.sock.connect(f"/proc/self/fd/{folder}/control.sock")
            finally:
                os.close(folder)
            code, body = _ask(connection, "GET", path)
        assert code == 200, body
        return json.loads(body)

    def status(self) -> Any:
        """With no names; `control("/status")` has them."""
        code, body = self.admin("/status")
        assert code == 200, body
        return json.loads(body)

    @property
    def link(self) -> str:
        """To the status page, with names."""
        return str(self.control("/link")["link"])

    def backend(self, address: str) -> Any:
        """One backend's entry in /status."""
        return next(each for each in self.status()["backends"] if each["address"] == address)

    def each_backend(self, field: str) -> list[Any]:
        """One field of /status for all backends, in order of address."""
        backends = sorted(self.status()["backends"], key=lambda each: str(each["address"]))
        return [each[field] for each in backends]

    def wait_state(self, state: str, *addresses: str) -> None:
        """Waits until these backends, or all of them, are in the state."""
        def reached() -> bool:
            states = [self.backend(address)["state"] for address in addresses]
            return set(states or self.each_backend("state")) == {state}

        self.daemon.wait_for(reached, f"{', '.join(addresses) or 'all backends'} to be {state}", 60)

    def reload(self, changes: Mapping[str, Any] | None = None) -> bool:
        """Changes the file, sends SIGHUP, and tells whether the reload succeeded."""
        def counts() -> tuple[int, int]:
            status = self.status()
            return status["reloads"], status["failed_reloads"]

        before = counts()
        self.configure(changes or {})
        self.signal(signal.SIGHUP)
        self.daemon.wait_for(lambda: counts() != before, "a reload")
        return counts()[1] == before[1]


def stop_process(handle: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGTERM)
    assert select.select([handle], [], [], 90)[0], "the successor did not exit"
    os.close(handle)


@contextlib.contextmanager
def upgraded(proxy: Proxy) -> Iterator[int]:
    """Gives the successor's process id, and stops it afterwards."""
    old = proxy.status()["pid"]
    os.kill(old, signal.SIGUSR2)
    pid: int = wait_for(lambda: {proxy.status()["pid"]} - {old}, "the new process").pop()
    handle = os.pidfd_open(pid)
    try:
        yield pid
    finally:
        stop_process(handle)


@contextlib.contextmanager
def successors(proxy: Proxy) -> Iterator[None]:
    """Afterwards, stops whichever process has taken over."""
    try:
        yield
    finally:
        if (pid := proxy.status()["pid"]) != proxy.pid:
            stop_process(os.pidfd_open(pid))


def issue_pki(cluster: Cluster, executable: Path | None = None) -> Path:
    """The folder that `kubefront certs issue` writes for this cluster."""
    folder = cluster.directory / "kubefront-pki"
    if not folder.exists():
        run([executable or binary(), "certs", "issue", "--kubeadm-pki", cluster.pki,
             "--endpoint", cluster.endpoint, "--out", folder])
    return folder


def front(cluster: Cluster, config: Mapping[str, Any] | None = None, **options: Any) -> Proxy:
    """A `Proxy` for all of the cluster's apiservers."""
    pki = issue_pki(cluster, options.get("executable"))
    return Proxy(cluster.directory, {"backends": cluster.addresses, "pki": pki, **(config or {})},
                 **options)
