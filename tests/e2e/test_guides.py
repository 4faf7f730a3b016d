"""Runs the commands of the two kubeadm guides, on the files in examples/.

Each host has a network namespace, and a folder that stands for its root. Python stands in for the
commands that need a whole machine; `kubeadm init` and `join` become their phases. `lb1` has the
endpoint's address, and there is no `lb2`. tests/cluster runs the same commands with no stand-in.
"""

import contextlib
import os
import shlex
import shutil

import pytest
import yaml

from support import manual, netns, release
from support.cluster import Cluster
from support.kubeadm import Kubeadm
from support.process import SOURCE_DIR, program, run
from support.proxy import binary
from support.setup import JoinedHost, SignerNode
from support.wait import wait_for

LB = "192.0.2.10"
ENDPOINT = f"{LB}:6443"
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
NODES = {"cp1": "192.0.2.11", "cp2": "192.0.2.12", "cp3": "192.0.2.13", "workers": "192.0.2.21"}


class Hosts:
    def __init__(self, root, stack):
        self._root, self._stack = root, stack
        lb = stack.enter_context(netns.isolated(LB))
        lb.run(["sysctl", "net.ipv4.ip_forward=1"])
        self._networks = {"lb1": lb}
        for name, address in NODES.items():
            node = self._networks[name] = stack.enter_context(netns.Namespace())
            cable = lb.connect(f"{LB}/32", node, f"{address}/32")
            lb.ip(f"route add {address} dev {cable}")
            node.ip(f"route add default via {LB} dev {cable} onlink")
        for name in self._networks:
            for folder in "root", "etc/kubefront", "etc/kubernetes":
                self.path(name, f"/{folder}").mkdir(parents=True)
        self.outputs = []

    def path(self, host, path):
        return self._root / host / os.path.join("/root", path).lstrip("/")

    def follow(self, guide, after_each=None):
        shutil.copy(SOURCE_DIR / "examples/new-cluster/kubeadm.yaml", self.path("cp1", "."))
        for block in manual.blocks(f"{guide}.md"):
            for host in filter(self._networks.__contains__, block.hosts):
                for command in block.commands:
                    self._run(host, command.replace("$OLD", f"{NODES['cp1']}:6443"))
                    if after_each:
                        after_each(command)

    def _run(self, host, command):
        name, *arguments = shlex.split(command)
        if name in ("scp", "systemctl", "kubeadm"):
            getattr(self, f"_{name}")(host, *arguments)
            return
        if (name, arguments[0]) == ("kubefront", "join"):
            self.proxy = self._stack.enter_context(JoinedHost(
                self._root / host, self.path(host, arguments[1]), ready=hasattr(self, "cluster")))
            return
        if (name, arguments[0]) == ("kubefront", "init"):
            arguments += ["--root", str(self._root / host)]
        elif name == "kubefront" and host == "lb1":
            arguments += ["--config", "/etc/kubefront/kubefront.yaml"]
        assert name in ("kubefront", "kubectl", "rm"), f"nothing stands in for {name}"
        executable = {"kubefront": binary(), "kubectl": program("kubectl")}.get(name, name)
        home = self.path(host, ".")
        with self._networks[host].entered():
            done = run([executable, *[self._on(host, each) for each in arguments]], cwd=home,
                       env={**os.environ, "HOME": str(home)})
        self.outputs.append(done.stdout)
        if arguments[0] == "init":
            self._stack.enter_context(SignerNode(self._root / host).timer())

    def _on(self, host, text):
        return text.replace("/etc/", f"{self._root / host}/etc/")

    def _scp(self, host, *paths):
        other, folder = paths[-1].split(":")
        if other in self._networks:
            run(["cp", *[self.path(host, path) for path in paths[:-1]], self.path(other, folder)])

    def _systemctl(self, host, *arguments):
        assert arguments == ("restart", "kubelet")
        self._run(host, "kubectl --kubeconfig /etc/kubernetes/kubelet.conf auth whoami")

    def _kubeadm(self, host, verb, *arguments):
        if verb == "init":
            assert arguments == ("--config", "kubeadm.yaml", "--upload-certs")
            config = self.path(host, arguments[1])
            config.write_text(
                config.read_text().replace("kubeadm.k8s.io/v1beta4", release.kubeadm_api()))
            run([program("kubeadm"), "config", "validate", "--config", config])
            _, configuration = yaml.safe_load_all(config.read_text())
            self.found(configuration, ["cp1", "cp2", "cp3"])
            return
        assert verb == "join"
        known = run([program("kubeadm"), "join", "--help"]).stdout.split()
        assert all(each in known for each in arguments if each.startswith("--"))
        if "--control-plane" not in arguments:
            return
        with self._networks[host].entered():
            pki = self.kubeadm.download_certs(arguments[0], NODES[host])
        shutil.copytree(pki, self.path(host, "/etc/kubernetes/pki"))
        shutil.copy(*(self.path(each, "/etc/kubernetes/admin.conf") for each in ("cp1", host)))
        manifest = self.path(host, MANIFEST)
        manifest.parent.mkdir()
        manifest.write_text(
            self.path("cp1", MANIFEST).read_text().replace(NODES["cp1"], NODES[host]))
        self._start_apiserver(list(NODES).index(host))

    def found(self, configuration, hosts):
        """What `kubeadm init` does on cp1."""
        folder = self.path("cp1", "/etc/kubernetes")
        self.cluster = self._stack.enter_context(Cluster(
            folder, [f"{NODES[host]}:6443" for host in hosts], endpoint=ENDPOINT, start=False,
            kubeadm=configuration, namespaces=[self._networks[host] for host in hosts],
            etcd_host=LB, flags={"endpoint-reconciler-type": "lease"}))
        self._start_apiserver(0)
        (folder / "manifests").mkdir()
        run([program("kubeadm"), "init", "phase", "control-plane", "apiserver", "--dry-run",
             "--config", self.cluster.kubeadm_config],
            env={**os.environ, "KUBEADM_INIT_DRYRUN_DIR": str(folder / "manifests")})
        for manifest in list(folder.glob("manifests/*/*.yaml")):
            manifest.rename(folder / "manifests" / manifest.name)
        shutil.copy(folder / "super-admin.conf", folder / "admin.conf")
        self.kubeadm = Kubeadm(self.cluster)
        with self._networks["cp1"].entered():
            self.kubeadm.init()
            manager = self._stack.enter_context(self.kubeadm.controller_manager())
        manager.wait_for(self.kubeadm.signature, "cluster-info to be signed")

    def _start_apiserver(self, n):
        self.cluster.apiservers[n].start()
        if hasattr(self, "proxy"):
            wait_for(lambda: self.proxy.each_backend("state") == ["ready"] * (n + 1), "discovery")
            wait_for(lambda: self.proxy.renewal["instance"], "its own certificates")


