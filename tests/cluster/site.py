"""Machines that follow the manual. They are made new, or restored from a saved state."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator

import yaml

from cluster import network
from cluster.api import KubeadmCluster, eventually
from support import dist, manual
from support.machine import Hardware, Machine
from support.process import SOURCE_DIR, run

CONFIG = "/etc/kubefront/kubefront.yaml"
FOLDER = dist.CACHE / "cluster"
OLDER, NEWER = os.environ["KUBEFRONT_CLUSTER_RELEASES"].split()
_SAVED = FOLDER / "states/new-cluster"
_HERE = Path(__file__).parent
_PATIENCE = 2400


class Site:
    def __init__(self, directory: Path, machines: dict[str, Machine]) -> None:
        self.machines = machines
        self.variables = {"KUBECONFIG": "/etc/kubernetes/admin.conf"}
        self._directory = directory

    def __getitem__(self, name: str) -> Machine:
        return self.machines[name]

    def follow(self, *blocks: manual.Block) -> str:
        """Runs each on the hosts that it names and that we have. Returns what they printed."""
        names = [(name.replace("workers", "worker"), block)
                 for block in blocks for name in block.hosts]
        return "".join(self.run(name, block.text) for name, block in names if name in self.machines)

    def run(self, name: str, script: str) -> str:
        exports = "".join(f"export {key}={value}; " for key, value in self.variables.items())
        print(f"\n{time.strftime('%T')} {name}:\n{script.strip()}", flush=True)
        printed = self[name].run(f'sudo() {{ "$@"; }}; exec 2>&1; {exports}\n{script}').stdout
        print(printed, flush=True)
        if "kubefront join" in script:
            _relax_checks(self[name])
        # What `kubeadm init` prints for `kubeadm join`.
        for key, flag in ("TOKEN", "token"), ("HASH", "ca-cert-hash"), ("KEY", "certificate-key"):
            if found := re.search(rf"-{flag} (\S+)", printed):
                self.variables[key] = found[1]
        return printed

    def on_all(self, step: Callable[[Machine], None]) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(step, self.machines.values()))

    def write_kubeadm_config(self, release: str, **cluster: object) -> None:
        """The example, with `cluster` in its ClusterConfiguration."""
        example = (SOURCE_DIR / "examples/new-cluster/kubeadm.yaml").read_text()
        documents = {each["kind"]: each for each in yaml.safe_load_all(example)}
        for kind, more in yaml.safe_load((_HERE / "slow-kubeadm.yaml").read_text()).items():
            documents.setdefault(kind, {"kind": kind}).update(more)
        documents["InitConfiguration"].update(
            yaml.safe_load((_HERE / "node/etc/kubeadm-timeouts.yaml").read_text()))
        documents["ClusterConfiguration"].update(kubernetesVersion=f"v{release}", **cluster)
        self["cp1"].write("kubeadm.yaml", yaml.safe_dump_all(documents.values()))

    def cluster(self) -> KubeadmCluster:
        return KubeadmCluster(self._directory / "cluster", [
            each for name, each in self.machines.items() if name.startswith("cp")])

    def status(self, name: str) -> Any:
        return json.loads(self[name].run("kubefront status -o json", check=False).stdout)

    def wait_backends(self, count: int) -> None:
        """Until every instance has that many, which are ready."""
        def states(name: str) -> list[str]:
            return [each["state"] for each in self.status(name)["backends"]]

        instances = [name for name in network.INSTANCES if name in self.machines] or self.machines
        eventually(lambda: all(states(name) == ["ready"] * count for name in instances),
                   "the apiservers")

    def keep_logs(self) -> None:
        for name, machine in self.machines.items():
            (self._directory / name / "journal.log").write_text(
                machine.run("journalctl --no-pager", check=False).stdout)


def choose_kubernetes(machine: Machine, release: str) -> None:
    machine.run(f"ln -sfn {release} /opt/kubernetes/current")


def _relax_checks(machine: Machine) -> None:
    config = yaml.safe_load(machine.output(f"cat {CONFIG}"))
    for section, keys in yaml.safe_load((_HERE / "slow-kubefront.yaml").read_text()).items():
        config.setdefault(section, {}).update(keys)
    machine.run(f"cat >{CONFIG}; kubefront reload", stdin=yaml.safe_dump(config))


def _install_package(machine: Machine) -> None:
    """On a saved state this upgrades in place, if there has been a new build since."""
    package = dist.AMD64.file("deb")
    name = hashlib.sha256(package.read_bytes()).hexdigest()[:8] + ".deb"
    if machine.run(f"test -f {name}", check=False).returncode != 0:
        machine.copy(package, name)
        machine.run(f"dpkg --install {name}")


def _furnish(machine: Machine, release: str) -> None:
    """With what the guides ask for before their first step."""
    machine.run("cat >>/etc/hosts", stdin="".join(
        f"{address} {host}\n" for host, address in network.HOSTS.items()))
    if machine.name in network.NODES:
        for each in (_HERE / "node").iterdir():
            machine.copy(each, "/")
        choose_kubernetes(machine, release)
        machine.run("systemctl restart systemd-modules-load systemd-sysctl; "
                    "systemctl enable containerd kubelet; systemctl start containerd")


def _overlay(disk: Path, base: Path) -> Path:
    disk.parent.mkdir(parents=True, exist_ok=True)
    run(["qemu-img", "create", "-f", "qcow2", "-b", base, "-F", base.suffix[1:] or "raw", disk])
    return disk


def _machine(directory: Path, name: str, disk: Path, from_saved: bool = False) -> Machine:
    hardware = Hardware(name, network.HOSTS[name], FOLDER, name in network.NODES, disk)
    return Machine(directory / name, hardware, from_saved, _PATIENCE)


def _disk_with_images(directory: Path) -> Path:
    disk = FOLDER / "states/images.qcow2"
    if not disk.exists():
        new = _overlay(disk.with_stem("new"), FOLDER / "disk")
        with _machine(directory, "cp1", new) as machine, machine.connected():
            machine.run("systemctl start containerd; for each in /images/*; do "
                        "ctr --namespace k8s.io images import $each; done; : >/etc/machine-id")
            machine.power_off()
        new.rename(disk)
    return disk


@contextlib.contextmanager
def _running(directory: Path, disks: dict[str, Path], from_saved: bool) -> Iterator[Site]:
    with contextlib.ExitStack() as stack:
        site = Site(directory, {
            name: stack.enter_context(_machine(directory, name, disk, from_saved))
            for name, disk in disks.items()})
        site.on_all(Machine.resume)
        for machine in site.machines.values():
            stack.enter_context(machine.connected())
        site.on_all(Machine.set_clock)
        stack.callback(site.keep_logs)
        yield site


@contextlib.contextmanager
def new(directory: Path, release: str, *names: str, disks: Path | None = None) -> Iterator[Site]:
    base = _disk_with_images(directory)
    made = {name: _overlay((disks or directory) / f"{name}.qcow2", base) for name in names}
    with _running(directory, made, from_saved=False) as site:
        site.on_all(_install_package)
        site.on_all(lambda machine: _furnish(machine, release))
        yield site


@contextlib.contextmanager
def built_by_the_guide(directory: Path) -> Iterator[tuple[Site, str]]:
    """Also gives what the guide's commands printed. It leaves the state for `saved`."""
    shutil.rmtree(_SAVED, ignore_errors=True)
    with new(directory, OLDER, *network.HOSTS, disks=_SAVED) as site:
        site.write_kubeadm_config(OLDER)
        *steps, checks = manual.blocks("new-cluster.md")
        printed = site.follow(*steps)
        site.cluster().wait_settled(network.NODES)
        site.wait_backends(2)
        printed += site.follow(checks)
        for step in Machine.pause, Machine.save, Machine.resume:
            site.on_all(step)
        (_SAVED / "complete").touch()
        yield site, printed


@contextlib.contextmanager
def saved(directory: Path) -> Iterator[Site]:
    if not (_SAVED / "complete").exists():
        with built_by_the_guide(directory):
            pass
    disks = {name: _SAVED / f"{name}.qcow2" for name in network.HOSTS}
    with _running(directory, disks, from_saved=True) as site:
        # An upgrade needs apiservers that answer. They stall when they wake, and while dpkg runs.
        site.cluster().wait_heartbeat("worker")
        site.wait_backends(2)
        for machine in site.machines.values():
            _install_package(machine)
        yield site
