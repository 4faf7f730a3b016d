"""Which of three real apiservers gets the work."""

import collections
import contextlib
import json

import pytest

from support.cluster import Cluster
from support.ports import free_address
from support.proxy import front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, connect_admin


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), audit=True, etcd_links=True) as running:
        yield running


@pytest.fixture
def cluster(running_cluster):
    running_cluster.heal()
    return running_cluster


def served(cluster, uri, total):
    """How many requests for the URI each apiserver has in its own audit log."""
    def counts():
        found = [sum(event["requestURI"].startswith(uri) for event in apiserver.audit_events())
                 for apiserver in cluster.apiservers]
        return found if sum(found) >= total else None

    return wait_for(counts, f"{total} requests in the audit logs")


def statuses(client, target, count, headers=(), at_once=10):
    found = collections.Counter()
    for _ in range(count // at_once):
        pending = [client.start("GET", target, headers) for _ in range(at_once)]
        found.update(each.wait_complete().status for each in pending)
    return found


def test_one_connections_reads_and_watches_spread_evenly(cluster):
    maps = ConfigMaps(cluster.apiservers[0])
    with (front(cluster, {"health": PATIENT_HEALTH}) as proxy,
          connect_admin(cluster, proxy.address) as client):
        proxy.wait_state("ready")
        watches = [client.open("GET", maps.watch) for _ in range(90)]
        assert proxy.each_backend("open_watches") == [30, 30, 30]
        assert statuses(client, f"{maps.path}?limit=1", 900) == {200: 900}
        assert all(200 <= count <= 400 for count in served(cluster, f"{maps.path}?limit=1", 900))
        maps.churn()
        assert maps.intact(watches) == 90


def test_watches_beyond_the_stream_limit_delay_nothing(cluster):
    maps = ConfigMaps(cluster.apiservers[0])
    with (front(cluster, {"backends": cluster.addresses[:1]}) as proxy,
          connect_admin(cluster, proxy.address) as client):
        watches = [client.start("GET", maps.watch) for _ in range(350)]
        assert statuses(client, maps.path, 50) == {200: 50}
        assert {watch.wait_head().status for watch in watches} == {200}
        maps.churn()
        assert maps.intact(watches) == 350
        assert 4 <= proxy.each_backend("connections_opened")[0] < 20


@pytest.mark.parametrize("with_pki", [True, False])
def test_passthrough_picks_the_fewest_connections_and_leaves_tls_alone(cluster, with_pki):
    config = {"mode": "passthrough", "health": PATIENT_HEALTH} | ({} if with_pki else {"pki": None})
    with front(cluster, config) as proxy, contextlib.ExitStack() as stack:
        proxy.wait_state("ready")
        clients = [stack.enter_context(connect_admin(cluster, proxy.address)) for _ in range(9)]
        assert [client.get("/api").status for client in clients] == [200] * 9
        assert proxy.each_backend("open_tunnels") == [3, 3, 3]
        with connect_admin(cluster, cluster.addresses[0]) as direct:
            assert clients[0].wire.peer_certificate == direct.wire.peer_certificate


@pytest.mark.parametrize("mode", ["terminate", "passthrough"])
def test_an_address_that_refuses_connections_costs_no_request(cluster, mode):
    backends = [free_address(), cluster.addresses[0]]
    with front(cluster, {"mode": mode, "backends": backends}) as proxy:
        for _ in range(10):
            with connect_admin(cluster, proxy.address) as client:
                assert client.get("/api").status == 200


def test_a_connection_that_wrote_a_binding_avoids_a_lagging_apiserver(cluster):
    current, lagging = cluster.apiservers[:2]
    maps = ConfigMaps(current)
    binding = {"metadata": {"name": "carol"},
               "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
               "subjects": [{"kind": "User", "name": "carol"}]}
    bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{maps.namespace}/rolebindings"
    read, as_carol = f"{maps.path}?resourceVersion=0", {"Impersonate-User": "carol"}
    # A check that ignores etcd, and a second backend that joins only after the write.
    config = {"backends": [current.address], "health": {"path": "/livez/ping", "slow_start": "0s"}}
    with (front(cluster, config) as proxy, lagging.etcd_link.frozen(),
          connect_admin(cluster, proxy.address) as writer,
          connect_admin(cluster, proxy.address) as other):
        assert writer.request("POST", bindings, JSON, json.dumps(binding).encode()).status == 201
        assert proxy.reload({"backends": [current.address, lagging.address]})
        proxy.wait_state("ready")
        assert statuses(writer, read, 30, as_carol, at_once=30) == {200: 30}
        assert statuses(other, read, 30, as_carol).keys() == {200, 403}
        wait_for(lambda: 403 in statuses(writer, read, 10, as_carol), "the connection to be let go")


@pytest.mark.needs("emulation")
def test_a_connection_sees_one_version_during_an_upgrade(cluster):
    def versions(client):
        pending = [client.start("GET", "/version") for _ in range(30)]
        return {each.wait_complete().json()["emulationMinor"] for each in pending}

    minor = int(cluster.version.split(".")[1])
    cluster.apiservers[0].kill()
    cluster.apiservers[0].start({"emulated-version": f"1.{minor - 1}"})
    for balance, versions_seen in ("auto", 1), ("request", 2), ("connection", 1):
        with front(cluster, {"balance": balance, "health": PATIENT_HEALTH}) as proxy:
            wait_for(lambda: all(proxy.each_backend("version")), "the versions to be known")
            seen = []
            for _ in range(6):
                with connect_admin(cluster, proxy.address) as client:
                    seen.append(versions(client))
            assert [len(each) for each in seen] == [versions_seen] * 6, balance
    cluster.apiservers[0].kill()


def test_with_no_apiserver_we_answer_and_then_use_the_first_that_starts(running_cluster):
    cluster = running_cluster
    for apiserver in cluster.apiservers:
        apiserver.kill()
    with (front(cluster, ready=False) as proxy,
          front(cluster, {"mode": "passthrough"}, ready=False) as passthrough):
        proxy.wait_state("down")
        assert proxy.admin("/readyz")[0] == 503
        with connect_admin(cluster, proxy.address) as client:
            for target, status in ("/api/v1/pods", 503), ("/api/v1/pods?watch=1", 429):
                reply = client.get(target)
                assert (reply.status, reply.header("retry-after")) == (status, "1")
                assert reply.json()["kind"] == "Status"
        with pytest.raises(ConnectionError):
            connect_admin(cluster, passthrough.address)

        # kubectl repeats the request ten times, a second apart, before it gives up.
        kubectl = cluster.kubectl(proxy.address)
        message = kubectl.run("get", "--raw=/api", check=False).stderr
        assert message.startswith("Error from server (ServiceUnavailable): kubefront: ")

        cluster.apiservers[2].start()
        for each in proxy, passthrough:
            each.wait_state("ready", cluster.addresses[2])
            assert "default" in cluster.kubectl(each.address).run("get", "namespaces").stdout
