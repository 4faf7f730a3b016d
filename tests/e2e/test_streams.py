"""Real kubectl, through kubefront and a real apiserver, to a stand-in for the kubelet."""

import random
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clients import PROTOCOLS
from support.cluster import Cluster
from support.kubectl import Login
from support.kubelet import Kubelet
from support.ports import accepts, free_port
from support.process import spawn
from support.proxy import front
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, connect_admin

PAYLOAD = random.Random(1).randbytes(6 << 20)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 1, audit=True) as running:
        yield running


@pytest.fixture(scope="module")
def kubelet(cluster):
    with Kubelet(cluster) as running:
        yield running


@pytest.fixture(scope="module", params=["terminate", "passthrough"])
def proxy(cluster, request):
    with front(cluster, {"mode": request.param}) as running:
        yield running


@pytest.fixture
def kubectl(cluster, proxy):
    return cluster.kubectl(proxy.address)


@pytest.fixture(params=["websocket", "spdy"])
def upgrade(cluster, request, monkeypatch):
    """Chooses kubectl's protocol. It falls back to SPDY silently, so the audit log is checked."""
    websocket = request.param == "websocket"
    for name in "KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS":
        monkeypatch.setenv(name, str(websocket).lower())
    earlier = {event["auditID"] for event in cluster.audit_events()}
    yield
    verbs = {event["verb"] for event in cluster.audit_events() if event["auditID"] not in earlier
             and re.search("/(exec|attach|portforward)", event["requestURI"])}
    assert verbs == {"get" if websocket else "create"}


def test_exec(kubectl, kubelet, upgrade):
    done = kubectl.run("exec", "-i", kubelet.pod, "--", "sh", "-c", "cat; echo oops >&2; exit 7",
                       stdin="hello\n", check=False)
    assert (done.returncode, done.stdout) == (7, "hello\n")
    assert done.stderr.startswith("oops\n")


def test_attach(kubectl, kubelet, upgrade):
    assert kubectl.run("attach", "-iq", kubelet.pod, stdin="hello\n").stdout == "hello\n"


def test_cp_both_ways(kubectl, kubelet, upgrade, tmp_path):
    (tmp_path / "original").write_bytes(PAYLOAD)
    kubectl.run("cp", tmp_path / "original", f"{kubelet.pod}:{tmp_path}/in-pod")
    kubectl.run("cp", f"{kubelet.pod}:{tmp_path}/in-pod", tmp_path / "returned")
    assert (tmp_path / "returned").read_bytes() == PAYLOAD


@pytest.mark.parametrize("upgrade", [
    pytest.param("websocket", marks=pytest.mark.needs("websocket_port_forward")), "spdy"],
    indirect=True)
def test_port_forward(kubectl, kubelet, upgrade):
    port = free_port()
    with kubectl.start("port-forward", "--address=127.0.0.1", kubelet.pod, f"{port}:80") as forward:
        forward.wait_for(lambda: "Forwarding from" in forward.log(), "the port to be forwarded")
        with (socket.create_connection(("127.0.0.1", port), 60) as echo,
              ThreadPoolExecutor() as pool):
            pool.submit(echo.sendall, PAYLOAD)
            assert echo.makefile("rb").read(len(PAYLOAD)) == PAYLOAD


def test_exec_with_a_token(cluster, proxy, kubelet, upgrade):
    name = f"runner-{random.randrange(10**9)}"
    kubectl = cluster.kubectl(proxy.address, Login(token=cluster.token(name, "cluster-admin")))
    wait_for(lambda: kubectl.run("get", "pods", check=False).returncode == 0, "the role to count")
    assert kubectl.run("exec", kubelet.pod, "--", "echo", "hello").stdout == "hello\n"


def test_exec_is_refused_to_a_user_who_may_only_look(cluster, proxy, kubelet):
    kubectl = cluster.kubectl(proxy.address, cluster.user("system:kube-scheduler"))
    done = kubectl.run("exec", kubelet.pod, "--", "true", check=False)
    assert 'User "system:kube-scheduler" cannot create resource "pods/exec"' in done.stderr


def test_logs_are_followed_line_by_line(kubectl, kubelet):
    with kubectl.start("logs", "-f", kubelet.pod) as logs:
        for _ in range(3):
            line = f"line {random.random()}"
            kubelet.print(line)
            logs.wait_for(lambda: logs.log().endswith(line + "\n"), "the newest line")


def test_silent_streams_outlast_every_timeout(cluster, kubelet):
    maps = ConfigMaps(cluster.apiservers[0])
    timeouts = dict.fromkeys(["request_head", "request_body", "response", "keepalive"], "2s")
    with front(cluster, {"timeouts": {**timeouts, "client_idle": "5s"}}) as proxy:
        kubectl = cluster.kubectl(proxy.address)
        command = kubectl.command("exec", "-i", kubelet.pod, "--", "cat")
        with (spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell,
              kubectl.start("logs", "-f", kubelet.pod) as logs,
              connect_admin(cluster, proxy.address) as h2,
              connect_admin(cluster, proxy.address, "http/1.1") as h1):
            watches = [client.open("GET", maps.watch) for client in (h2, h1)]
            wait_for(lambda: proxy.each_backend("open_tunnels") == [1], "the exec to start")
            with connect_admin(cluster, proxy.address) as idle:
                idle.get("/version")
                idle.wait_ended()
            kubelet.print("still here")
            logs.wait_for(lambda: logs.log().endswith("still here\n"), "the line")
            assert shell.communicate(b"still here", timeout=60)[0] == b"still here"
            maps.churn()
            assert maps.intact(watches) == 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_large_bodies_pass_both_ways(cluster, proxy, protocol):
    maps = ConfigMaps(cluster.apiservers[0])
    text = PAYLOAD[:450_000].hex()
    body = b'{"metadata": {"generateName": "large-"}, "data": {"text": "%s"}}' % text.encode()
    with connect_admin(cluster, proxy.address, protocol) as client:
        assert [client.request("POST", maps.path, JSON, body).status for _ in range(8)] == [201] * 8
        items = client.get(maps.path).json()["items"]
        assert [item["data"]["text"] == text for item in items] == [True] * 8
        assert client.request("POST", maps.path, JSON, body * 4).status == 413


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_sigterm_lets_requests_finish_and_ends_watches_cleanly(cluster, protocol):
    maps = ConfigMaps(cluster.apiservers[0])
    with (front(cluster) as proxy, connect_admin(cluster, proxy.address, protocol) as writer,
          connect_admin(cluster, proxy.address, protocol) as watcher):
        watch = watcher.open("GET", maps.watch)
        write = writer.start("POST", maps.path, JSON, b'{"metadata": ', end=False)
        wait_for(lambda: proxy.each_backend("open_requests") == [1], "the write to begin")
        proxy.signal(signal.SIGTERM)
        wait_for(lambda: not accepts(proxy.address), "the port to close")
        write.send(b'{"name": "late"}}', end=True)
        assert write.wait_complete().status == 201
        assert watch.wait_end().ending == "complete"
        assert proxy.daemon.wait() == 0
