"""A cluster with large lists, and users who are no administrators."""

import json
import random

from support.cluster import Cluster
from support.wait import wait_for
from support.workload import JSON, connect_admin

MAPS = "/api/v1/namespaces/default/configmaps"
GROUP = "workers"


def fill(cluster: Cluster, objects: int) -> None:
    """Makes that many ConfigMaps, and gives GROUP every right."""
    cluster.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
        "metadata": {"name": GROUP}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": GROUP}]})
    dice = random.Random(0)
    with connect_admin(cluster, cluster.addresses[0]) as client:
        for n in range(objects):
            body = {"metadata": {"name": f"map-{n}"}, "data": {"text": dice.randbytes(3050).hex()}}
            assert client.request("POST", MAPS, JSON, json.dumps(body).encode()).status == 201
    for apiserver in cluster.apiservers:
        last = f"{MAPS}/map-{objects - 1}?resourceVersion=0"
        wait_for(lambda: apiserver.request("GET", last)[0] == 200, "the cache to have them")
