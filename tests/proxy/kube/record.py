"""Records the watch bodies in recorded/ from a real apiserver.

    cd tests && /usr/bin/python3 -m proxy.kube.record

versions.txt gets the versions that the writes returned, which every stream must show too.
"""

import http.client
import tempfile
from pathlib import Path
from typing import Any

from support.cluster import Cluster
from support.wait import wait_for

JSON = "application/json"
PROTOBUF = "application/vnd.kubernetes.protobuf"
TABLE = f"{JSON};as=Table;v=v1;g=meta.k8s.io"
METADATA = ";as=PartialObjectMetadata;v=v1;g=meta.k8s.io"
MAPS = "/api/v1/namespaces/default/configmaps"
WIDGETS = "/apis/example.com/v1/widgets"
WATCH_LIST = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
# Text that a careless scanner would take for structure.
DECOY = '\\"}}\n{"type":"ERROR","object":{"metadata":{"resourceVersion":"7"}}}\\'
OUT = Path(__file__).parent / "recorded"


def open_watch(cluster: Cluster, target: str, accept: str) -> http.client.HTTPResponse:
    server = cluster.apiservers[0]
    connection = http.client.HTTPSConnection(server.host, server.port,
                                             context=cluster.tls(cluster.admin), timeout=60)
    connection.request("GET", f"{target}&timeoutSeconds=5", headers={"Accept": accept})
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return response


def define_widgets(cluster: Cluster) -> None:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    cluster.api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        "metadata": {"name": "widgets.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster",
                 "names": {"plural": "widgets", "kind": "Widget"},
                 "versions": [{"name": "v1", "served": True, "storage": True,
                               "schema": {"openAPIV3Schema": schema}}]}})
    wait_for(lambda: cluster.apiservers[0].request("GET", WIDGETS)[0] == 200, "widgets")


def change(cluster: Cluster, collection: str, fields: dict[str, Any]) -> list[str]:
    """Adds and modifies an object, and returns its two versions."""
    metadata = {"name": "one", "annotations": {"resourceVersion": DECOY}}
    replies = [cluster.api("POST", collection, {"metadata": metadata, **fields}),
               cluster.api("PATCH", f"{collection}/one", {"metadata": {"labels": {"a": "b"}}})]
    return [reply["metadata"]["resourceVersion"] for reply in replies]


def record(cluster: Cluster) -> None:
    define_widgets(cluster)
    start = cluster.api("POST", MAPS, {"metadata": {"name": "old"}})["metadata"]["resourceVersion"]
    since = f"resourceVersion={start}&allowWatchBookmarks=true"
    live = f"{MAPS}?watch=true&{since}"
    initial = f"{MAPS}?watch=true&{WATCH_LIST}"
    watches = {
        "live.json": (live, JSON),
        "live.pb": (live, PROTOBUF),
        "live-pretty.json": (f"{live}&pretty=true", JSON),
        "live-table.json": (live, TABLE),
        "live-metadata.json": (live, JSON + METADATA),
        "live-metadata.pb": (live, PROTOBUF + METADATA),
        "live-legacy.json": (f"/api/v1/watch/namespaces/default/configmaps/one?{since}", JSON),
        "custom.json": (f"{WIDGETS}?watch=true&{since}", JSON),
        "initial.json": (initial, JSON),
        "initial.pb": (initial, PROTOBUF),
        "initial-table.json": (initial, TABLE),
        "initial-metadata.pb": (initial, PROTOBUF + METADATA),
    }
    responses = {name: open_watch(cluster, *watch) for name, watch in watches.items()}
    versions = change(cluster, MAPS, {"data": {"metadata": DECOY}})
    cluster.api("DELETE", f"{MAPS}/one")
    versions += change(cluster, WIDGETS, {"apiVersion": "example.com/v1", "kind": "Widget",
                                          "early": [{"metadata": {"resourceVersion": "7"}}]})
    (OUT / "versions.txt").write_text(" ".join(versions) + "\n")
    for name, response in responses.items():
        (OUT / name).write_bytes(response.read())

    # A restarted apiserver has no history.
    cluster.apiservers[0].kill()
    cluster.heal()
    for name, accept in ("expired.json", JSON), ("expired.pb", PROTOBUF):
        wait_for(lambda: cluster.apiservers[0].request("GET", f"{live}&timeoutSeconds=1")[0] == 200,
                 "the watch cache")
        (OUT / name).write_bytes(open_watch(cluster, live, accept).read())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch), 1) as running:
        record(running)
