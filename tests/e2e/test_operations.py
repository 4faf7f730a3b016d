"""Installing and operating kubefront in front of real apiservers."""

import json
import shutil

import pytest
import yaml

from support import packages
from support.cluster import Cluster
from support.control import command, run_as_stranger
from support.ports import free_address
from support.process import SOURCE_DIR, run
from support.proxy import Proxy, binary, front
from support.rig import HEALTH
from support.wait import wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 2, audit=True) as running:
        yield running


def assert_serves_kubectl(cluster, program, config_file, folder):
    """Issues certificates and runs the file, changing only its addresses and paths."""
    run([program, "certs", "issue", "--kubeadm-pki", cluster.pki, "--endpoint", cluster.endpoint,
         "--out", folder / "pki"])
    config = {**yaml.safe_load(config_file.read_text()), "backends": cluster.addresses,
              "pki": folder / "pki", "listen": cluster.endpoint, "endpoint": cluster.endpoint,
              "admin": free_address(), "metrics": free_address(), "state_dir": folder / "state"}
    with Proxy(folder, config, executable=program) as proxy:
        run([program, "check", "--config", proxy.config_path])  # as `systemctl reload` does
        me = cluster.kubectl(proxy.address).json("auth", "whoami")
        assert me["status"]["userInfo"]["username"] == "kubernetes-super-admin"
        assert "<title>kubefront</title>" in proxy.admin("/")[1]
        assert proxy.reload({"timeouts": None})  # spares us an example's shutdown_delay


def test_the_package_serves_kubectl(cluster, tmp_path):
    root = packages.unpack_deb(packages.pack(tmp_path, "DEB"))
    config = root / "usr/share/kubefront/kubefront.yaml"
    assert_serves_kubectl(cluster, root / "usr/bin/kubefront", config, tmp_path)


def test_an_install_from_a_fresh_clone_serves_kubectl_once_the_clone_is_gone(cluster, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run(["git", "clone", "--quiet", SOURCE_DIR, clone])
    run([clone / "scripts/build", "release"], timeout=800)
    packages.install(prefix, clone / "build-release")
    shutil.rmtree(clone)
    config = prefix / "share/doc/kubefront/examples/cloud-vm/kubefront.yaml"
    assert_serves_kubectl(cluster, prefix / "bin/kubefront", config, tmp_path)


def test_the_apiserver_accepts_the_static_pod(cluster):
    kubectl = cluster.kubectl()
    # No controller runs here to make the account that admission wants.
    kubectl.run("create", "serviceaccount", "default", "--namespace=kube-system")
    pod = SOURCE_DIR / "examples/node-local/pod.yaml"
    created = kubectl.run("create", "--dry-run=server", "--validate=strict", "--filename", pod)
    assert (created.stdout, created.stderr) == ("pod/kubefront created (server dry run)\n", "")


def test_draining_moves_a_kubectl_watch(cluster):
    def create(name):
        cluster.api("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": name}})
        watch.wait_for(lambda: name in watch.log(), f"kubectl to print {name}")

    with front(cluster, {"health": HEALTH}) as proxy:
        proxy.wait_state("ready")
        with cluster.kubectl(proxy.address).start("get", "configmaps", "-w", "-o", "name") as watch:
            wait_for(lambda: sum(proxy.each_backend("open_watches")) == 1, "the watch")
            create("before")
            (busy,) = [each for each in cluster.addresses if proxy.backend(each)["open_watches"]]
            run([binary(), "drain", busy, "--admin", proxy.admin_address])
            assert proxy.backend(busy)["open_watches"] == 0
            create("after")
            assert watch.log().split() == ["configmap/before", "configmap/after"]
        assert proxy.status()["watch_resumptions"]["drained"] == 1


def test_the_access_log_leads_to_the_audit_log(cluster, tmp_path):
    log = tmp_path / "access.log"
    with front(cluster, {"log": {"format": "json", "access": log}}) as proxy:
        cluster.kubectl(proxy.address).run("get", "leases", "--all-namespaces")
    (line,) = [each for each in map(json.loads, log.read_text().splitlines())
               if each["resource"] == "leases.coordination.k8s.io"]
    (event,) = wait_for(lambda: [each for each in cluster.audit_events()
                                 if each["auditID"] == line["audit_id"]], "the audit event")
    assert (event["user"]["username"], event["verb"]) == (line["user"], line["verb"])


def test_another_account_can_neither_name_callers_nor_drain(cluster):
    with front(cluster) as proxy:
        kubectl = cluster.kubectl(proxy.address)
        kubectl.run("get", "namespaces")
        assert "kubernetes-super-admin" in command(proxy, "top").stdout
        for address in cluster.addresses:
            assert run_as_stranger(proxy, "drain", address, "--force").returncode == 1
            assert proxy.admin(f"/drain?backend={address}&force=true", "POST")[0] == 405
        told = [run_as_stranger(proxy, name).stdout for name in ("status", "top")]
        told += [proxy.admin(path)[1] for path in ("/status", "/callers", "/client-certificates")]
        assert "super-admin" not in "".join(told) and cluster.addresses[0] in told[0]
        kubectl.run("get", "namespaces")
