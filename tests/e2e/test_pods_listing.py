"""How instances list themselves and each other, on an IPv6 cluster, with the shipped Role."""

import json
import signal

import pytest

from support import netns
from support.cluster import Cluster
from support.kubectl import Login
from support.pki import KeyPair, replace_file
from support.pods import SLICES, grant_pods, listed
from support.process import run
from support.proxy import Proxy, binary, front, upgraded
from support.relay import relayed
from support.wait import wait_for

HOSTS = [f"2001:db8::{n}" for n in (11, 21, 22, 23, 24)]
APISERVER = f"[{HOSTS[0]}]:6443"
A, B, C, SHARED = (f"[{host}]:8443" for host in HOSTS[1:])
LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/kubefront"
SUBNET = "fd00:10:96::/112"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with netns.isolated(*HOSTS), Cluster(
            tmp_path_factory.mktemp("cluster"), [APISERVER],
            flags={"advertise-address": HOSTS[0], "service-cluster-ip-range": SUBNET},
            kubeadm={"networking": {"serviceSubnet": SUBNET}}) as made:
        grant_pods(made)
        yield made


@pytest.fixture
def cluster(running):
    yield running
    for path in f"{SLICES}/kubefront", LEASE:
        running.apiservers[0].request("DELETE", path)


def pods(cluster, advertise, kubeconfig=None):
    return {"pods": {"kubeconfig": kubeconfig or cluster.directory / "pods.conf",
                     "advertise": advertise}}


def instance(cluster, address, advertise=None, kubeconfig=None):
    return front(cluster, {"listen": address, **pods(cluster, advertise or address, kubeconfig)})


def wait_listed(cluster, *addresses):
    wait_for(lambda: listed(cluster) == list(addresses), f"the slice to be {addresses}")


def wait_problem(proxy, text):
    wait_for(lambda: text in proxy.status()["pods"]["problem"], text)


def claims(cluster):
    return sorted(value.split()[0] for value in
                  cluster.api("GET", LEASE)["metadata"].get("annotations", {}).values())


def slice_version(cluster):
    return cluster.api("GET", f"{SLICES}/kubefront")["metadata"]["resourceVersion"]


def crash(proxy):
    proxy.signal(signal.SIGKILL)
    proxy.daemon.wait()


def test_the_role_lets_it_change_nothing_else(cluster):
    def allowed(*question):
        return cluster.kubectl().run("auth", "can-i", *question, "--as=kubefront",
                                     check=False).returncode == 0

    assert allowed("patch", "endpointslices/kubefront")
    for question in ("create endpointslices", "patch endpointslices/kubernetes", "create leases",
                     "delete endpointslices/kubefront", "list services"):
        assert not allowed(*question.split()), question


def test_it_joins_stays_through_an_upgrade_and_leaves_unless_it_is_the_last(cluster):
    with instance(cluster, A) as first:
        with instance(cluster, B) as second:
            wait_listed(cluster, A, B)
            made = cluster.api("GET", f"{SLICES}/kubefront")
            assert made["addressType"] == "IPv6" and made["metadata"]["labels"] == {
                "kubernetes.io/service-name": "kubernetes",
                "endpointslice.kubernetes.io/managed-by": "kubefront"}
            with upgraded(second):
                second.daemon.wait()
                wait_for(lambda: second.status()["pods"]["listed"], "the successor's heartbeat")
                assert slice_version(cluster) == made["metadata"]["resourceVersion"]
                assert claims(cluster) == [A, B]
            assert listed(cluster) == [A]
        wait_for(lambda: first.status()["pods"] == {
            "advertise": A, "listed": True, "addresses": 1, "problem": ""}, "the status")
        metrics = first.admin("/metrics")[1]
        assert "kubefront_pods_listed 1" in metrics and 'certificate="pods-kubeconfig"' in metrics
        assert f"pods: {A} is listed" in run(
            [binary(), "status", "--admin", first.admin_address]).stdout

        cluster.api("DELETE", f"{SLICES}/kubefront")
        wait_listed(cluster, A)
    assert listed(cluster) == [A] and claims(cluster) == []


def test_a_shared_address_stays_until_its_last_instance_leaves(cluster):
    with instance(cluster, C):
        with instance(cluster, A, SHARED):
            with instance(cluster, B, SHARED):
                wait_for(lambda: listed(cluster) and claims(cluster) == [C, SHARED, SHARED])
                wait_listed(cluster, C, SHARED)
                version = slice_version(cluster)
            assert slice_version(cluster) == version
        assert listed(cluster) == [C]


