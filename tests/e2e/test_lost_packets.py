"""Peers that vanish with no FIN and no RST, in a network of our own."""

import pytest

from support import faults, netns
from support.cluster import Cluster
from support.proxy import front
from support.wait import wait_for
from support.workload import ConfigMaps, connect_user


@pytest.fixture(scope="module")
def network():
    with netns.isolated() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def cluster(network, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


@pytest.mark.parametrize("mode, protocol, field", [("terminate", "h2", "open_watches"),
                                                   ("terminate", "http/1.1", "open_watches"),
                                                   ("passthrough", "h2", "open_tunnels")])
def test_a_vanished_client_is_freed_and_a_quiet_one_stays(network, cluster, mode, protocol, field):
    maps = ConfigMaps(cluster.apiservers[0])
    with (front(cluster, {"mode": mode, "timeouts": {"keepalive": "2s"}}) as proxy,
          connect_user(cluster, proxy.address, protocol) as quiet,
          connect_user(cluster, proxy.address, protocol, source="127.0.2.1") as vanishing):
        watch = quiet.open("GET", maps.watch)
        vanishing.open("GET", maps.watch)
        assert sum(proxy.each_backend(field)) == 2
        with network.dropping("127.0.2.1"):
            wait_for(lambda: sum(proxy.each_backend(field)) == 1, "the lost client to be freed")
        maps.churn()
        assert maps.intact([watch]) == 1


def test_reads_and_watches_leave_an_unreachable_apiserver(network, cluster):
    lost, other = cluster.apiservers
    maps = ConfigMaps(other)
    with front(cluster) as proxy, connect_user(cluster, proxy.address) as client:
        proxy.wait_state("ready")
        watches = [client.open("GET", maps.watch) for _ in range(10)]
        assert proxy.backend(lost.address)["open_watches"] > 0
        outcome = faults.one_hangs(cluster, proxy.address, network.dropping(lost.host))
        assert outcome.reads.failures == []
        assert proxy.status()["watch_resumptions"]["frozen"] > 0
        maps.churn()
        assert maps.intact(watches) == 10
        proxy.wait_state("ready")
