"""A real kube-controller-manager and kube-scheduler behind a balancer. Needs `audit=True`."""

import contextlib
import json
from typing import Any

from support.cluster import Cluster
from support.kubectl import Login
from support.process import Daemon, program
from support.wait import wait_for

NAMES = ("kube-controller-manager", "kube-scheduler")


class Controllers:
    """Both run inside `with`, from when they lead and their informers have synced."""

    def __init__(self, cluster: Cluster, address: str, login: Login | None = None) -> None:
        self._cluster = cluster
        self._kubectl = cluster.kubectl(address, login)
        self._daemons: list[Daemon] = []
        self._running = contextlib.ExitStack()

    def __enter__(self) -> "Controllers":
        with contextlib.ExitStack() as running:
            self._daemons = [running.enter_context(Daemon(
                [program(name), f"--kubeconfig={self._kubectl.kubeconfig}", "--secure-port=0"],
                self._kubectl.directory / f"{name}.log")) for name in NAMES]
            self.wait_until_working()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @property
    def running(self) -> bool:
        """Each exits when it loses its lease."""
        return all(daemon.running for daemon in self._daemons)

    def holders(self) -> list[str]:
        return [self._lease(name).get("holderIdentity") for name in NAMES]

    def lists(self) -> int:
        """The lists that the two have been sent so far, as a LIST or at the start of a watch."""
        return len({event["auditID"] for event in self._cluster.audit_events()
                    if event.get("userAgent", "").startswith(NAMES)
                    and (event["verb"] == "list" or "sendInitialEvents=true" in event["requestURI"])
                    and event["responseStatus"]["code"] == 200})

    def wait_until_working(self) -> None:
        """Waits until both renew their leases and act on new objects."""
        for name, daemon in zip(NAMES, self._daemons):
            before = self._renewed(name)
            daemon.wait_for(lambda: self._renewed(name) != before, f"{name} to lead")
        labels = {"app": "test"}
        made = self._cluster.api("POST", "/api/v1/namespaces/default/replicationcontrollers", {
            "metadata": {"generateName": "test-"},
            "spec": {"template": {"metadata": {"labels": labels},
                                  "spec": {"containers": [{"name": "main", "image": "none"}]}}}})

        def judged_by_scheduler() -> bool:
            return any(pod["metadata"]["name"].startswith(made["metadata"]["name"])
                       and pod["status"].get("conditions")
                       for pod in self._cluster.api("GET", "/api/v1/pods")["items"])

        wait_for(judged_by_scheduler, "a new pod to be found unschedulable", 120, interval=0.2)

    def _renewed(self, name: str) -> str:
        return str(self._lease(name).get("renewTime"))

    def _lease(self, name: str) -> Any:
        apiserver = next(each for each in self._cluster.apiservers if each.running)
        status, body = apiserver.request(
            "GET", f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}")
        return json.loads(body)["spec"] if status == 200 else {}
