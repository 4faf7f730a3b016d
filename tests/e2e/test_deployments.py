"""The keepalived and node-local examples, on hosts that are network namespaces."""

import contextlib
import http.client
import json
import shutil

import pytest
import yaml

from support import keepalived, monitor
from support.cluster import Cluster
from support.keepalived import NODES, OUTSIDE, VIRTUAL
from support.kubelet import kubelet_conf
from support.process import SOURCE_DIR, run
from support.proxy import Proxy, binary, issue_pki
from support.wait import wait_for

EXAMPLES = SOURCE_DIR / "examples"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two control-plane nodes on a switch. The tests run on that switch, and so does etcd."""
    with keepalived.network() as hosts:
        with Cluster(tmp_path_factory.mktemp("cluster"), [f"{ip}:6443" for ip in NODES],
                     endpoint=f"{VIRTUAL}:8443", namespaces=hosts, etcd_host=OUTSIDE,
                     flags={"endpoint-reconciler-type": "lease"}, start=False) as running:
            for apiserver in running.apiservers:
                apiserver.flags["advertise-address"] = apiserver.host
            running.heal()
            running.hosts = hosts
            yield running


def example(name, **changes):
    text = (EXAMPLES / name / "kubefront.yaml").read_text()
    return {"admin": "127.0.0.1:9443", **yaml.safe_load(text), "state_dir": "state", **changes}


def test_kubectl_carries_on_when_the_active_kubefront_is_killed(cluster, tmp_path):
    def holders():
        return keepalived.holders(cluster.hosts)

    proxies = {}
    with contextlib.ExitStack() as running:
        for host in cluster.hosts:
            config = example("keepalived", pki=issue_pki(cluster), admin="off")
            proxy = proxies[host] = Proxy(tmp_path, config)
            with host.entered():
                proxy.start()
                running.callback(proxy.daemon.kill)
                running.enter_context(keepalived.running(proxy.directory))

        kubectl = cluster.kubectl(cluster.endpoint)
        wait_for(lambda: len(holders()) == 1, "one node to take the address")
        kubectl.run("create", "configmap", "before")
        (active,) = wait_for(lambda: len(now := holders()) == 1 and now)
        (standby,) = set(cluster.hosts) - {active}

        proxies[active].daemon.kill()
        wait_for(lambda: holders() == [standby], "the address to move")
        kubectl.run("create", "configmap", "after")
        listed = kubectl.run("get", "configmaps", "--output=name").stdout
        assert listed.split() == ["configmap/after", "configmap/before"]


def test_a_peer_on_the_network_gets_metrics_but_no_users_and_no_actions(cluster, tmp_path):
    def ask(method, path):
        with contextlib.closing(http.client.HTTPConnection(NODES[0], 9443, timeout=30)) as peer:
            peer.request(method, path, headers={"Host": "localhost"})
            response = peer.getresponse()
            return response.status, response.read()

    proxy = Proxy(tmp_path, {"admin": "127.0.0.1:9443", "backends": cluster.addresses,
                             "pki": issue_pki(cluster)}, arguments=["--admin", "0.0.0.0:9443"])
    with cluster.hosts[0].entered():
        proxy.start()
    with proxy.daemon:
        assert ask("GET", "/metrics")[0] == 200
        assert json.loads(ask("GET", "/status")[1])["users"] is None
        assert ask("POST", f"/drain?backend={NODES[1]}")[0] == 405


def test_a_node_local_proxy_learns_the_apiservers_and_stays_small(cluster, tmp_path):
    cluster.kubectl().run("apply", "--filename", EXAMPLES / "discovery/rbac.yaml")
    (tmp_path / "pki").mkdir()
    shutil.copy(cluster.ca, tmp_path / "pki")
    kubeconfig = tmp_path / "kubelet.conf"
    config = example("node-local", pki=tmp_path / "pki", backends=cluster.addresses[:1],
                     discovery={"kubeconfig": kubeconfig, "cache": tmp_path / "backends.json"})
    with Proxy(tmp_path, config, executable=binary("KUBEFRONT_RELEASE")) as proxy:
        run([binary(), "check", "--config", proxy.config_path])  # as `systemctl reload` does
        login = cluster.user("system:node:worker1", "system:nodes")
        kubelet = cluster.kubectl(proxy.address, login)

        def whoami():
            return kubelet.json("auth", "whoami")["status"]["userInfo"]["username"]

        assert whoami() == "system:node:worker1"
        kubeconfig.write_text(kubelet_conf(cluster, login))  # the node joins
        wait_for(lambda: proxy.each_backend("state") == ["ready", "ready"], "discovery")

        cluster.apiservers[0].kill()
        assert whoami() == "system:node:worker1"
        # The rest is pages of the program and its libraries, which the kernel may map or drop.
        own = monitor.memory(proxy, "RssAnon")
        print(f"its own memory: {own >> 10} KiB")
        assert own < 5 << 20
