"""Shared watches of custom resources, beside direct ones, as their CRDs and APIServices change."""

import contextlib
import json

import pytest

from support.backend import Backend
from support.clients import connect
from support.cluster import Cluster
from support.custom_resources import CustomResource
from support.pki import KeyPair, Pki
from support.proxy import front
from support.wait import wait_for
from support.workload import changes_in

AGENTS = 12


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), apiservers=2, audit=True) as made:
        made.grant("agent", {"kind": "Group", "name": "agents"},
                   {"apiGroups": ["*"], "resources": ["widgets"], "verbs": ["watch"]})
        yield made


class Scene:
    """Agents that may only watch, each on a connection and so on a worker of its own."""

    def __init__(self, cluster, proxy, stack):
        self.cluster, self.proxy, self.stack = cluster, proxy, stack
        self.widgets = CustomResource(cluster)
        self.authority = KeyPair.load(cluster.ca, cluster.pki / "ca.key")

    def watch(self, user, version, address=None, groups=("agents",)):
        client = self.stack.enter_context(connect(
            "h2", address or self.proxy.address, self.cluster.ca,
            certificate=self.authority.client(user, list(groups))))
        return client.open("GET", f"{self.widgets.path}?watch=1&timeoutSeconds=600"
                                  f"&resourceVersion={version}")

    def shared_watches(self):
        """Returns a direct watch, and then the agents', once these have one stream."""
        version = self.widgets.version()
        watches = [self.watch("direct", version, self.cluster.addresses[-1]),
                   *(self.watch(f"agent-{n}", version) for n in range(AGENTS))]
        assert [each.status for each in watches] == [200] * len(watches)
        wait_for(lambda: self.counts() == (1, AGENTS - 1, 1), "one stream to feed all")
        return watches

    def counts(self):
        status = self.proxy.status()
        return (status["shared_watches"]["streams"], status["shared_watches"]["followers"],
                sum(backend["open_watches"] for backend in status["backends"]))


@pytest.fixture
def scene(running):
    running.heal()
    with front(running, {"workers": 16}) as proxy, contextlib.ExitStack() as stack:
        proxy.wait_state("ready")
        yield Scene(running, proxy, stack)


def assert_equal(watches, count):
    for watch in watches:
        watch.wait_events(count)
    assert [watch.body for watch in watches] == [watches[0].body] * len(watches)


def test_one_stream_feeds_every_worker_through_a_crash(scene):
    watches = scene.shared_watches()
    assert scene.watch("stranger", 1, groups=[]).status == 403
    scene.widgets.create("before")
    assert_equal(watches, 1)
    scene.cluster.apiservers[0].kill()
    scene.widgets.create("after")
    assert_equal(watches, 2)
    wait_for(lambda: scene.counts() == (1, AGENTS - 1, 1), "them to share still")
    ours = {(event["verb"], event["objectRef"]["resource"])
            for event in scene.cluster.audit_events()
            if event["user"]["username"] == "kubefront:sharing"}
    assert ours == {(verb, resource) for verb in ("list", "watch")
                    for resource in ("apiservices", "customresourcedefinitions")}


def test_a_changed_crd_ends_its_watches_and_new_ones_see_the_new_field(scene):
    old = scene.shared_watches()
    scene.widgets.set_fields("text", "colour")
    assert [watch.wait_complete().body for watch in old] == [b""] * len(old)
    scene.widgets.wait_until_cached()
    new = scene.shared_watches()
    scene.widgets.create("new", colour="red")
    assert_equal(new, 1)
    assert new[-1].events()[0]["object"]["spec"] == {"colour": "red"}


def test_a_deleted_crd_ends_its_watches_after_its_objects_have_gone(scene):
    watches = scene.shared_watches()
    scene.widgets.create("last")
    scene.cluster.api("DELETE", scene.widgets.definition)
    for watch in watches:
        assert changes_in(watch.wait_complete()) == [("ADDED", "last"), ("DELETED", "last")]


def test_an_aggregated_api_that_takes_the_group_over_answers_each_caller_itself(scene, tmp_path):
    def answer(call):
        if "/widgets" not in call.target:
            return call.respond(200, b"{}")
        held.append(call)
        call.send_head()

    def is_aggregated(apiserver):
        return apiserver.request("GET", f"/apis/{scene.widgets.group}/v1") == (200, b"{}")

    scene.shared_watches()
    held, version = [], int(scene.widgets.version())
    with Backend(Pki(tmp_path / "pki")) as server:
        server.handler = answer
        scene.cluster.api("POST", "/api/v1/namespaces/default/services", {
            "metadata": {"name": "other"},
            "spec": {"type": "ExternalName", "externalName": "localhost"}})
        scene.cluster.api("PATCH", scene.widgets.api_service, {
            "metadata": {"labels": None},
            "spec": {"insecureSkipTLSVerify": True,
                     "service": {"namespace": "default", "name": "other", "port": server.port}}})
        for apiserver in scene.cluster.apiservers:
            wait_for(lambda: is_aggregated(apiserver), "the aggregated API")
        watches = {user: scene.watch(user, version) for user in ("ann", "bob", "cy")}
        wait_for(lambda: scene.counts()[:2] == (0, 0), "sharing to stop")
        for call in list(held):
            call.send(json.dumps({"type": "ADDED", "object": {"metadata": {
                "name": call.header("x-remote-user"),
                "resourceVersion": str(version + 1)}}}).encode() + b"\n")
        for user, watch in watches.items():
            watch.wait_events(1)
            assert changes_in(watch) == [("ADDED", user)]
        scene.stack.close()
        scene.cluster.api("DELETE", scene.widgets.api_service)
