"""`kubefront adopt` on a cluster that kubeadm built without an endpoint."""

import re

import pytest
import yaml

from support import netns
from support.cluster import Cluster
from support.kubeadm import Kubeadm
from support.kubectl import Login
from support.process import run
from support.proxy import Proxy, binary, issue_pki

APISERVER, STRAY, ENDPOINT = "192.0.2.11:6443", "192.0.2.12:6443", "192.0.2.10:6443"
CONFIG, INFO, PROXY = PATHS = ["/api/v1/namespaces/kube-system/configmaps/kubeadm-config",
                               "/api/v1/namespaces/kube-public/configmaps/cluster-info",
                               "/api/v1/namespaces/kube-system/configmaps/kube-proxy"]
KUBEADM = {"controlPlaneEndpoint": "",
           "apiServer": {"extraArgs": [{"name": "profiling", "value": "false"}]}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with netns.isolated("192.0.2.10", "192.0.2.11", "192.0.2.12"), Cluster(
            tmp_path_factory.mktemp("cluster"), [APISERVER], endpoint=ENDPOINT,
            kubeadm=KUBEADM) as made:
        Kubeadm(made).init()
        with Proxy(made.directory, {"listen": [ENDPOINT, "127.0.0.1:6443"],
                                    "backends": [APISERVER], "pki": issue_pki(made)}):
            yield made


@pytest.fixture
def cluster(running):
    """Puts the three objects back afterwards."""
    before = data(running)
    yield running
    for path, old in zip(PATHS, before):
        running.apiservers[0].request("DELETE", path)
        folder, name = path.rsplit("/", 1)
        running.api("POST", folder, {"metadata": {"name": name}, "data": old})


@pytest.fixture
def adopt(cluster, tmp_path):
    def call(*arguments, error=None, login=None):
        done = run([binary(), "adopt", "--kubeconfig", cluster.kubectl(login=login).kubeconfig,
                    *arguments], check=error is None, cwd=tmp_path)
        if error:
            assert done.returncode == 1 and error in done.stderr, done.stderr
        return done.stdout
    return call


def data(cluster):
    return [cluster.api("GET", path)["data"] for path in PATHS]


def versions(cluster):
    return [cluster.api("GET", path)["metadata"]["resourceVersion"] for path in PATHS]


def test_plan_apply_repeat_and_restore(cluster, adopt, tmp_path):
    original, untouched = data(cluster), versions(cluster)
    plan = adopt("--endpoint", ENDPOINT)
    assert re.findall(r"^[+-][^+-].*", plan, re.MULTILINE) == [
        "+  certSANs:", "+  - 192.0.2.10", f"+controlPlaneEndpoint: {ENDPOINT}",
        *[f"-    server: https://{APISERVER}", f"+    server: https://{ENDPOINT}"] * 2]
    assert versions(cluster) == untouched and not list(tmp_path.iterdir())

    applied = adopt("--endpoint", ENDPOINT, "--apply")
    assert "In terminate mode no apiserver certificate needs reissuing" in applied
    config, *others = data(cluster)
    wanted = yaml.safe_load(original[0]["ClusterConfiguration"])
    wanted["controlPlaneEndpoint"] = ENDPOINT
    wanted["apiServer"]["certSANs"] = ["192.0.2.10"]
    assert yaml.safe_load(config["ClusterConfiguration"]) == wanted
    assert others == [{key: text.replace(APISERVER, ENDPOINT) for key, text in old.items()}
                      for old in original[1:]]

    adopted = versions(cluster)
    assert "Nothing to change" in adopt("--endpoint", ENDPOINT, "--apply")
    (backup,) = tmp_path.iterdir()
    assert backup.name in applied
    assert f"-controlPlaneEndpoint: {ENDPOINT}" in adopt("--restore", backup)
    assert versions(cluster) == adopted

    adopt("--restore", backup, "--apply")
    assert data(cluster) == original
    assert "Nothing to change" in adopt("--restore", backup, "--apply")


@pytest.mark.parametrize("endpoint, error", [
    ("192.0.2.10:7443", "connection refused. Start kubefront"),
    ("127.0.0.1:6443", "does not name 127.0.0.1"), ("api.invalid", "DNS record")])
def test_an_endpoint_that_does_not_work_changes_nothing(cluster, adopt, tmp_path, endpoint, error):
    untouched = versions(cluster)
    adopt("--endpoint", endpoint, "--apply", error=error)
    assert versions(cluster) == untouched and not list(tmp_path.iterdir())


def test_another_cluster_with_the_same_ca_is_refused(cluster, adopt, tmp_path):
    (tmp_path / "twin/pki").mkdir(parents=True)
    for part in "ca.crt", "ca.key":
        (tmp_path / "twin/pki" / part).write_bytes((cluster.pki / part).read_bytes())
    with Cluster(tmp_path / "twin", [STRAY]) as twin:
        adopt("--endpoint", STRAY, "--apply", error="leads to another cluster")
        adopt("--endpoint", ENDPOINT, "--apply", "--backup", "saved.json")
        done = run([binary(), "adopt", "--kubeconfig", twin.kubectl().kubeconfig, "--restore",
                    tmp_path / "saved.json", "--apply"], check=False)
    assert done.returncode == 1 and "the backup is from another cluster" in done.stderr


def test_nothing_changes_without_every_right_and_a_backup(cluster, adopt, tmp_path):
    rbac = "/apis/rbac.authorization.k8s.io/v1"
    cluster.api("POST", f"{rbac}/clusterroles", {"metadata": {"name": "partial"}, "rules": [
        {"apiGroups": [""], "resources": ["namespaces", "configmaps"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["kubeadm-config"],
         "verbs": ["patch"]}]})
    partial = Login(token=cluster.token("partial", "partial"))
    untouched = versions(cluster)
    (tmp_path / "taken").write_text("mine")
    apply = ["--endpoint", ENDPOINT, "--apply"]
    adopt(*apply, "--backup", "taken", error="give --backup a new file")
    adopt(*apply, "--backup", "taken/below", error="nothing was changed")
    adopt(*apply, login=partial, error="nothing was changed: cannot update kube-public")
    adopt("--restore", "taken", "--apply", error="not a backup")
    assert versions(cluster) == untouched and (tmp_path / "taken").read_text() == "mine"


def test_restoring_over_later_changes_needs_force(cluster, adopt):
    original = data(cluster)
    adopt("--endpoint", ENDPOINT, "--apply", "--backup", "saved.json")
    upgraded = data(cluster)[0]["ClusterConfiguration"].replace(cluster.version, "v1.99.0")
    cluster.api("PATCH", CONFIG, {"data": {"ClusterConfiguration": upgraded}})
    adopt("--restore", "saved.json", "--apply", error="has changed since the backup")
    assert data(cluster)[0]["ClusterConfiguration"] == upgraded
    adopt("--restore", "saved.json", "--apply", "--force")
    assert data(cluster) == original


def test_kube_proxy_may_be_absent_but_not_kubeadms_own_records(cluster, adopt):
    cluster.api("DELETE", PROXY)
    assert "kube-proxy does not exist" in adopt("--endpoint", ENDPOINT, "--apply")
    cluster.api("DELETE", INFO)
    adopt("--endpoint", ENDPOINT, error="clusters that kubeadm built")
