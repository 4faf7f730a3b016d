"""What stands between a pod and the apiservers: stand-ins for kube-proxy and the kubelet."""

import contextlib
import http.client
import json
import os
import shlex
import threading
from pathlib import Path
from typing import Any, Iterator

import yaml

from support.apiserver import Apiserver
from support.cluster import Cluster
from support.netns import Namespace
from support.process import SOURCE_DIR, program, run
from support.wait import wait_for

SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
_OF_SERVICE = f"{SLICES}?labelSelector=kubernetes.io/service-name=kubernetes"
_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def addresses_in(slice_: Any) -> list[str]:
    return sorted((f"[{ip}]" if ":" in ip else ip) + f":{slice_['ports'][0]['port']}"
                  for endpoint in slice_.get("endpoints") or [] for ip in endpoint["addresses"])


def listed(cluster: Cluster, name: str = "kubefront") -> list[str]:
    """The addresses in one slice, which need not exist."""
    found = cluster.api("GET", f"{SLICES}?fieldSelector=metadata.name={name}")["items"]
    return addresses_in(found[0]) if found else []


def grant_pods(cluster: Cluster) -> Path:
    """Follows examples/pods/rbac.yaml, and returns the kubeconfig."""
    cluster.kubectl().run("apply", "--validate=false", "-f", SOURCE_DIR / "examples/pods/rbac.yaml")
    kubeconfig = cluster.directory / "pods.conf"
    kubeconfig.write_text(run([program("kubeadm"), "kubeconfig", "user", "--client-name",
                               "kubefront", "--config", cluster.kubeadm_config]).stdout)
    return kubeconfig


class ServiceProxy:
    """Inside `with`, nftables sends each new connection to the Service's IP on to an address of
    its slices, at random. `history` has every list of addresses that the Service has had."""

    def __init__(self, cluster: Cluster, host: Namespace, service_ip: str) -> None:
        self.history: list[list[str]] = []
        self._cluster, self._host, self._service_ip = cluster, host, service_ip
        self._slices: dict[str, list[str]] = {}
        self._version = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> "ServiceProxy":
        self._host.nft("add table ip service\n"
                       "add chain ip service out { type nat hook output priority -100; }")
        found = self._cluster.api("GET", _OF_SERVICE)
        self._slices = {each["metadata"]["name"]: addresses_in(each) for each in found["items"]}
        self._version = found["metadata"]["resourceVersion"]
        self._write_rules()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def wait_addresses(self, *addresses: str) -> None:
        wait_for(lambda: self.history[-1] == sorted(addresses), f"the Service to be {addresses}")

    def _follow(self) -> None:
        while not self._stop.wait(0.05):
            for apiserver in self._cluster.apiservers:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    self._watch(apiserver)

    def _watch(self, apiserver: Apiserver) -> None:
        """Short, so that it holds up no restart. One that has restarted may lack our version."""
        connection = http.client.HTTPSConnection(
            apiserver.host, apiserver.port, context=self._cluster.tls(self._cluster.admin),
            timeout=30)
        with contextlib.closing(connection):
            connection.request("GET", f"{_OF_SERVICE}&watch=1&timeoutSeconds=1"
                                      f"&allowWatchBookmarks=true&resourceVersion={self._version}")
            response = connection.getresponse()
            while response.status == 200 and (line := response.readline()).endswith(b"\n"):
                self._note(json.loads(line))

    def _note(self, event: Any) -> None:
        if event["type"] == "ERROR":
            return
        metadata = event["object"]["metadata"]
        self._version = metadata["resourceVersion"]
        if event["type"] != "BOOKMARK":
            gone = event["type"] == "DELETED"
            self._slices[metadata["name"]] = [] if gone else addresses_in(event["object"])
            self._write_rules()

    def _write_rules(self) -> None:
        addresses = sorted(address for each in self._slices.values() for address in each)
        rules = [f"add rule ip service out ip daddr {self._service_ip} tcp dport 443 "
                 f"numgen random mod {len(addresses) - n} == 0 dnat to {address}"
                 for n, address in enumerate(addresses)]
        self._host.nft("\n".join(["flush chain ip service out", *rules]))
        self.history.append(addresses)


