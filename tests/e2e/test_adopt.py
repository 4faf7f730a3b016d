"""`kubefront adopt` on a cluster that kubeadm built without an endpoint."""

import json
import re
import shutil

import pytest
import yaml

from support import netns, release
from support.cluster import Cluster
from support.forward_proxy import forward_proxy
from support.kubeadm import Kubeadm
from support.kubectl import Login
from support.process import program, run
from support.proxy import Proxy, binary, issue_pki

APISERVER, STRAY, ENDPOINT = "192.0.2.11:6443", "192.0.2.12:6443", "192.0.2.10:6443"
CONFIG, INFO, PROXY = PATHS = ["/api/v1/namespaces/kube-system/configmaps/kubeadm-config",
                               "/api/v1/namespaces/kube-public/configmaps/cluster-info",
                               "/api/v1/namespaces/kube-system/configmaps/kube-proxy"]
KUBEADM = {"controlPlaneEndpoint": "",
           "apiServer": {"extraArgs": release.extra_args({"profiling": "false"})}}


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


def test_a_run_that_was_cut_short_is_finished_with_its_own_backup(cluster, adopt):
    original = data(cluster)
    command = ["--endpoint", ENDPOINT, "--apply", "--backup", "saved.json"]
    adopt(*command)
    adopted = data(cluster)
    cluster.api("PUT", PROXY, {"metadata": {"name": "kube-proxy"}, "data": original[2]})
    adopt(*command)
    assert data(cluster) == adopted
    adopt("--restore", "saved.json", "--apply")
    assert data(cluster) == original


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


def test_json_says_what_changed(cluster, adopt):
    def report(*arguments):
        return json.loads(adopt("--endpoint", ENDPOINT, "-o", "json", *arguments))

    planned, applied, again = report(), report("--apply", "--backup", "b.json"), report("--apply")
    assert [(each["changed"], len(each["changes"]), each["backup"], bool(each["next_steps"]))
            for each in (planned, applied, again)] == [
        (False, 3, None, False), (True, 3, "b.json", True), (False, 0, None, True)]
    change = planned["changes"][0]
    assert (change["object"], change["key"], change["after"]) == (
        "kube-system/kubeadm-config", "ClusterConfiguration",
        data(cluster)[0]["ClusterConfiguration"])


def adopt_as(cluster, tmp_path, user=None, **cluster_keys):
    """What kubectl and `adopt` make of one kubeconfig."""
    kubectl = cluster.kubectl()
    config = json.loads(kubectl.kubeconfig.read_text())
    config["clusters"][0]["cluster"].update(cluster_keys)
    config["users"][0]["user"] = (user or dict)(config["users"][0]["user"])
    kubectl.kubeconfig.write_text(json.dumps(config))
    ours = run([binary(), "adopt", "--kubeconfig", kubectl.kubeconfig, "--endpoint", ENDPOINT,
                "--apply"], check=False, cwd=tmp_path)
    theirs = kubectl.run("get", "namespace", "kube-system", check=False)
    assert (ours.returncode == 0) == (theirs.returncode == 0), (ours.stderr, theirs.stderr)
    return ours


def plugin(command, *arguments, **keys):
    return lambda _: {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1",
                               "command": command, "args": arguments, **keys}}


def credential(**status):
    return json.dumps({"apiVersion": "client.authentication.k8s.io/v1beta1",
                       "kind": "ExecCredential", "status": status})


def test_logins_work_as_in_kubectl(cluster, tmp_path):
    token = credential(token=cluster.token("plugged", "cluster-admin"))
    pair = credential(clientCertificateData=cluster.admin.certificate.read_text(),
                      clientKeyData=cluster.admin.key.read_text())
    for user in (plugin("printenv", "ANSWER", env=[{"name": "ANSWER", "value": token}]),
                 plugin("printf", "%s", pair),
                 lambda user: {**user, "username": "admin", "password": "example"},
                 lambda user: {**user, "as": "bob", "as-groups": ["system:masters"]}):
        assert adopt_as(cluster, tmp_path, user).returncode == 0
    for user, error in [(lambda user: {**user, "as": "bob"}, 'User "bob" cannot'),
                        (plugin("absent-login", installHint="Install it."), "Install it."),
                        (plugin("false"), "false exited with 1"),
                        (plugin("echo", "s3cret"), "echo printed no ExecCredential")]:
        problem = adopt_as(cluster, tmp_path, user).stderr
        assert error in problem and "s3cret" not in problem


