"""What a worker's kubelet and kube-proxy see of a crash. Other kubelets bypass the endpoint."""

import pytest

from cluster.api import eventually, ready_condition
from cluster.network import INSTANCES, NODES


@pytest.fixture(autouse=True)
def no_node_turns_not_ready(cluster):
    def conditions():
        return {name: [ready_condition(node)[key] for key in ("status", "lastTransitionTime")]
                for name, node in cluster.nodes().items()}

    before = conditions()
    yield
    assert conditions() == before


def assert_worker_works(site, cluster, name):
    cluster.wait_heartbeat("worker")
    cluster.wait_proxy_follows(site["worker"], name)
    cluster.run_pod(name)


def resumed(site):
    return sum(float(line.split()[-1]) for name in INSTANCES
               for line in site[name].output("curl --silent 127.0.0.1:9444/metrics").splitlines()
               if line.startswith("kubefront_watch_resumptions_total"))


def test_nothing_is_listed_again_when_each_apiserver_is_killed(site, cluster):
    # The first pod has the kubelet list what all pods mount.
    assert_worker_works(site, cluster, "before")
    lists, resumptions = cluster.lists_from(NODES["worker"]), resumed(site)
    while_joining = ("system:anonymous", "system:bootstrap:")
    assert {user for user, _ in lists if not user.startswith(while_joining)} == {
        "system:node:worker", "system:serviceaccount:kube-system:kube-proxy"}
    for name in "cp1", "cp2":
        with cluster.restart_of(site[name]):
            site[name].run("pkill -KILL --exact kube-apiserver")
            cluster.wait_heartbeat("worker")
        assert_worker_works(site, cluster, f"after-{name}")
    assert cluster.lists_from(NODES["worker"]) == lists
    assert resumed(site) > resumptions


def test_the_worker_goes_on_when_its_instance_is_killed(site, cluster):
    find = f"ss --no-header --tcp state established sport = 6443 dst {NODES['worker']}"
    for name in INSTANCES:
        if site[name].output(find):
            site[name].run("systemctl kill --signal=KILL kubefront; systemctl stop kubefront")
            assert_worker_works(site, cluster, f"after-{name}")
            site[name].run("systemctl start kubefront")
            eventually(lambda: site.status(name)["ready"], "the instance to be back")
    assert cluster.api("GET", "/api/v1/namespaces/default/pods/after-lb2")
