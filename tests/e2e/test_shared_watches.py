"""Shared watches against direct ones, on real apiservers, while everything else goes wrong."""

import itertools
import json
import os
import random
from dataclasses import dataclass

import pytest

from support import release
from support.clients import connect
from support.cluster import Cluster
from support.pki import KeyPair
from support.proxy import front
from support.wait import wait_for
from support.workload import ConfigMaps, connect_admin

STEPS = int(os.environ.get("KUBEFRONT_SHARING_STEPS", 150))
SEED = int(os.environ.get("KUBEFRONT_SHARING_SEED", 1))
WATCH_LIST = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
USERS = [f"user-{n}" for n in range(8)]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), audit=True) as made:
        yield made


@pytest.fixture
def cluster(running):
    running.heal()
    return running


def version(event):
    return int(event["object"]["metadata"]["resourceVersion"])


@dataclass
class Watcher:
    user: str
    client: object
    response: object
    selector: str
    start: int | None  # None for a WatchList
    wants_bookmarks: bool
    has_left: bool = False
    has_stalled: bool = False

    def live(self):
        """Where its initial events ended, and the lines of the changes since."""
        lines, start = self.response.body.split(b"\n")[:-1], self.start
        while start is None and lines:
            if b"initial-events-end" in (line := lines.pop(0)):
                start = version(json.loads(line))
        changes = [line for line in lines if not line.startswith(b'{"type":"BOOKMARK"')]
        assert self.wants_bookmarks or changes == lines
        return start, changes


class Scene:
    """The last apiserver stays up. It takes the writes, and serves the direct watches."""

    def __init__(self, cluster, proxy, seed):
        self.cluster, self.proxy, self.random = cluster, proxy, random.Random(seed)
        self.maps = ConfigMaps(cluster.apiservers[-1])
        self.rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.maps.namespace}"
        self.api = self.maps.apiserver.api
        self.api("POST", f"{self.rbac}/roles", {"metadata": {"name": "read"}, "rules": [
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["watch"]}]})
        for user in USERS:
            self.api("POST", f"{self.rbac}/rolebindings", {
                "metadata": {"name": user}, "roleRef": {"kind": "Role", "name": "read"},
                "subjects": [{"kind": "User", "name": user}]})
        self.authority = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
        self.admin = connect_admin(cluster, cluster.addresses[-1])
        self.direct = {selector: self.admin.open("GET", self.maps.watch + selector)
                       for selector in ("", "&labelSelector=colour%3Dred")}
        self.watchers, self.revoked, self.versions = [], set(), []
        self.serial = itertools.count()
        for n in range(4):
            self.maps.create(f"map-{n}")
        self.change()

    def change(self, colour=None):
        """Objects enter and leave the selector. Some changes are large, to fill a stalled watch."""
        size = self.random.choice([10, 10, 2000, 60_000])
        changed = self.api("PATCH", f"{self.maps.path}/map-{self.random.randrange(4)}", {
            "metadata": {"labels": {"colour": colour or self.random.choice(["red", "blue"])}},
            "data": {"serial": str(next(self.serial)), "filler": "x" * size}})
        self.versions.append(int(changed["metadata"]["resourceVersion"]))

    def join(self, user=None):
        user = user or self.random.choice(USERS)
        selector = self.random.choice(list(self.direct))
        is_list = release.has("watch_list") and self.random.random() < 0.3
        start = None if is_list else self.random.choice(self.versions[-3:])
        bookmarks = is_list or self.random.random() < 0.5
        query = (WATCH_LIST if is_list
                 else f"resourceVersion={start}&allowWatchBookmarks={bookmarks}")
        client = connect(self.random.choice(["h2", "h2", "http/1.1"]), self.proxy.address,
                         self.cluster.ca, certificate=self.authority.client(user, []))
        response = client.open(
            "GET", f"{self.maps.path}?watch=1&timeoutSeconds=800&{query}{selector}")
        if response.status == 200:
            self.watchers.append(Watcher(user, client, response, selector, start, bookmarks))
            if is_list:  # until then, no proxy could resume it
                response.wait(lambda: b"initial-events-end" in response.body)
        else:
            client.close()
        return response.status

    def act(self):
        some = self.random.choice(self.watchers)
        roll = self.random.random()
        if roll < 0.2:
            self.join()
        elif roll < 0.28:
            some = next(each for each in self.watchers if not each.has_left or each is some)
            some.has_left = True
            some.client.close()
        elif roll < 0.36:
            some.response.stalled = some.has_stalled = True
        elif roll < 0.38:
            some.response.resume()
        elif roll < 0.40 and len(self.revoked) < 3 and some.user not in self.revoked:
            self.revoked.add(some.user)
            self.api("DELETE", f"{self.rbac}/rolebindings/{some.user}")
        else:
            self.change()

    def expected(self, watcher, start):
        return [line for line in self.direct[watcher.selector].body.split(b"\n")[:-1]
                if version(json.loads(line)) > start]

    def check(self):
        self.change("red")
        for direct in self.direct.values():
            direct.wait(lambda: f'"resourceVersion":"{self.versions[-1]}"'.encode() in direct.body
                        and direct.body.endswith(b"\n"))
        for watcher in self.watchers:
            if not watcher.has_left:
                watcher.response.resume()
            start, _ = watcher.live()
            expected = self.expected(watcher, start)
            wait_for(lambda: watcher.response.ending or len(watcher.live()[1]) >= len(expected),
                     f"the events of {watcher.user}")
            ending = watcher.response.ending
            # An apiserver cleanly ends the watch of a client that is too slow, shared or not.
            was_dropped = watcher.has_stalled and ending == "complete"
            may_end = watcher.has_left or watcher.user in self.revoked or was_dropped
            seen = watcher.live()[1]
            assert seen == (expected[:len(seen)] if may_end else expected), watcher.user
            assert may_end or ending is None

    def close(self):
        for client in self.admin, *(watcher.client for watcher in self.watchers):
            client.close()


