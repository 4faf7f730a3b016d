"""The queue of expensive lists, before real apiservers. Its speed is measured in bench/."""

import contextlib

import pytest

from support import large_lists
from support.clients import connect
from support.cluster import Cluster
from support.controllers import Controllers
from support.large_lists import GROUP, MAPS
from support.pki import KeyPair
from support.proxy import binary, front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for
from support.workload import connect_admin

OBJECTS = 300
LIST = MAPS + "?resourceVersion=0"
WATCH_LIST = (MAPS + "?watch=1&sendInitialEvents=true&allowWatchBookmarks=true"
              "&resourceVersionMatch=NotOlderThan")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 2, audit=True) as running:
        large_lists.fill(running, OBJECTS)
        yield running


@pytest.fixture
def proxy(cluster):
    """With ThreadSanitizer, since the workers share the queue."""
    config = {"health": PATIENT_HEALTH, "workers": 4, "timeouts": {"connect": "60s"}}
    with front(cluster, config, executable=binary("KUBEFRONT_TSAN")) as running:
        running.wait_state("ready")
        yield running


@pytest.fixture
def user(cluster, proxy):
    ca = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
    with contextlib.ExitStack() as clients:
        yield lambda name: clients.enter_context(
            connect("h2", proxy.address, cluster.ca, certificate=ca.client(name, [GROUP])))


def queue(proxy):
    return proxy.status()["list_queue"]


def test_others_are_served_beside_a_caller_who_lists_and_does_not_read(cluster, proxy, user):
    storm, other = [user("storm") for _ in range(4)], user("other")
    assert storm[0].get(LIST).status == 200
    lists = [client.start("GET", LIST, stalled=True) for client in storm * 15]
    wait_for(lambda: queue(proxy)["waiting"] > 20, "the lists to wait")
    assert len(other.get(LIST).json()["items"]) == OBJECTS
    assert storm[0].get(MAPS + "/map-0").status == 200
    with connect_admin(cluster, proxy.address) as administrator:
        assert administrator.get(LIST).status == 200

    refused = [each for each in lists if each.wait_head().status == 429]
    assert len(lists) - len(refused) < 30
    assert {each.header("retry-after") for each in refused} == {"1"}
    assert proxy.status()["refusals"]["list_queue"] == len(refused)
    for each in lists:
        each.resume()
        each.wait_complete()
    assert storm[0].get(LIST).status == 200
    wait_for(lambda: queue(proxy)["running"] == 0, "the places to be free")


@pytest.mark.parametrize("target", [
    pytest.param(WATCH_LIST, marks=pytest.mark.needs("watch_list")),
    MAPS + "?watch=1&resourceVersion=0"])
def test_the_opening_events_of_a_watch_are_queued_and_the_rest_is_not(proxy, user, target):
    clients = [user("informers") for _ in range(4)]
    clients[0].open("GET", target).wait_events(OBJECTS)
    watches = [client.start("GET", target) for client in clients * 3]
    for watch in watches:
        watch.wait_events(OBJECTS)
    wait_for(lambda: queue(proxy)["running"] == 0, "the places to be free")
    assert queue(proxy)["delayed"] > 0
    assert [watch.ending for watch in watches] == [None] * 12


def test_nothing_of_a_controller_managers_start_waits(cluster, proxy, user):
    assert user("teacher").get(LIST).status == 200
    with Controllers(cluster, proxy.address, cluster.user("controllers", GROUP)) as controllers:
        assert controllers.lists() > 50
        assert queue(proxy)["delayed"] == 0
