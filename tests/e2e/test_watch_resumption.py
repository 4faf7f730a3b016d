"""A watch that loses its apiserver brings what a watch that kept its own brings."""

import json
import re
import threading
from urllib.parse import parse_qsl, urlsplit

import kubernetes
import pytest

from support import release
from support.clients import PROTOCOLS
from support.cluster import Cluster
from support.proxy import front
from support.wait import wait_for
from support.workload import ConfigMaps, changes_in, connect_user

PLAIN, PROTOBUF = "application/json", "application/vnd.kubernetes.protobuf"
TABLE = ";as=Table;g=meta.k8s.io;v=v1"
METADATA = ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
FROM_NOW = "resourceVersion={version}"
WATCH_LIST = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
UNMARKED = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
KINDS = [(accept, FROM_NOW) for accept in (PLAIN, PROTOBUF, PLAIN + TABLE, PLAIN + METADATA,
                                           PROTOBUF + METADATA)] + [
    (PLAIN, "resourceVersion=0"),
    (f"{PLAIN}{TABLE},{PLAIN}", "resourceVersion=0"),
    (PLAIN + TABLE, "resourceVersion=0"),
    (PLAIN, "pretty=false"),
    (PLAIN, FROM_NOW + "&allowWatchBookmarks=true"),
    (PLAIN, FROM_NOW + "&labelSelector=%21hidden"),
    (PROTOBUF, FROM_NOW + "&fieldSelector=metadata.name%21%3Dhidden"),
    (PLAIN, FROM_NOW + "&timeoutSeconds=900"),
]
if release.has("watch_list"):
    KINDS += [(PLAIN, WATCH_LIST), (PROTOBUF, WATCH_LIST)]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    """With WatchList, kubefront needs no more progress reports than etcd sends by default."""
    with Cluster(tmp_path_factory.mktemp("cluster"), audit=True,
                 etcd_progress="10m" if release.has("watch_list") else "5s") as running:
        yield running


@pytest.fixture
def cluster(running_cluster):
    running_cluster.heal()
    return running_cluster


def events_of(watch):
    """What must be equal: all but periodic bookmarks, and what a table prints."""
    if watch.header("content-type").startswith(PROTOBUF):
        body, events = watch.body, []
        while len(body) >= (end := 4 + int.from_bytes(body[:4], "big")):
            events.append(body[4:end])
            body = body[end:]
    else:
        events = [json.dumps({**event, "object": without_print(event["object"])}).encode()
                  for event in watch.events()]
    return [each for each in events if b"BOOKMARK" not in each or b"initial-events-end" in each]


def without_print(item):
    return item if item["kind"] != "Table" else [row["object"] for row in item["rows"]]


def add_backends(proxy, cluster):
    """Until now every watch had to go to the first apiserver."""
    assert proxy.reload({"backends": cluster.addresses})
    proxy.wait_state("ready")


@pytest.mark.parametrize("fault", ["kill", "freeze", "terminate"])
def test_every_kind_of_watch_equals_a_direct_one(cluster, fault):
    victim, survivor = cluster.apiservers[0], cluster.apiservers[-1]
    maps = ConfigMaps(survivor)
    maps.create("earlier")
    # A consistent list brings each cache up to date, so that both snapshots are the same.
    version = [each.api("GET", maps.path) for each in (victim, survivor)][0]["metadata"]
    requests = [(f"{maps.path}?watch=1&" + query.format(version=version["resourceVersion"]),
                 {"Accept": accept}) for accept, query in KINDS]
    with (front(cluster, {"backends": [victim.address]}) as proxy,
          connect_user(cluster, proxy.address) as client,
          connect_user(cluster, survivor.address) as direct):
        pairs = [[each.open("GET", *request) for each in (client, direct)] for request in requests]

        def wait_until_all_show(name):
            for watch in sum(pairs, []):
                watch.wait(lambda: name.encode() in b"".join(events_of(watch)))

        add_backends(proxy, cluster)
        maps.churn(2)
        maps.create("before-the-fault")
        wait_until_all_show("before-the-fault")
        writer = threading.Thread(target=maps.churn, args=[20])
        writer.start()
        getattr(victim, fault)()
        writer.join()
        maps.create("hidden", labels={"hidden": "yes"})
        maps.create("the-end")
        wait_until_all_show("the-end")
        for kind, (proxied, reference) in zip(KINDS, pairs):
            assert events_of(proxied) == events_of(reference), kind
            assert proxied.ending is None, kind
            assert "allowWatchBookmarks" in kind[1] or b"BOOKMARK" not in proxied.body, kind
        assert sum(proxy.status()["watch_resumptions"].values()) >= len(KINDS)
    queries = [dict(parse_qsl(urlsplit(event["requestURI"]).query))
               for event in cluster.audit_events() if event["requestURI"].startswith(maps.path)]
    # The first request and the direct one ask for 900 s as well, but from the first version.
    assert any(600 < int(query.get("timeoutSeconds", 0)) <= 900
               and query["resourceVersion"] != version["resourceVersion"] for query in queries)


