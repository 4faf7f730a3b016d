"""The keepalived and node-local examples, on hosts that are network namespaces."""

import base64
import contextlib
import http.client
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support import netns
from support.cluster import Cluster
from support.process import SOURCE_DIR, Daemon, run
from support.proxy import Proxy, binary, issue_pki
from support.wait import wait_for

EXAMPLES = SOURCE_DIR / "examples"
VIRTUAL = "10.0.0.10"
MASTERS = ["10.0.0.11", "10.0.0.12"]
OUTSIDE = "10.0.0.1"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two masters on a switch. The tests run on that switch, and so does etcd."""
    with netns.isolated() as switch, netns.Namespace() as first, netns.Namespace() as second:
        switch.ip("link add switch up type bridge")
        switch.ip(f"address add {OUTSIDE}/24 dev switch")
        for n, host in enumerate([first, second]):
            switch.ip(f"link add port{n} type veth peer name eth0 netns {host.path}")
            switch.ip(f"link set port{n} up master switch")
            host.ip(f"address add {MASTERS[n]}/24 dev eth0")
            host.ip("link set eth0 up")
        with Cluster(tmp_path_factory.mktemp("cluster"), [f"{ip}:6443" for ip in MASTERS],
                     endpoint=f"{VIRTUAL}:8443", namespaces=[first, second], etcd_host=OUTSIDE,
                     flags={"endpoint-reconciler-type": "lease"}, start=False) as running:
            for apiserver in running.apiservers:
                apiserver.flags["advertise-address"] = apiserver.host
            running.heal()
            running.hosts = [first, second]
            yield running


def example(name, **changes):
    text = (EXAMPLES / name / "kubefront.yaml").read_text()
    return {"admin": "127.0.0.1:9443", **yaml.safe_load(text), "state_dir": "state", **changes}


@contextlib.contextmanager
def keepalived(folder):
    text = (EXAMPLES / "keepalived/keepalived.conf").read_text()
    with contextlib.ExitStack() as running:
        if Path("/proc/self/setgroups").read_text() == "deny\n":
            # In a user namespace keepalived cannot run scripts, so it reads the check's result
            # from a file. As root, the example runs unchanged.
            check = re.search(r'script "(.*)"', text)[1]
            result = folder / "failed"
            result.write_text("1\n")
            loop = f'while sleep 1; do {check}; echo $? >"$0.new"; mv "$0.new" "$0"; done'
            running.enter_context(Daemon(["sh", "-c", loop, result], folder / "check.log"))
            tracker = f"track_file kubefront_ready {{\nfile {result}\nweight 0\n}}"
            text = re.sub(r"vrrp_script [^}]*}", tracker, text)
            text = text.replace("track_script", "track_file")
        (folder / "keepalived.conf").write_text(text)
        (folder / "keepalived.conf").chmod(0o644)
        daemon = Daemon([shutil.which("keepalived") or "/usr/sbin/keepalived", "--dont-fork",
                         "--log-console", "--no-syslog", "--vrrp",
                         f"--use-file={folder}/keepalived.conf", f"--pid={folder}/keepalived.pid",
                         f"--vrrp_pid={folder}/vrrp.pid"], folder / "keepalived.log")
        running.callback(daemon.wait)
        running.callback(daemon.process.terminate)  # SIGKILL would orphan its child
        yield


def test_kubectl_carries_on_when_the_active_kubefront_is_killed(cluster, tmp_path):
    def holders():
        return [host for host in cluster.hosts
                if f" {VIRTUAL}/" in host.run(["ip", "address", "show", "eth0"]).stdout]

    proxies = {}
    with contextlib.ExitStack() as running:
        for host in cluster.hosts:
            proxy = proxies[host] = Proxy(tmp_path, example("keepalived", pki=issue_pki(cluster)))
            with host.entered():
                proxy.start()
                running.callback(proxy.daemon.kill)
                running.enter_context(keepalived(proxy.directory))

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
        with contextlib.closing(http.client.HTTPConnection(MASTERS[0], 9443, timeout=30)) as peer:
            peer.request(method, path, headers={"Host": "localhost", "X-Kubefront-Admin": "1"})
            response = peer.getresponse()
            return response.status, response.read()

    proxy = Proxy(tmp_path, {"admin": "127.0.0.1:9443", "backends": cluster.addresses,
                             "pki": issue_pki(cluster)}, arguments=["--admin", "0.0.0.0:9443"])
    with cluster.hosts[0].entered():
        proxy.start()
    with proxy.daemon:
        assert ask("GET", "/metrics")[0] == 200
        assert json.loads(ask("GET", "/status")[1])["users"] is None
        assert ask("POST", f"/drain?backend={MASTERS[1]}")[0] == 403


def kubelet_conf(cluster, address):
    login = cluster.user("system:node:worker1", "system:nodes")
    config = json.loads(cluster.kubectl(address, login).kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {
        "server": f"https://{address}",
        "certificate-authority-data": base64.b64encode(cluster.ca.read_bytes()).decode()}
    return login, yaml.safe_dump(config)


def test_a_node_local_proxy_learns_the_apiservers_and_stays_small(cluster, tmp_path):
    cluster.kubectl().run("apply", "--filename", EXAMPLES / "discovery/rbac.yaml")
    (tmp_path / "pki").mkdir()
    shutil.copy(cluster.ca, tmp_path / "pki")
    kubeconfig = tmp_path / "kubelet.conf"
    config = example("node-local", pki=tmp_path / "pki", backends=cluster.addresses[:1],
                     discovery={"kubeconfig": kubeconfig, "cache": tmp_path / "backends.json"})
    with Proxy(tmp_path, config, executable=binary("KUBEFRONT_RELEASE")) as proxy:
        run([binary(), "check", "--config", proxy.config_path])  # as `systemctl reload` does
        login, text = kubelet_conf(cluster, proxy.address)
        kubelet = cluster.kubectl(proxy.address, login)

        def whoami():
            return kubelet.json("auth", "whoami")["status"]["userInfo"]["username"]

        assert whoami() == "system:node:worker1"
        kubeconfig.write_text(text)  # the node joins
        wait_for(lambda: proxy.each_backend("state") == ["ready", "ready"], "discovery")

        cluster.apiservers[0].kill()
        assert whoami() == "system:node:worker1"
        memory = Path(f"/proc/{proxy.pid}/status").read_text()
        resident_kib = int(re.search(r"VmRSS:\s*(\d+)", memory)[1])
        print(f"resident: {resident_kib} KiB")
        assert resident_kib < 15 * 1024
