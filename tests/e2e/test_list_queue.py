"""The queue of large lists, before real apiservers. Its speed is measured in bench/."""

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
    health = {**PATIENT_HEALTH, "ping_interval": "20s"}  # strain must show before the first is due
    config = {"health": health, "workers": 4, "timeouts": {"connect": "60s"}}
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


def open_requests(proxy):
    return sum(proxy.each_backend("open_requests") + proxy.each_backend("open_watches"))


@contextlib.contextmanager
def strained(cluster, proxy, client):
    """No apiserver answers a PING, and `client` has used up what may start unmeasured."""
    with cluster.apiservers[0].daemon.frozen(), cluster.apiservers[1].daemon.frozen():
        def is_measured():
            client.start("GET", LIST)
            return queue(proxy)["waiting"] > 0 and queue(proxy)["limit"] == queue(proxy)["running"]

        wait_for(is_measured, "the strain to show")
        yield


def test_lists_that_go_unread_strain_nothing_and_so_none_is_refused(proxy, user):
    clients = [user("slow") for _ in range(4)]
    lists = [client.start("GET", LIST, stalled=True) for client in clients * 10]
    assert {each.wait_head().status for each in lists} == {200}
    for each in lists:
        each.resume()
        assert len(each.wait_complete().json()["items"]) == OBJECTS
    wait_for(lambda: queue(proxy)["running"] == 0, "the lists to end")


@pytest.mark.parametrize("target", [
    LIST, pytest.param(WATCH_LIST, marks=pytest.mark.needs("watch_list")),
    MAPS + "?watch=1&resourceVersion=0"])
def test_under_strain_one_users_lists_wait_and_others_requests_do_not(cluster, proxy, user, target):
    storm, other = [user("storm") for _ in range(4)], user("other")
    with connect_admin(cluster, proxy.address) as administrator:
        with strained(cluster, proxy, storm[0]):
            queued = [client.start("GET", target) for client in storm * 3]
            wait_for(lambda: queue(proxy)["waiting"] >= 10, "the lists to wait")
            before = open_requests(proxy)
            prompt = [other.start("GET", LIST), storm[0].start("GET", MAPS + "/map-0"),
                      administrator.start("GET", LIST), administrator.start("GET", LIST)]
            wait_for(lambda: open_requests(proxy) >= before + 4, "the others to be sent")
        assert {each.wait_head().status for each in prompt + queued} == {200}
    wait_for(lambda: queue(proxy)["running"] == 0, "the opening events to end")
    assert queue(proxy)["delayed"] >= 10


def test_nothing_of_a_controller_managers_start_is_refused(cluster, proxy):
    with Controllers(cluster, proxy.address, cluster.user("controllers", GROUP)) as controllers:
        assert controllers.lists() > 50
    assert proxy.status()["refusals"]["list_queue"] == 0
