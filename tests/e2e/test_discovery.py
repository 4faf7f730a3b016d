"""Following the `kubernetes` EndpointSlice, with a node's credentials and the shipped Role."""

import json
import shutil

import pytest

from support import netns
from support.cluster import Cluster
from support.kubectl import Login
from support.pki import KeyPair, replace_file
from support.pods import SLICES
from support.process import SOURCE_DIR
from support.proxy import Proxy, front
from support.wait import wait_for
from support.workload import Traffic, connect_admin

A, B, NOBODY = "192.0.2.11:6443", "192.0.2.12:6443", "192.0.2.13:6443"
LOCAL, OTHER = "127.0.0.1:7443", "192.0.2.14:6443"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its apiservers leave the slice to the tests."""
    with netns.isolated("192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.14"), Cluster(
            tmp_path_factory.mktemp("cluster"), [A, B]) as made:
        made.kubectl().run("apply", "--validate=false", "-f",
                           SOURCE_DIR / "examples/discovery/rbac.yaml")
        yield made


def publish(cluster, *addresses):
    endpoints = [{"addresses": [address.split(":")[0]]} for address in addresses]
    cluster.apiservers[0].request("POST", SLICES, {
        "metadata": {"name": "kubernetes"}, "addressType": "IPv4",
        "ports": [{"name": "https", "port": 6443}]})
    cluster.api("PATCH", f"{SLICES}/kubernetes", {"endpoints": endpoints})


class Node:
    """A worker, whose kubelet.conf points at its own kubefront."""

    def __init__(self, cluster, folder):
        self.kubeconfig, self.cache = folder / "kubelet.conf", folder / "state/backends.json"
        self._cluster, self._folder = cluster, folder
        self._pem = folder / "kubelet-client-current.pem"
        self.kubectl = cluster.kubectl(LOCAL, Login(self._pem, self._pem))
        replace_file(folder / "pki/ca.crt", cluster.ca.read_bytes())

    def join(self, **options):
        ca = KeyPair.load(self._cluster.ca, self._cluster.pki / "ca.key")
        pair = ca.client("system:node:worker", ["system:nodes"], **options)
        replace_file(self._pem, pair.pem + pair.key_pem)
        shutil.copy(self.kubectl.kubeconfig, self.kubeconfig)

    def kubefront(self, *seeds, interval="1h"):
        """With the default interval, only a watch can bring news."""
        return Proxy(self._folder, {
            "listen": LOCAL, "mode": "passthrough", "backends": seeds, "pki": self._folder / "pki",
            "resolve_interval": interval,
            "discovery": {"kubeconfig": self.kubeconfig, "cache": self.cache}})

    def cached(self):
        return json.loads(self.cache.read_text())["backends"]


@pytest.fixture
def node(cluster, tmp_path):
    return Node(cluster, tmp_path)


def wait_backends(proxy, *addresses):
    proxy.daemon.wait_for(lambda: proxy.each_backend("address") == list(addresses), str(addresses))


def wait_log(proxy, text):
    proxy.daemon.wait_for(lambda: text in proxy.log(), text)


def test_the_role_grants_one_slice_of_the_default_namespace(cluster):
    def allowed(*question):
        return cluster.kubectl().run("auth", "can-i", *question, "--as=someone",
                                     "--as-group=system:nodes", check=False).returncode == 0

    assert allowed("watch", "endpointslices/kubernetes")
    assert not allowed("list", "endpointslices")
    assert not allowed("patch", "endpointslices/kubernetes")


def test_a_new_apiserver_is_added_and_one_that_is_unlisted_but_serves_stays(cluster, node):
    publish(cluster, B)
    node.join()
    with node.kubefront(B) as proxy:
        wait_for(lambda: node.cached() == [B], "the first list")
        publish(cluster, A)
        wait_backends(proxy, A, B)
        publish(cluster)
        wait_log(proxy, "the slice lists no apiserver")
        assert proxy.each_backend("address") == [A, B] and sorted(node.cached()) == [A, B]
        assert node.kubectl.run("get", "--raw=/readyz").stdout == "ok"


def test_seeds_stay_while_the_advertised_addresses_are_out_of_reach(cluster, node):
    publish(cluster, NOBODY)
    node.join()
    with node.kubefront(A) as proxy:
        wait_backends(proxy, A, NOBODY)
        assert node.kubectl.run("get", "--raw=/readyz").stdout == "ok"
        publish(cluster, B)
        wait_backends(proxy, B, NOBODY)


def discovering(cluster, node, listen, mode="terminate"):
    return front(cluster, {"listen": listen, "mode": mode, "resolve_interval": "200ms",
                           "discovery": {"kubeconfig": node.kubeconfig, "cache": node.cache}})


def test_a_slice_that_names_this_instance_costs_no_apiserver(cluster, node):
    publish(cluster, A, B)
    node.join()
    with discovering(cluster, node, NOBODY) as proxy:
        wait_for(lambda: node.cached() == [A, B], "the first list")
        publish(cluster, NOBODY)
        wait_log(proxy, "the slice lists no apiserver")
        assert proxy.each_backend("address") == node.cached() == [A, B]


@pytest.mark.parametrize("mode", ["terminate", "passthrough"])
def test_two_instances_in_the_slice_never_use_each_other(cluster, node, mode):
    publish(cluster, NOBODY, OTHER)
    node.join()
    with discovering(cluster, node, NOBODY, mode) as one, front(cluster, {
            "listen": OTHER, "mode": mode, "discovery": {"kubeconfig": node.kubeconfig}}) as other:
        for proxy, peer in (one, OTHER), (other, NOBODY):
            wait_backends(proxy, A, B, peer)
            wait_for(lambda: "is a kubefront" in proxy.backend(peer)["reason"], "the verdict")
            assert proxy.each_backend("usable") == [True, True, False]
            with connect_admin(cluster, proxy.address) as client:
                assert {client.get("/api").status for _ in range(9)} == {200}
        publish(cluster, A, OTHER)
        wait_for(lambda: node.cached() == [A], "a cache with no kubefront in it")


def test_no_request_fails_while_the_apiservers_leave_the_slice_in_turn(cluster, node):
    publish(cluster, A, B)
    node.join()
    with discovering(cluster, node, LOCAL) as proxy, Traffic(cluster, LOCAL, 3, 0) as traffic:
        wait_for(lambda: node.cached() == [A, B], "the first list")
        for apiserver, rest in zip(cluster.apiservers, ([B], [])):
            publish(cluster, *rest)
            apiserver.kill()
            apiserver.start()
            proxy.wait_state("ready", A, B)
            traffic.carry_on(10)
    assert traffic.reads.failures == []


def test_it_waits_for_a_kubeconfig_and_rereads_rotated_credentials(cluster, node):
    publish(cluster, A, B)
    with node.kubefront(A, interval="200ms") as proxy:
        wait_log(proxy, "kubelet.conf")
        node.join(valid=(-200, -100))
        wait_log(proxy, "HTTP 401")
        assert proxy.each_backend("address") == [A]
        node.join()
        wait_backends(proxy, A, B)


def test_a_reload_starts_and_stops_discovery(cluster, node):
    publish(cluster, A, B)
    node.join()
    with node.kubefront(A) as proxy:
        discovery = proxy.config["discovery"]
        wait_backends(proxy, A, B)
        assert proxy.reload({"discovery": None})
        wait_backends(proxy, A)
        assert proxy.reload({"discovery": {"kubeconfig": discovery["kubeconfig"]}})
        wait_backends(proxy, A, B)


def test_seeded_with_a_it_learns_b_and_restarts_on_b(cluster, node):
    """Here the apiservers keep the slice themselves. It comes last, since it leaves A dead."""
    a, b = cluster.apiservers
    a.kill()
    b.kill()
    a.start({"endpoint-reconciler-type": "lease"})
    node.join()
    with node.kubefront(A) as proxy:
        wait_for(lambda: node.cached() == [A], "the first list")
        b.start({"endpoint-reconciler-type": "lease"})
        wait_for(lambda: sorted(node.cached()) == [A, B], "B to be saved")
        proxy.wait_state("ready", B)
    a.kill()
    with node.kubefront(A) as proxy:
        user = node.kubectl.json("auth", "whoami")["status"]["userInfo"]["username"]
        assert user == "system:node:worker"
        assert proxy.backend(B)["state"] == "ready"
