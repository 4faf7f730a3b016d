"""One real kube-apiserver of a `Cluster`."""

import json
import signal
import ssl
from pathlib import Path
from typing import Any, Mapping

from support.control_plane import ApiAddress
from support.netns import Namespace
from support.process import Daemon, program

# Names have no leading dashes. None removes a flag.
Flags = Mapping[str, object]


def kubeadm_flags(pki: Path) -> Flags:
    """What kubeadm puts in the static pod, but for addresses and etcd."""
    return {
        "allow-privileged": "true",
        "authorization-mode": "Node,RBAC",
        "client-ca-file": pki / "ca.crt",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "kubelet-client-certificate": pki / "apiserver-kubelet-client.crt",
        "kubelet-client-key": pki / "apiserver-kubelet-client.key",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
        "proxy-client-cert-file": pki / "front-proxy-client.crt",
        "proxy-client-key-file": pki / "front-proxy-client.key",
        "requestheader-allowed-names": "front-proxy-client",
        "requestheader-client-ca-file": pki / "front-proxy-ca.crt",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-username-headers": "X-Remote-User",
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": pki / "sa.pub",
        "service-account-signing-key-file": pki / "sa.key",
        "service-cluster-ip-range": "10.96.0.0/12",
        "tls-cert-file": pki / "apiserver.crt",
        "tls-private-key-file": pki / "apiserver.key",
    }


class Apiserver(ApiAddress):
    daemon: Daemon
    etcd_link: Daemon  # with Cluster(etcd_links=True): freeze() cuts it, thaw() mends it

    def __init__(self, address: str, flags: Flags, admin: ssl.SSLContext, log_path: Path,
                 namespace: Namespace | None) -> None:
        super().__init__(address, admin, namespace)
        self.flags = {"bind-address": self.host, "secure-port": self.port, **flags}
        self.executable = program("kube-apiserver")
        self._log_path = log_path

    @property
    def running(self) -> bool:
        return hasattr(self, "daemon") and self.daemon.running

    def start(self, flags: Flags | None = None, wait: bool = True) -> None:
        """`flags` add to or replace the usual ones, for this run only."""
        assert not self.running, f"{self.address} is already running"
        chosen = {**self.flags, **(flags or {})}
        arguments = [f"--{name}={value}" for name, value in chosen.items() if value is not None]
        with self._on_its_host():
            self.daemon = Daemon([self.executable, *arguments], self._log_path)
        if wait:
            self.wait_ready()

    def wait_ready(self) -> None:
        self.daemon.wait_for(self.ready, f"apiserver {self.address} to be ready", timeout=240)

    def kill(self) -> None:
        """A crash."""
        if self.running:
            self.daemon.kill()

    def terminate(self) -> None:
        """A graceful stop. An open watch holds it up for 60 s."""
        self.daemon.signal(signal.SIGTERM)
        self.daemon.wait()

    def restart(self, flags: Flags | None = None) -> None:
        self.terminate()
        self.start(flags)

    def freeze(self) -> None:
        self.daemon.freeze()

    def thaw(self) -> None:
        self.daemon.thaw()

    def audit_events(self) -> list[Any]:
        """With Cluster(audit=True): one event for each request answered, but for health checks."""
        whole_lines = Path(str(self.flags["audit-log-path"])).read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]
