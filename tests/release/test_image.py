"""The OCI image, unpacked and started as the static pod example asks."""

import contextlib
import json
import shlex
import shutil

import psutil
import pytest
import yaml

from support import dist
from support.kubelet import kubelet_conf
from support.process import SOURCE_DIR, Daemon, run
from support.wait import wait_for

EXAMPLE = SOURCE_DIR / "examples/node-local"
POD = yaml.safe_load((EXAMPLE / "pod.yaml").read_text())["spec"]
(CONTAINER,) = POD["containers"]
USER = 65532


@pytest.fixture(scope="module", params=dist.ARCHITECTURES, ids=str)
def image(request, tmp_path_factory):
    """The architecture, the root, and the process that a runtime would start."""
    folder, architecture = tmp_path_factory.mktemp("image"), request.param
    # skopeo checks each digest, and finds the image only by the pod's name for it.
    source = f"oci-archive:{architecture.file('oci.tar')}:{CONTAINER['image']}"
    run(["skopeo", "--insecure-policy", "copy", source, f"oci:{folder}/layout:copy"])
    described = json.loads(run(["skopeo", "inspect", source]).stdout)
    assert described["Architecture"] == architecture.name
    run(["umoci", "unpack", "--image", f"{folder}/layout:copy", folder / "bundle"])
    process = json.loads((folder / "bundle/config.json").read_text())["process"]
    return architecture, folder / "bundle/rootfs", process


def container(image, mounts):
    """The command that runs the entry point: as its user, on a read-only root, as process 1."""
    architecture, root, process = image
    assert (process["user"]["uid"], process["user"]["gid"]) == (USER, USER)
    assert process["args"] == ["/usr/bin/kubefront", *CONTAINER["args"]]
    steps = [["mount", "--bind", root, root], ["mount", "-t", "proc", "proc", root / "proc"]]
    mounts, emulator = {**mounts, "/dev": ("/dev", True)}, []
    if architecture.name == "arm64":
        # It is not in the image, and runs on this machine's libraries.
        mounts["/host"] = "/usr", True
        libraries = "/host/lib/x86_64-linux-gnu"
        emulator = [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", libraries,
                    "/host/bin/qemu-aarch64"]
    for target, (source, read_only) in mounts.items():
        (root / target[1:]).mkdir(exist_ok=True)
        steps.append(["mount", "--bind", *["--read-only"] * read_only, source, root / target[1:]])
    steps.append(["mount", "-o", "remount,bind,ro", root])
    steps.append(["exec", "env", "--ignore-environment", *process["env"], shutil.which("chroot"),
                  f"--userspec={USER}:{USER}", "--groups=", root, *emulator, *process["args"]])
    return ["unshare", "--mount", "--pid", "--fork", "sh", "-ec",
            "\n".join(shlex.join(map(str, step)) for step in steps)]


@contextlib.contextmanager
def start(cluster, image, mounts, log, address):
    def answers():
        return cluster.kubectl(address).run("get", "--raw=/readyz", check=False).returncode == 0

    with Daemon(container(image, mounts), log) as daemon:
        try:
            daemon.wait_for(answers, "an answer")
            yield
        finally:
            for first_process in psutil.Process(daemon.process.pid).children():
                first_process.terminate()
        assert daemon.wait() == 0


def ready_backends():
    status = run(["curl", "--silent", "http://127.0.0.1:9443/status"]).stdout
    return [each["state"] for each in json.loads(status)["backends"]].count("ready")


def test_the_image_has_no_other_program(image):
    _, root, _ = image
    assert [path.name for path in root.glob("**/*bin/*")] == ["kubefront"]


def test_the_image_carries_kubectl_through_a_crash(cluster, image, tmp_path):
    program = dist.AMD64.unpack("tar.gz", tmp_path) / "bin/kubefront"
    config = tmp_path / "config"
    config.mkdir()
    run([program, "certs", "issue", "--kubeadm-pki", cluster.pki, "--endpoint", "127.0.0.1:8443",
         "--out", config / "pki"])
    # A runtime supplies this file, and the image's glibc must find names in it.
    (image[1] / "etc/hosts").write_text(
        "".join(f"{each.host} control-plane\n" for each in cluster.apiservers))
    (config / "kubefront.yaml").write_text(yaml.safe_dump({
        "listen": "127.0.0.1:8443", "pki": "pki", "backends": ["control-plane"]}))
    run(["chown", "-R", str(USER), config])
    with start(cluster, image, {"/etc/kubefront": (config, True)}, tmp_path / "log",
               "127.0.0.1:8443"):
        wait_for(lambda: ready_backends() == 2, "both backends")
        dist.assert_carries_kubectl_through_a_crash(cluster, "127.0.0.1:8443")


def test_the_static_pod_serves_its_node_and_follows_the_apiservers(cluster, image, tmp_path):
    security = CONTAINER["securityContext"]
    assert (security["runAsUser"], security["runAsGroup"]) == (USER, USER)
    assert security["readOnlyRootFilesystem"]
    folders = {each["name"]: tmp_path / each["name"] for each in POD["volumes"]}
    for folder in *folders.values(), folders["config"] / "pki":
        folder.mkdir()
    shutil.chown(folders["cache"], USER)
    shutil.copy(cluster.ca, folders["config"] / "pki")
    config = yaml.safe_load((EXAMPLE / "kubefront.yaml").read_text())
    (folders["config"] / "kubefront.yaml").write_text(
        yaml.safe_dump({**config, "backends": cluster.addresses[:1]}))
    (folders["kubeconfig"] / "kubelet.conf").write_text(
        kubelet_conf(cluster, cluster.user("system:node:worker", "system:nodes")))
    mounts = {each["mountPath"]: (folders[each["name"]], each.get("readOnly", False))
              for each in CONTAINER["volumeMounts"]}

    with start(cluster, image, mounts, tmp_path / "log", config["listen"]):
        wait_for(lambda: ready_backends() == 2, "discovery")
        wait_for((folders["cache"] / "backends.json").exists, "the cache")
        cluster.apiservers[0].kill()
        cluster.kubectl(config["listen"]).run("get", "namespaces")