@pytest.fixture
def hosts(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Hosts(tmp_path, stack)


def test_a_new_cluster(hosts):
    hosts.follow("new-cluster")
    *_, whoami, status, doctor = hosts.outputs
    assert "Healthy: 0 errors, 0 warnings" in doctor
    assert all(address in status for address in hosts.cluster.addresses)
    assert "kubernetes-super-admin" in whoami


def test_an_existing_cluster(hosts):
    hosts.found({"controlPlaneEndpoint": ""}, ["cp1"])
    kubelet = run([program("kubeadm"), "kubeconfig", "user", "--client-name=system:node:worker",
                   "--org=system:nodes", "--config", hosts.cluster.kubeadm_config]).stdout
    hosts.path("workers", "/etc/kubernetes/kubelet.conf").write_text(kubelet)
    first_signature = hosts.kubeadm.signature()
    checked = []

    def before_going_back(command):
        if command != "systemctl restart kubelet" or checked:
            return
        assert ENDPOINT in hosts.path("workers", "/etc/kubernetes/kubelet.conf").read_text()
        assert "system:node:worker" in hosts.outputs[-1]
        run([binary(), "doctor", "--config", hosts.proxy.config_path, "--kubeconfig",
             hosts.path("cp1", "/etc/kubernetes/admin.conf")])
        wait_for(lambda: hosts.kubeadm.signature() != first_signature, "a new signature")
        checked.append(hosts.kubeadm.download_certs(ENDPOINT, LB))

    hosts.follow("existing-cluster", before_going_back)
    assert (checked[0] / "ca.key").exists()
    info = hosts.cluster.api("GET", "/api/v1/namespaces/kube-public/configmaps/cluster-info")
    assert f"server: https://{NODES['cp1']}:6443" in info["data"]["kubeconfig"]