def test_survivors_take_out_the_dead_but_not_one_whose_credentials_lapsed(cluster, tmp_path):
    pem = tmp_path / "client.pem"

    def issue(**options):
        pair = KeyPair.load(cluster.ca, cluster.pki / "ca.key").client("kubefront", [], **options)
        replace_file(pem, pair.pem + pair.key_pem)

    issue()
    kubeconfig = cluster.kubectl(login=Login(pem, pem)).kubeconfig
    with instance(cluster, A), instance(cluster, B, kubeconfig=kubeconfig) as lapsed:
        with instance(cluster, C) as victim:
            wait_listed(cluster, A, B, C)
            issue(valid=(-200, -100))
            wait_problem(lapsed, "renew the credentials in pods.kubeconfig")
            assert "kubefront_pods_publishing_failed 1" in lapsed.admin("/metrics")[1]
            checked = run([binary(), "check", "--config", lapsed.config_path])
            assert "expired" in checked.stderr
            crash(victim)
            wait_listed(cluster, A, B)
            wait_for(lambda: claims(cluster) == [A, B], "its claim to go")
            issue()
            wait_for(lambda: not lapsed.status()["pods"]["problem"], "the new credentials")
            victim.start()


def test_a_stalled_etcd_takes_nobody_out(cluster):
    with instance(cluster, A) as first, instance(cluster, B) as second:
        wait_listed(cluster, A, B)
        version = slice_version(cluster)
        cluster.etcd.freeze()
        for proxy in first, second:
            wait_for(lambda: proxy.status()["failing_open"] and proxy.status()["pods"]["problem"])
        cluster.heal()
        for proxy in first, second:
            wait_for(lambda: not proxy.status()["pods"]["problem"], "a heartbeat")
        assert slice_version(cluster) == version


def test_it_is_listed_although_every_request_is_slow(cluster):
    patient = {"health": {"timeout": "30s"}, "timeouts": {"connect": "30s"}}
    with relayed(APISERVER, latency=2.1) as port, front(cluster, {
            "listen": A, "backends": [f"127.0.0.1:{port}"], **patient, **pods(cluster, A)}):
        wait_listed(cluster, A)


def test_the_instances_change_their_port_one_by_one(cluster):
    new_a, new_b = (address.replace("8443", "9443") for address in (A, B))
    with instance(cluster, A) as first, instance(cluster, B) as second:
        wait_listed(cluster, A, B)
        assert first.reload({"listen": [A, new_a], **pods(cluster, new_a)})
        wait_problem(first, "other instances advertise port 8443")
        assert listed(cluster) == [B]
        assert second.reload({"listen": [B, new_b], **pods(cluster, new_b)})
        wait_listed(cluster, new_a, new_b)


def test_an_instance_that_would_fail_pods_stays_out(cluster, tmp_path):
    def failed_checks():
        done = run([binary(), "doctor", "--config", proxy.config_path, "-o", "json"], check=False)
        return {each["check"] for each in json.loads(done.stdout)["findings"]
                if each["status"] == "error"}

    pki = tmp_path / "pki"
    run([binary(), "certs", "issue", "--kubeadm-pki", cluster.pki, "--endpoint", A, "--out", pki,
         "--service-cidr", "10.96.0.0/12"])
    stranger = cluster.kubectl(login=cluster.user("stranger")).kubeconfig
    with Proxy(tmp_path, {"listen": A, "backends": [APISERVER], "pki": pki,
                          **pods(cluster, A, stranger)}) as proxy:
        wait_problem(proxy, "apply examples/pods/rbac.yaml")
        assert failed_checks() == {"pods_credentials"}
        assert proxy.reload(pods(cluster, "192.0.2.21:8443"))
        wait_problem(proxy, "must be an IPv6 address")
        assert proxy.reload(pods(cluster, A))
        wait_problem(proxy, "does not name fd00:10:96::1")
        assert failed_checks() == {"service_name"} and listed(cluster) == []
        run([binary(), "certs", "renew", "--kubeadm-pki", cluster.pki, "--pki", pki,
             "--san", "fd00:10:96::1"])
        wait_listed(cluster, A)
        assert failed_checks() == set()