@pytest.mark.needs("watch_list")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_watch_that_is_not_resumed_ends_cleanly(cluster, protocol):
    """With `watch_resume: false`; and amid opening events, which give no version to resume at."""
    maps = ConfigMaps(cluster.apiservers[-1])
    maps.create("first")
    cluster.apiservers[0].api("GET", maps.path)
    only_first = {"backends": cluster.addresses[:1]}
    with (front(cluster, only_first) as on,
          front(cluster, only_first | {"watch_resume": False}) as off,
          connect_user(cluster, on.address, protocol) as client_of_on,
          connect_user(cluster, off.address, protocol) as client_of_off):
        watches = [client_of_on.open("GET", f"{maps.path}?watch=1&{UNMARKED}"),
                   client_of_off.open("GET", maps.watch)]
        assert maps.intact(watches) == 2
        for proxy in on, off:
            add_backends(proxy, cluster)
        cluster.apiservers[0].kill()
        for proxy, watch in zip((on, off), watches):
            assert changes_in(watch.wait_complete()) == maps.changes
            assert proxy.status()["watches_ended"] == 1


@pytest.mark.needs("watch_list")
def test_pythons_client_keeps_a_quiet_watch_with_no_version(cluster):
    maps = ConfigMaps(cluster.apiservers[-1])
    for name in "first", "second":
        maps.create(name)
    with (front(cluster, {"backends": cluster.addresses[:1]}) as proxy,
          kubernetes.config.new_client_from_config(
              str(cluster.kubectl(proxy.address).kubeconfig)) as client):
        # With a timeout, the client does not hide an ending by watching again.
        events = kubernetes.watch.Watch().stream(
            kubernetes.client.CoreV1Api(client).list_namespaced_config_map, maps.namespace,
            timeout_seconds=300)
        seen = sorted(next(events)["object"].metadata.name for _ in range(2))
        add_backends(proxy, cluster)
        cluster.apiservers[0].kill()
        maps.create("third")
        assert seen + [next(events)["object"].metadata.name] == ["first", "second", "third"]
        assert sum(proxy.status()["watch_resumptions"].values()) == 1


@pytest.mark.needs("watch_list_of_tables")
def test_kubectl_keeps_a_quiet_watch_of_one_object(cluster):
    """Unlike that of a collection, it names no version."""
    maps = ConfigMaps(cluster.apiservers[-1])
    maps.create("watched")
    cluster.apiservers[0].api("GET", maps.path)
    with (front(cluster, {"backends": cluster.addresses[:1]}) as proxy,
          cluster.kubectl(proxy.address).start("get", "--watch", "--output-watch-events", "-n",
                                               maps.namespace, "configmap", "watched") as watch):
        wait_for(lambda: sum(proxy.each_backend("open_watches")) == 1, "the watch")
        add_backends(proxy, cluster)
        cluster.apiservers[0].kill()
        maps.apiserver.api("DELETE", f"{maps.path}/watched")
        watch.wait_for(lambda: "DELETED" in watch.log(), "the deletion")
        assert re.findall(r"^[A-Z]+", watch.log(), re.MULTILINE) == ["EVENT", "ADDED", "DELETED"]


def test_kubectl_get_watch_lives_through_a_rolling_restart(cluster):
    """One namespace changes between the restarts. The other stays quiet, so its version ages."""
    busy, quiet = ConfigMaps(cluster.apiservers[0]), ConfigMaps(cluster.apiservers[0])

    def printed(kubectl):
        return re.findall(r"^(?!EVENT)(\S+) +(\S+)", kubectl.log(), re.MULTILINE)

    def versions_asked_by_quiet_watch():
        uris = [event["requestURI"] for event in cluster.audit_events()]
        return map(int, re.findall(rf"{quiet.namespace}/secrets\S*\bresourceVersion=(\d+)",
                                   " ".join(uris)))

    with front(cluster) as proxy:
        proxy.wait_state("ready")
        kubectl = cluster.kubectl(proxy.address)
        command = ["get", "--watch", "--output-watch-events", "--namespace"]
        with (kubectl.start(*command, busy.namespace, "configmaps") as busy_watch,
              kubectl.start(*command, quiet.namespace, "secrets") as quiet_watch):
            wait_for(lambda: sum(proxy.each_backend("open_watches")) == 2, "both watches")
            history_starts = []
            for n, apiserver in enumerate(cluster.apiservers):
                if n == 2:
                    # A bookmark takes a few seconds, and we restart faster than any operator.
                    wait_for(lambda: max(versions_asked_by_quiet_watch()) >= history_starts[0],
                             "a bookmark that a restarted apiserver can serve", interval=0.5)
                busy.apiserver = cluster.apiservers[n - 1]
                apiserver.terminate()
                busy.churn(3)
                apiserver.start()
                now = apiserver.api("GET", busy.path)["metadata"]["resourceVersion"]
                history_starts.append(int(now))
                proxy.wait_state("ready")
                busy.churn(3)
            cluster.api("POST", f"/api/v1/namespaces/{quiet.namespace}/secrets",
                        {"metadata": {"name": "at-last"}})
            for watch, changes in (busy_watch, busy.changes), (quiet_watch, [("ADDED", "at-last")]):
                watch.wait_for(lambda: len(printed(watch)) >= len(changes), "every change")
                assert printed(watch) == changes
                assert watch.running
