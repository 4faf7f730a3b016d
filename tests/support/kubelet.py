"""A stand-in for the kubelet, with one pod, for logs, exec, attach, cp and port-forward."""

import sys

from support.cluster import Cluster
from support.kubectl import Login
from support.ports import accepts, free_port
from support.process import SOURCE_DIR, Daemon


class Kubelet(Daemon):
    """Exec runs its command on this machine; attach and every forwarded port echo."""

    pod = "stand-in"

    def __init__(self, cluster: Cluster) -> None:
        port = free_port()
        self.container_log = cluster.directory / "container.log"
        self.container_log.touch()
        self._register(cluster, port)
        super().__init__(
            [sys.executable, "-B", "-m", "support.kubelet_server", str(port), cluster.pki,
             self.container_log],
            cluster.directory / "kubelet.log", {"PYTHONPATH": str(SOURCE_DIR / "tests")})
        self.wait_for(lambda: accepts(f"127.0.0.1:{port}"), "the stand-in kubelet")

    def print(self, line: str) -> None:
        """Adds a line to the pod's log."""
        with self.container_log.open("a") as log:
            print(line, file=log)

    def _register(self, cluster: Cluster, port: int) -> None:
        cluster.api("POST", "/api/v1/nodes", {
            "metadata": {"name": "stand-in"},
            "status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                       "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}})
        cluster.api("POST", "/api/v1/namespaces/default/serviceaccounts",
                    {"metadata": {"name": "default"}})
        pods = "/api/v1/namespaces/default/pods"
        cluster.api("POST", pods, {
            "metadata": {"name": self.pod},
            "spec": {"nodeName": "stand-in",
                     "containers": [{"name": "main", "image": "none", "stdin": True}]}})
        cluster.api("PATCH", f"{pods}/{self.pod}/status", {"status": {"phase": "Running"}})


def kubelet_conf(cluster: Cluster, login: Login) -> str:
    """A kubeconfig that names no other file."""
    return cluster.kubectl(login=login).run("config", "view", "--raw", "--flatten").stdout
