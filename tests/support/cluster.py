"""A real control plane: kubeadm's PKI, one etcd, and apiservers with kubeadm's flags."""

import contextlib
import json
import shutil
from pathlib import Path
from typing import Any, Mapping, Sequence

import yaml

from support.apiserver import Apiserver, Flags, kubeadm_flags
from support.control_plane import ControlPlane
from support.kubectl import Login
from support.netns import Namespace
from support.ports import accepts, free_address, free_port, split_address
from support.process import Daemon, program, run
from support.release import kubeadm_api, version
from support.wait import wait_for

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]},
              {"level": "None", "nonResourceURLs": ["/readyz"]},
              {"level": "Metadata"}],
}


class Cluster(ControlPlane):
    """Runs inside `with`. For a private network, put `netns.isolated()` around it.

    apiservers  how many, on 127.0.1.N; or their `host:port` addresses
    flags       add to or replace kubeadm's: {"anonymous-auth": "false"}; None removes one
    endpoint    the controlPlaneEndpoint; a free loopback port by default
    kubeadm     replaces top-level keys of the ClusterConfiguration
    audit       keeps an audit log for each apiserver
    etcd_links  gives each apiserver a link to etcd that can be cut
    etcd_progress  how often etcd reports progress to idle watches; kubeadm's by default
    namespaces  a host for each apiserver; they must reach `etcd_host`, an address of ours
    start       False leaves the apiservers stopped
    """

    apiservers: list[Apiserver]
    etcd: Daemon

    def __init__(self, directory: Path, apiservers: int | Sequence[str] = 3, *,
                 flags: Flags | None = None, endpoint: str | None = None,
                 kubeadm: Mapping[str, object] | None = None, audit: bool = False,
                 etcd_links: bool = False, namespaces: Sequence[Namespace] = (),
                 etcd_host: str = "127.0.0.1", etcd_progress: str = "5s",
                 start: bool = True) -> None:
        if isinstance(apiservers, int):
            port = free_port()
            apiservers = [f"127.0.1.{n + 1}:{port}" for n in range(apiservers)]
        super().__init__(directory, apiservers)
        self.kubeadm_config = directory / "kubeadm.yaml"
        self.endpoint = endpoint or free_address()
        self.version = version()
        self._etcd_address = free_address(etcd_host)
        self._etcd_links = etcd_links
        self._etcd_progress = etcd_progress
        self._start = start
        self._running = contextlib.ExitStack()
        self._make_pki(kubeadm or {})
        self.admin = self._make_admin()
        self.apiservers = [
            Apiserver(address, {**self._flags(n, audit), **(flags or {})}, self.tls(self.admin),
                      directory / f"apiserver{n}.log", namespaces[n] if namespaces else None)
            for n, address in enumerate(self.addresses)]

    def __enter__(self) -> "Cluster":
        with contextlib.ExitStack() as running:
            self._start_etcd(running)
            for apiserver in self.apiservers:
                running.callback(apiserver.kill)
            if self._start:
                self.heal()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def heal(self) -> None:
        """Thaws what is frozen, starts what is stopped, and waits until all are ready."""
        self.etcd.thaw()
        for apiserver in self.apiservers:
            if self._etcd_links:
                apiserver.etcd_link.thaw()
            if apiserver.running:
                apiserver.thaw()
            else:
                apiserver.start(wait=False)
        for apiserver in self.apiservers:
            apiserver.wait_ready()
        wait_for(lambda: self.apiservers[0].request("GET", "/api/v1/namespaces/default")[0] == 200,
                 "the default namespace")

    def restore_etcd(self, backup: Path) -> None:
        """Starts etcd again on a copy of its folder."""
        self.etcd.kill()
        shutil.rmtree(self.directory / "etcd")
        shutil.copytree(backup, self.directory / "etcd")
        self._run_etcd(self._running)

    def user(self, name: str, *groups: str) -> Login:
        """A client certificate from the cluster's CA."""
        made = run([program("kubeadm"), "kubeconfig", "user", "--config", self.kubeadm_config,
                    f"--client-name={name}", *[f"--org={group}" for group in groups]])
        return self._unpack(made.stdout)

    def token(self, account: str, cluster_role: str | None = None) -> str:
        """Makes a service account in `default`, and returns a token that lasts as long as it."""
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        self.api("POST", accounts, {"metadata": {"name": account}})
        if cluster_role:
            self.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
                "metadata": {"name": f"test-{account}"},
                "roleRef": {"kind": "ClusterRole", "name": cluster_role},
                "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "default"}]})
        issued = self.api("POST", f"{accounts}/{account}/token",
                          {"spec": {"expirationSeconds": 86400}})
        return str(issued["status"]["token"])

    def audit_events(self) -> list[Any]:
        return [event for apiserver in self.apiservers for event in apiserver.audit_events()]

    def _make_pki(self, overrides: Mapping[str, object]) -> None:
        hosts = [split_address(address)[0] for address in self.addresses]
        documents: list[dict[str, object]] = [
            {"apiVersion": kubeadm_api(), "kind": "InitConfiguration",
             "localAPIEndpoint": {"advertiseAddress": "192.0.2.11",
                                  "bindPort": split_address(self.endpoint)[1]},
             "nodeRegistration": {"name": "cp1"}},
            {"apiVersion": kubeadm_api(), "kind": "ClusterConfiguration",
             "kubernetesVersion": self.version, "controlPlaneEndpoint": self.endpoint,
             "certificatesDir": str(self.pki),
             "apiServer": {"certSANs": ["localhost", "127.0.0.1", *hosts]}, **overrides}]
        self.kubeadm_config.write_text(yaml.safe_dump_all(documents))
        self._kubeadm_phase("certs", "all")

    def _make_admin(self) -> Login:
        self._kubeadm_phase("kubeconfig", "super-admin", "--kubeconfig-dir", self.directory)
        return self._unpack((self.directory / "super-admin.conf").read_text())

    def _kubeadm_phase(self, *arguments: str | Path) -> None:
        run([program("kubeadm"), "init", "phase", *arguments, "--config", self.kubeadm_config])

    def _flags(self, n: int, audit: bool) -> Flags:
        # An apiserver refuses to advertise a loopback address, so it publishes none.
        flags: dict[str, object] = {
            **kubeadm_flags(self.pki), "advertise-address": f"192.0.2.{11 + n}",
            "endpoint-reconciler-type": "none", "etcd-servers": f"http://{self._etcd_address}"}
        if audit:
            policy = self.directory / "audit-policy.json"
            policy.write_text(json.dumps(_AUDIT_POLICY))
            flags["audit-policy-file"] = policy
            flags["audit-log-path"] = self.directory / f"audit{n}.log"
        return flags

    def _run_etcd(self, running: contextlib.ExitStack) -> None:
        data, peer = self.directory / "etcd", f"http://{free_address()}"
        running.callback(shutil.rmtree, data, ignore_errors=True)
        self.etcd = running.enter_context(Daemon(
            [program("etcd"), f"--data-dir={data}", "--unsafe-no-fsync",
             f"--listen-client-urls=http://{self._etcd_address}",
             f"--advertise-client-urls=http://{self._etcd_address}", f"--listen-peer-urls={peer}",
             f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
             "--heartbeat-interval=20", "--election-timeout=200",
             f"--experimental-watch-progress-notify-interval={self._etcd_progress}"],
            self.directory / "etcd.log"))
        self.etcd.wait_for(lambda: accepts(self._etcd_address), "etcd to listen")

    def _start_etcd(self, running: contextlib.ExitStack) -> None:
        self._run_etcd(running)
        for apiserver in self.apiservers if self._etcd_links else []:
            link = free_address(split_address(self._etcd_address)[0])
            apiserver.flags["etcd-servers"] = f"http://{link}"
            apiserver.etcd_link = running.enter_context(Daemon(
                [program("etcd"), "gateway", "start", f"--endpoints={self._etcd_address}",
                 f"--listen-addr={link}", "--retry-delay=1s"], self.directory / "etcd-links.log"))
            apiserver.etcd_link.wait_for(lambda: accepts(link), "a link to etcd")
