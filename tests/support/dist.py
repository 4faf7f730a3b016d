"""The files that scripts/release makes, and ways to run their programs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from support.cluster import Cluster
from support.process import SOURCE_DIR, Command, run
from support.wait import wait_for
from support.workload import ConfigMaps

FOLDER = SOURCE_DIR / "dist"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kubefront/release"
VERSION = re.findall(r"project\(kubefront VERSION (\S+)",
                     (SOURCE_DIR / "CMakeLists.txt").read_text())[0]


@dataclass(frozen=True)
class Architecture:
    name: str
    processor: str

    def __str__(self) -> str:
        return self.name

    def file(self, kind: str) -> Path:
        """`kind` is tar.gz, deb, rpm or oci.tar."""
        names = {"deb": f"kubefront_{VERSION}_{self.name}.deb",
                 "rpm": f"kubefront-{VERSION}-1.{self.processor}.rpm"}
        return FOLDER / names.get(kind, f"kubefront-{VERSION}-linux-{self.processor}.{kind}")

    def unpack(self, kind: str, folder: Path) -> Path:
        """Returns the prefix, which holds bin/ and share/."""
        commands = {"tar.gz": 'mkdir usr && tar -xf "$0" -C usr --strip-components=1',
                    "deb": 'dpkg-deb --extract "$0" .', "rpm": 'rpm2cpio "$0" | cpio -id'}
        run(["sh", "-c", commands[kind], self.file(kind)], cwd=folder)
        return folder / "usr"

    def on_oldest_glibc(self) -> Command:
        """What to put before a program, to run it on the glibc 2.28 of Enterprise Linux 8."""
        root = CACHE / f"compilers/{self.processor}-conda-linux-gnu/sysroot"
        if self.name == "arm64":
            return ["qemu-aarch64", "-L", root]
        return [root / "lib64/ld-linux-x86-64.so.2", "--library-path", root / "lib64"]


AMD64, ARM64 = ARCHITECTURES = Architecture("amd64", "x86_64"), Architecture("arm64", "aarch64")


def assert_carries_kubectl_through_a_crash(cluster: Cluster, address: str) -> None:
    """Kills the apiserver under a `kubectl get --watch`, which must not notice."""
    def watches(n: int) -> int:
        metrics = cluster.kubectl(cluster.addresses[n]).run("get", "--raw=/metrics").stdout
        return sum(map(int, re.findall(
            r'^apiserver_longrunning_requests{.*resource="configmaps",scope="namespace".* (\d+)$',
            metrics, re.MULTILINE)))

    before = [watches(n) for n in (0, 1)]
    maps = ConfigMaps(cluster.apiservers[0])
    kubectl, place = cluster.kubectl(address), f"--namespace={maps.namespace}"
    kubectl.run("create", "configmap", "before", place)
    with kubectl.start("get", "configmaps", "--watch", "--output=name", place) as watch:
        (busy,) = wait_for(lambda: [n for n in (0, 1) if watches(n) > before[n]], "the watch")
        cluster.apiservers[busy].kill()
        kubectl.run("create", "configmap", "after", place)
        watch.wait_for(lambda: "after" in watch.log(), "kubectl to print the change")
        assert watch.log().split() == ["configmap/before", "configmap/after"]
    me = cluster.kubectl(address, cluster.user("alice")).json("auth", "whoami")
    assert me["status"]["userInfo"]["username"] == "alice"
