"""Apiservers crash, hang and restart under clients that never retry."""

import collections
import json

import pytest

from support import faults
from support.cluster import Cluster
from support.proxy import front
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, connect_user


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), etcd_links=True) as running:
        yield running


@pytest.fixture
def proxy(cluster):
    cluster.heal()
    with front(cluster) as running:
        running.wait_state("ready")
        yield running


def test_no_read_fails_when_one_freezes(cluster, proxy):
    outcome = faults.one_hangs(cluster, proxy.address)
    assert outcome.reads.failures == []
    assert proxy.status()["retries"]["frozen"] > 0
    proxy.wait_state("ready")


def test_cached_reads_and_watches_outlive_a_stalled_etcd(cluster, proxy):
    def noticed():
        proxy.wait_state("unready")
        assert proxy.status()["failing_open"]

    outcome = faults.etcd_stalls(cluster, proxy.address, noticed)
    assert outcome.reads.failures == []
    assert outcome.intact_watches == faults.WATCHES
    wait_for(lambda: not proxy.status()["failing_open"], "the checks to pass again")


def test_watches_leave_an_apiserver_that_lost_etcd(cluster, proxy):
    assert faults.one_loses_etcd(cluster, proxy.address).intact_watches == faults.WATCHES
    assert proxy.status()["watch_resumptions"]["unready"] > 0


def test_watches_outlive_a_crash_and_a_freeze(cluster, proxy):
    outcome = faults.crash_and_hang_under_watches(cluster, proxy.address)
    assert outcome.intact_watches == faults.WATCHES
    moves = proxy.status()["watch_resumptions"]
    assert moves["connection_lost"] > 0 and moves["frozen"] > 0


def test_no_read_fails_and_no_write_runs_twice_when_two_crash(cluster, proxy):
    outcome = faults.two_crash(cluster, proxy.address)
    assert outcome.reads.failures == []
    assert (outcome.repeated_writes, outcome.lost_writes) == (0, 0)
    # Each of the three writers can have one write in flight at each crash.
    assert len(outcome.writes.failures) <= 6
    for failure in outcome.writes.failures:
        # A crash can also fall between the head of a response and its body.
        assert failure.startswith(("502", 'ConnectionError("ended too early: 201'))
        assert "retry-after" not in failure


def test_nothing_fails_in_a_rolling_restart(cluster, proxy):
    outcome = faults.rolling_restart(cluster, proxy.address)
    assert outcome.reads.failures == []
    assert outcome.writes.failures == []
    assert (outcome.repeated_writes, outcome.lost_writes) == (0, 0)


def test_passthrough_closes_the_connections_of_a_frozen_apiserver(cluster):
    cluster.heal()
    with front(cluster, {"mode": "passthrough", "health": {"dead_after": "3s"}}) as proxy:
        proxy.wait_state("ready")
        with connect_user(cluster, proxy.address) as client:
            assert client.get("/version").status == 200
            victim = cluster.apiservers[proxy.each_backend("open_tunnels").index(1)]
            with victim.daemon.frozen():
                client.wait_ended()
                with connect_user(cluster, proxy.address) as again:
                    assert again.get("/version").status == 200


def test_random_goaways_neither_lose_nor_repeat_a_write(cluster):
    apiserver = cluster.apiservers[0]
    apiserver.kill()
    apiserver.start({"goaway-chance": 0.02})
    maps = ConfigMaps(apiserver)
    body = json.dumps({"metadata": {"generateName": "write-"}}).encode()
    statuses = collections.Counter()
    with front(cluster, {"backends": [apiserver.address]}) as proxy:
        with connect_user(cluster, proxy.address) as client:
            for _ in range(50):
                pending = [client.start("POST", maps.path, JSON, body) for _ in range(20)]
                statuses.update(each.wait_complete().status for each in pending)
        assert proxy.backend(apiserver.address)["connections_opened"] > 3, "no GOAWAY came"
    assert statuses == {201: 1000}
    assert len(apiserver.api("GET", maps.path)["items"]) == 1000
    apiserver.kill()