@pytest.mark.parametrize("workers", [1, 4])
def test_every_client_gets_what_a_direct_watch_gets(cluster, workers):
    with front(cluster, {"workers": workers}) as proxy:
        proxy.wait_state("ready")
        scene = Scene(cluster, proxy, SEED * 10 + workers)
        wait_for(lambda: all(scene.join(user) == 200 for user in USERS * 3), "the role bindings")
        victims = dict(zip(scene.random.sample(range(STEPS), 2), cluster.apiservers))
        for step in range(STEPS):
            scene.act()
            if step in victims:
                victims[step].kill()
        scene.check()
        assert scene.join("stranger") == 403
        shared = proxy.status()["shared_watches"]
        assert shared["events"] > STEPS and shared["handovers"] > 0, shared
        scene.close()


def test_the_audit_log_has_each_clients_watch_and_none_of_ours(cluster):
    def upstream_watches():
        return sum(proxy.each_backend("open_watches"))

    maps = ConfigMaps(cluster.apiservers[0])
    tokens = {name: cluster.token(name, "cluster-admin") for name in ("first", "second", "third")}
    with front(cluster, {"workers": 1}) as proxy:
        clients = [connect("h2", proxy.address, cluster.ca, token=each) for each in tokens.values()]
        for client in clients:
            wait_for(lambda: client.get(maps.path).status == 200, "the role binding")
        watches = [client.open("GET", f"{maps.watch}&timeoutSeconds={seconds}")
                   for client, seconds in zip(clients, (600, 600, 2))]
        watches.pop().wait_complete()
        wait_for(lambda: upstream_watches() == 1, "the watches to share one")
        maps.churn()
        assert maps.intact(watches) == 2
        clients[0].close()
        maps.churn()
        assert maps.intact(watches[1:]) == 1 and upstream_watches() == 1
        assert "kubefront_shared_watch_handovers_total 1" in proxy.admin("/metrics")[1]
        for client in clients:
            client.close()
    users = {event["user"]["username"] for event in cluster.audit_events()
             if event["verb"] == "watch" and maps.namespace in event["requestURI"]}
    assert users == {f"system:serviceaccount:default:{name}" for name in tokens}


def test_a_deleted_account_loses_its_watch_when_the_apiservers_restart(cluster):
    maps = ConfigMaps(cluster.apiservers[0])
    with front(cluster, {"workers": 1}) as proxy:
        proxy.wait_state("ready")
        clients = [connect("h2", proxy.address, cluster.ca,
                           token=cluster.token(name, "cluster-admin"))
                   for name in ("leads", "stays", "deleted")]
        for client in clients:
            wait_for(lambda: client.get(maps.path).status == 200, "the role binding")
        *innocent, deleted = [client.open("GET", f"{maps.watch}&timeoutSeconds=31536000")
                              for client in clients]
        wait_for(lambda: proxy.status()["shared_watches"]["followers"] == 2, "two to follow")
        cluster.api("DELETE", "/api/v1/namespaces/default/serviceaccounts/deleted")
        maps.churn()
        assert maps.intact([*innocent, deleted]) == 3  # as it would directly

        for apiserver in cluster.apiservers:
            apiserver.kill()
            apiserver.start()
            proxy.wait_state("ready")
            maps.churn()
        assert deleted.wait_complete().ending == "complete"
        maps.churn()
        assert maps.intact(innocent) == 2 and len(deleted.events()) < len(maps.changes)
        wait_for(lambda: sum(proxy.each_backend("open_watches")) == 1, "the others to share still")
        for client in clients:
            client.close()