def test_a_plugin_is_told_what_kubectl_tells_it(cluster, tmp_path):
    told = tmp_path / "told"
    script = 'echo "$KUBERNETES_EXEC_INFO" >>"$1"; echo "$2"'
    answer = credential(token=cluster.token("told", "cluster-admin"))
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"a": [1, "2", True]}}
    adopt_as(cluster, tmp_path, plugin("sh", "-c", script, "sh", str(told), answer,
                                       provideClusterInfo=True), extensions=[extension])
    ours, theirs, *_ = map(json.loads, filter(None, told.read_text().splitlines()))
    assert ours == theirs


@pytest.mark.parametrize("scheme, refusal", [("http", "407"), ("socks5", "refused the user")])
def test_a_proxy_url_is_followed(cluster, tmp_path, scheme, refusal):
    with forward_proxy() as proxy:
        def through(login):
            url = f"{scheme}://{login}@{proxy.address}"
            return adopt_as(cluster, tmp_path, **{"proxy-url": url})

        problem = through("me:wr0ng").stderr
        assert refusal in problem and "wr0ng" not in problem
        assert through("me:secret").returncode == 0
    assert set(proxy.targets) == {APISERVER, ENDPOINT}


OLD = "192.0.2.9:6443"


@pytest.fixture
def node(cluster, tmp_path):
    """The kubeconfigs of an old control-plane node, most of which name the old endpoint."""
    folder = tmp_path / "kubernetes"
    run([program("kubeadm"), "init", "phase", "kubeconfig", "all", "--config",
         cluster.kubeadm_config, "--kubeconfig-dir", folder])
    for path in folder.iterdir():
        server = "127.0.0.1:6443" if path.name == "scheduler.conf" else OLD
        path.write_text(re.sub("server: .*", f"server: https://{server}", path.read_text()))
    (folder / "manifests").mkdir()
    (folder / "manifests/kube-apiserver.yaml").write_text(yaml.safe_dump({"metadata": {
        "annotations": {
            "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": APISERVER}}}))
    return folder


def adopt_node(folder, endpoint, *arguments, check=True):
    return run([binary(), "adopt", "--node", folder, "--endpoint", endpoint, *arguments],
               check=check)


def servers(folder):
    return {path.name: re.search("server: https://(.*)", path.read_text())[1]
            for path in folder.glob("*.conf")}


def test_a_control_plane_node_is_repointed_repeatably(node):
    original, before = (node / "admin.conf").read_text(), servers(node)
    plan = adopt_node(node, ENDPOINT).stdout
    assert f"kubelet.conf: https://{OLD} -> https://{APISERVER}" in plan
    refused = adopt_node(node, "192.0.2.10:7443", "--apply", check=False)
    assert "nothing was changed: connection refused" in refused.stderr
    assert servers(node) == before and not list(node.glob("*.before-kubefront"))

    applied = adopt_node(node, ENDPOINT, "--apply").stdout
    assert "systemctl restart kubelet" in applied and "kube-scheduler" not in applied
    assert servers(node) == {"admin.conf": ENDPOINT, "super-admin.conf": ENDPOINT,
                             "kubelet.conf": APISERVER, "controller-manager.conf": APISERVER,
                             "scheduler.conf": "127.0.0.1:6443"}
    assert (node / "admin.conf").read_text() == original.replace(OLD, ENDPOINT)
    assert not json.loads(adopt_node(node, ENDPOINT, "--apply", "-o", "json").stdout)["changed"]
    adopt_node(node, APISERVER, "--apply")
    assert (node / "admin.conf.before-kubefront").read_text() == original
    assert {path.stat().st_mode & 0o777 for path in node.glob("*.conf*")} == {0o600}


def test_a_workers_kubelet_goes_to_the_endpoint(node, tmp_path):
    worker = tmp_path / "worker"
    worker.mkdir()
    assert "holds no kubelet.conf" in adopt_node(worker, ENDPOINT, check=False).stderr
    (worker / "kubelet.conf").symlink_to(shutil.copy(node / "kubelet.conf", tmp_path))
    adopt_node(worker, ENDPOINT, "--apply")
    assert servers(worker) == {"kubelet.conf": ENDPOINT} and (worker / "kubelet.conf").is_symlink()
