"""What an administrator sees of a cluster that kubeadm has built."""

import contextlib
import json
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence, TypeVar

from support.control_plane import ApiAddress, ControlPlane
from support.machine import Machine
from support.wait import wait_for

T = TypeVar("T")
PODS = "/api/v1/namespaces/default/pods"


def eventually(condition: Callable[[], T | None], what: str) -> T:
    """`wait_for`, at the pace of emulated machines, whose apiservers may time out."""
    def attempt() -> T | None:
        try:
            return condition()
        except AssertionError as error:
            raise OSError(error) from error

    return wait_for(attempt, what, 1200, 3)


def ready_condition(thing: Any) -> Any:
    return next((each for each in thing["status"].get("conditions", [])
                 if each["type"] == "Ready"), {"status": "Unknown"})


class KubeadmCluster(ControlPlane):
    """All its requests go straight to an apiserver."""

    def __init__(self, directory: Path, nodes: Sequence[Machine]) -> None:
        super().__init__(directory, [f"{each.address}:6443" for each in nodes])
        self._nodes = nodes
        nodes[0].fetch("/etc/kubernetes/pki", directory)
        self.admin = self._unpack(nodes[0].output("cat /etc/kubernetes/super-admin.conf"))
        self.apiservers = [ApiAddress(each, self.tls(self.admin)) for each in self.addresses]

    def api(self, method: str, path: str, body: object = None) -> Any:
        ready = eventually(lambda: next((each for each in self.apiservers if each.running), None),
                           "an apiserver")
        return ready.api(method, path, body)

    def nodes(self) -> dict[str, Any]:
        found = self.api("GET", "/api/v1/nodes")["items"]
        return {each["metadata"]["name"]: each for each in found}

    def is_ready(self, path: str) -> bool:
        return bool(ready_condition(self.api("GET", path))["status"] == "True")

    def wait_settled(self, names: Iterable[str]) -> None:
        """Until those nodes are ready, and so are their kube-proxy and static pods."""
        def is_settled() -> bool:
            pods = self.api("GET", "/api/v1/namespaces/kube-system/pods")["items"]
            proxies = {each["spec"].get("nodeName") for each in pods
                       if each["metadata"]["name"].startswith("kube-proxy")}
            return proxies == set(names) and all(
                ready_condition(each)["status"] == "True" and
                "deletionTimestamp" not in each["metadata"]
                for each in (*pods, *self.nodes().values()))

        eventually(is_settled, "the nodes and their pods")

    def wait_heartbeat(self, node: str) -> None:
        def renewed() -> str:
            path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}"
            return str(self.api("GET", path)["spec"]["renewTime"])

        # The first may have been under way already.
        for _ in range(2):
            last = renewed()
            eventually(lambda: renewed() != last, f"{node} to renew its lease")

    def run_pod(self, name: str, volumes: Sequence[object] = (), **container: Any) -> None:
        self.api("POST", PODS, {"metadata": {"name": name}, "spec": {
            "volumes": volumes, "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": "localhost/k8s/tools:1", **container}]}})
        eventually(lambda: self.is_ready(f"{PODS}/{name}"), f"the pod {name}")

    def wait_proxy_follows(self, node: Machine, service: str) -> None:
        """Makes a Service, and waits for it in the rules of that node's kube-proxy."""
        made = self.api("POST", "/api/v1/namespaces/default/services", {
            "metadata": {"name": service}, "spec": {"ports": [{"port": 80}]}})
        eventually(lambda: made["spec"]["clusterIP"] in node.output("nft list ruleset"),
                   f"the Service {service} on {node.name}")

    @contextlib.contextmanager
    def restart_of(self, node: Machine) -> Iterator[None]:
        """Afterwards waits until that node has another apiserver, which is ready."""
        find = "pgrep --exact kube-apiserver || true"
        old = node.output(find)
        yield
        eventually(lambda: node.output(find) not in ("", old), f"a new apiserver on {node.name}")
        eventually(self.apiservers[self._nodes.index(node)].ready, "it to be ready")

    def lists_from(self, address: str) -> list[tuple[str, str]]:
        """The user and the resource of each list in the audit logs."""
        events = [json.loads(line) for each in self._nodes
                  for line in each.output(f"grep -F '\"{address}\"' /etc/audit/log || true")
                  .splitlines()]
        return sorted((each["user"]["username"], each["objectRef"]["resource"]) for each in events)