class StaticPod:
    """Runs an apiserver with the reconciler that kubeadm's manifest names, and keeps its mirror
    pod."""

    def __init__(self, cluster: Cluster, apiserver: Apiserver, node: str) -> None:
        self.apiserver, self.node = apiserver, node
        self._cluster = cluster
        self._folder = cluster.directory / node
        self._folder.mkdir()
        self.manifest = self._folder / "kube-apiserver.yaml"
        cluster.api("POST", "/api/v1/nodes", {"metadata": {"name": node}})
        self.write_manifest(list(yaml.safe_load_all(cluster.kubeadm_config.read_text()))[1])
        self._mirror()

    def write_manifest(self, configuration: Any) -> None:
        """As an upgrade or a join does, from a ClusterConfiguration."""
        config = self._folder / "kubeadm.yaml"
        config.write_text(yaml.safe_dump_all([configuration, {
            "apiVersion": configuration["apiVersion"], "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": self.apiserver.host,
                                 "bindPort": self.apiserver.port}}]))
        run([program("kubeadm"), "init", "phase", "control-plane", "apiserver", "--dry-run",
             "--config", config], env={**os.environ, "KUBEADM_INIT_DRYRUN_DIR": str(self._folder)})
        made = next(self._folder.glob("*/kube-apiserver.yaml"), None)
        if made:
            made.rename(self.manifest)

    def run_printed_command(self, output: str) -> None:
        (line,) = [line for line in output.splitlines() if _MANIFEST in line]
        sudo, *command, path = shlex.split(line)
        assert (sudo, path) == ("sudo", _MANIFEST)
        run([*command, self.manifest])

    def reconciler(self) -> str:
        command = yaml.safe_load(self.manifest.read_text())["spec"]["containers"][0]["command"]
        flags = dict(word.partition("=")[::2] for word in command)
        return str(flags.get("--endpoint-reconciler-type", "lease"))

    def restart(self, crash: bool = False, mirror: bool = True) -> None:
        self.apiserver.kill() if crash else self.apiserver.terminate()
        self.apiserver.start({"endpoint-reconciler-type": self.reconciler()})
        if mirror:
            self._mirror()

    def _mirror(self) -> None:
        pods, name = "/api/v1/namespaces/kube-system/pods", f"kube-apiserver-{self.node}"
        pod = yaml.safe_load(self.manifest.read_text())
        pod["metadata"]["name"] = name
        pod["metadata"]["annotations"]["kubernetes.io/config.mirror"] = "stand-in"
        pod["spec"]["nodeName"] = self.node
        self.apiserver.request("DELETE", f"{pods}/{name}?gracePeriodSeconds=0")
        self.apiserver.api("POST", pods, pod)
        self.apiserver.api("PATCH", f"{pods}/{name}/status", {"status": {
            "phase": "Running", "podIP": self.apiserver.host,
            "conditions": [{"type": "Ready", "status": "True"}]}})


class Pod:
    """A client as in a pod: it verifies the Service's IP, sends no SNI, and has a bound token."""

    def __init__(self, cluster: Cluster, service_ip: str, account: str) -> None:
        self.address = f"{service_ip}:443"
        self.reads = 0
        self.failures: list[str] = []
        self._tls, self._service_ip = cluster.tls(), service_ip
        cluster.token(account, "cluster-admin")
        cluster.api("POST", "/api/v1/namespaces/default/pods", {
            "metadata": {"name": account},
            "spec": {"serviceAccountName": account,
                     "containers": [{"name": "main", "image": "none"}]}})
        self.token = cluster.api(
            "POST", f"/api/v1/namespaces/default/serviceaccounts/{account}/token",
            {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": account}}}
        )["status"]["token"]

    def read(self) -> None:
        """On a new connection, and with no retry. Python sends no SNI for an IP address."""
        connection = http.client.HTTPSConnection(self._service_ip, 443, context=self._tls,
                                                 timeout=60)
        with contextlib.closing(connection):
            connection.request("GET", "/api/v1/namespaces/default",
                               headers={"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            body = response.read()
        if response.status != 200:
            raise ConnectionError(f"{response.status} {body!r}")

    @contextlib.contextmanager
    def reading(self, readers: int = 3) -> Iterator[None]:
        def repeat() -> None:
            while not stop.wait(0.05):
                try:
                    self.read()
                    self.reads += 1
                except (OSError, http.client.HTTPException) as error:
                    self.failures.append(repr(error))

        stop = threading.Event()
        threads = [threading.Thread(target=repeat, daemon=True) for _ in range(readers)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def carry_on(self, reads: int = 30) -> None:
        goal = self.reads + reads
        wait_for(lambda: self.reads >= goal or self.failures, "the pod's reads")
        assert not self.failures
