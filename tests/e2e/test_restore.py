"""etcd is restored from a backup under open watches, so versions go back."""

import shutil

import pytest

from support.cluster import Cluster
from support.proxy import front
from support.wait import wait_for
from support.workload import ConfigMaps, connect_user


@pytest.mark.needs("watch_list")
def test_new_watches_lose_nothing_and_old_ones_are_told(tmp_path):
    with Cluster(tmp_path, 2) as cluster, front(cluster, {"workers": 1}) as proxy:
        proxy.wait_state("ready")
        maps, elsewhere = (ConfigMaps(cluster.apiservers[1]) for _ in range(2))
        with connect_user(cluster, proxy.address) as client:
            with cluster.etcd.frozen():
                shutil.copytree(tmp_path / "etcd", tmp_path / "backup")
            elsewhere.churn(100)

            def watch_from_now():
                version = client.get(maps.path).json()["metadata"]["resourceVersion"]
                return client.open(
                    "GET", f"{maps.path}?watch=1&resourceVersion={version}&timeoutSeconds=600")

            old = [watch_from_now() for _ in range(2)]
            cluster.restore_etcd(tmp_path / "backup")
            for apiserver in cluster.apiservers:
                apiserver.kill()
                apiserver.start()
                proxy.wait_state("ready", apiserver.address)
            new = [watch_from_now() for _ in range(2)]
            wait_for(lambda: all(watch.ending for watch in old), "the old watches to end")
            maps.churn(4)
            assert maps.intact(new) == 2
            for watch in old:
                assert watch.ending == "complete"
                assert [event["object"]["code"] for event in watch.events()] == [504]
