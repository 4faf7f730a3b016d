"""`kubefront route`, before instances with scripted backends."""

import contextlib
import os
import re
import signal
import socket
import ssl
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.certs import kubefront
from support.clients import connect
from support.ports import accepts, free_address, split_address
from support.process import SOURCE_DIR, run
from support.proxy import stop_cleanly, stop_process, upgraded
from support.rig import PODS
from support.router import Router
from support.wait import wait_for

UNRECOGNIZED_NAME = b"\x15\3\3\0\2\2\x70"
WAITING = "kubefront_router_waiting_connections"


@pytest.fixture
def router(request, tmp_path):
    with Router(tmp_path, **getattr(request, "param", {})) as router:
        yield router


@pytest.fixture
def add(router, new_rig):
    def add(cluster, config=None, **options):
        rig = new_rig({**router.keys_for(cluster), **(config or {})}, backends=1, **options)
        router.add(cluster, rig.proxy)
        return rig

    return add


def reaches(rig, name, **options):
    with connect("h2", options.pop("address", rig.proxy.address), rig.pki.ca, name=name,
                 certificate=rig.alice, **options) as client:
        return client.get(PODS).header("x-backend") == rig.backends[0].address


def hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    output = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname=name).do_handshake()
    return output.read()


def dial(address, first_bytes=b""):
    client = socket.create_connection(split_address(address), 30)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(first_bytes)
    return client


def answer_to(address, first_bytes):
    with dial(address, first_bytes) as client:
        return client.recv(7)


@contextlib.contextmanager
def steady_newcomers(rig, name):
    """Every one of them must be served."""
    def repeat():
        while not stop.is_set():
            served.append(reaches(rig, name))

    def carry_on():
        goal = len(served) + 10
        wait_for(lambda: len(served) >= goal or any(job.done() for job in jobs), "newcomers")

    stop, served = threading.Event(), []
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(repeat) for _ in range(4)]
        try:
            carry_on()
            yield carry_on
            carry_on()
        finally:
            stop.set()
    assert [job.exception() for job in jobs] == [None] * 4 and all(served)


def test_a_name_leads_to_its_cluster_with_the_clients_own_address(router, add):
    a, b = add("a"), add("b")
    assert reaches(a, "a.test", source="127.0.0.7") and reaches(b, "B.Test.", tls12=True)
    assert a.calls[-1].header("x-forwarded-for") == "127.0.0.7"
    assert router.metric('kubefront_router_connections_total{cluster="b"}') == 1


def test_routed_connections_are_spread_over_all_workers(add):
    rig = add("a", {"workers": 16})
    for client in [rig.connect(name="a.test") for _ in range(64)]:
        assert client.get(PODS).status == 200
    assert rig.proxy.status()["connections_by_worker"] == [4] * 16


def test_passthrough_sees_the_clients_address_too(router, add):
    rig = add("a", {"mode": "passthrough", "rules": [
        {"match": {"address": "127.0.0.7"}, "block": True}]})
    assert reaches(rig, "a.test")
    with pytest.raises(ConnectionError):
        reaches(rig, "a.test", source="127.0.0.7")


@pytest.mark.parametrize("router", [{"flags": True}], indirect=True)
def test_an_ordinary_file_keeps_its_own_port_beside_the_routers(router, add):
    rig = add("a", {"routed": None, "listen": free_address(), "metrics": None})
    assert reaches(rig, "a.test", address=router.address) and reaches(rig, "")


def test_an_unknown_name_gets_the_alert_of_tls(router, add):
    add("a")
    assert answer_to(router.address, hello("other.test")) == UNRECOGNIZED_NAME
    assert answer_to(router.address, b"\x16\3\1\0\1\7")[0] == UNRECOGNIZED_NAME[0]
    assert (router.refusals("unknown_name"), router.refusals("malformed")) == (1, 1)


def test_with_no_name_the_dialled_address_decides(router, add):
    for_pods = free_address()
    a, b = add("a"), add("b", {"listen": [router.address, for_pods]})
    assert answer_to(router.address, hello(None)) == UNRECOGNIZED_NAME
    for name in "", "kubernetes.default.svc":
        assert reaches(b, name, address=for_pods)
    assert answer_to(for_pods, hello("a.test")) == UNRECOGNIZED_NAME and reaches(a, "a.test")


def test_a_proxy_header_is_the_instances_to_believe(router, add):
    trusting = add("a", {"proxy_protocol_from": "127.0.0.1", "endpoint": "192.0.2.2:443"})
    wary = add("b")
    header = b"PROXY TCP4 192.0.2.1 192.0.2.2 40000 443\r\n"
    assert reaches(trusting, "", preamble=header)
    assert trusting.calls[-1].header("x-forwarded-for") == "192.0.2.1"
    with pytest.raises(ConnectionError):
        reaches(wary, "b.test", preamble=header)


def test_a_hello_may_come_in_any_segments_and_records(router, add):
    add("a", {"proxy_protocol_from": "127.0.0.1"})
    message = hello("a.test")[5:]
    pieces = [message[at:at + 100] for at in range(0, len(message), 100)]
    whole = b"PROXY UNKNOWN\r\n" + b"".join(
        b"\x16\3\1" + struct.pack(">H", len(piece)) + piece for piece in pieces)
    with dial(router.address) as client:
        for at in range(0, len(whole), 7):
            client.sendall(whole[at:at + 7])
            assert router.get("/healthz")[0] == 200  # the router has had a turn
        assert client.recv(1) == b"\x16"


def test_the_socket_wakes_its_instance_for_a_single_byte_again(router, add):
    rig = add("a", {"proxy_protocol_from": "127.0.0.1"})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(rig.pki.ca_file)
    context.check_hostname = False
    with dial(router.address, b"PROXY UNKNOWN" + b" " * 80 + b"\r\n") as client:
        router.wait_metric(WAITING, 1)
        with context.wrap_socket(client, server_hostname="a.test") as secured:
            for _ in range(2):
                secured.sendall(b"HEAD /version HTTP/1.1\r\nhost: a\r\n\r\n")
                assert secured.recv(4096).startswith(b"HTTP/1.1 200")


def test_the_routers_death_cuts_no_connection(router, add):
    rig = add("a")
    client = rig.connect(name="a.test")
    router.daemon.kill()
    assert client.get(PODS).status == 200
    router.start()
    assert reaches(rig, "a.test")


def test_an_upgrade_of_the_router_refuses_nobody(router, add):
    rig = add("a")
    with steady_newcomers(rig, "a.test"):
        router.daemon.signal(signal.SIGUSR2)
        assert router.daemon.wait() == 0
    stop_process(os.pidfd_open(int(re.findall(r"new_pid=(\d+)", router.daemon.log())[-1])))
    router.start()


def test_an_upgrade_of_an_instance_refuses_nobody(router, add):
    rig = add("a")
    with contextlib.ExitStack() as stack, steady_newcomers(rig, "a.test"):
        stack.enter_context(upgraded(rig.proxy))
        assert rig.proxy.daemon.wait() == 0
    rig.proxy.start()


def test_clients_wait_for_a_restart_but_not_for_ever(router, add):
    rig = add("a")
    assert reaches(rig, "a.test")
    rig.proxy.daemon.kill()
    with dial(router.address, hello("a.test")) as client:
        router.wait_metric(WAITING, 1)
        rig.proxy.start()
        assert client.recv(1) == b"\x16"
    stop_cleanly(rig.proxy.daemon)
    with pytest.raises(ConnectionError):
        reaches(rig, "a.test")
    assert router.refusals("instance_down") == 1 and router.get("/readyz")[0] == 503
    rig.proxy.start()
    assert reaches(rig, "a.test")


@pytest.mark.parametrize("router", [{"wrapper": ["prlimit", "--nofile=300"]}], indirect=True)
@pytest.mark.parametrize("flood", [lambda: hello("stuck.test"), lambda: b"", lambda: b"\x16\3"],
                         ids=["for a stuck instance", "silent", "half a hello"])
def test_a_flood_pays_for_itself(router, add, flood):
    stuck, other = add("stuck"), add("other")
    with stuck.proxy.daemon.frozen(), contextlib.ExitStack() as stack:
        with steady_newcomers(other, "other.test") as carry_on:
            for _ in range(10):
                for _ in range(50):
                    stack.enter_context(dial(router.address, flood()))
                carry_on()
        assert router.refusals("full") > 0 and router.get("/readyz")[0] == 200
        assert router.metric('kubefront_router_cluster_up{cluster="stuck"}') == 0
        assert router.metric('kubefront_ready{cluster="other"}') == 1
        router.wait_metric(WAITING, 0)
        assert router.refusals("instance_stuck") + router.refusals("hello_timeout") > 0
    assert reaches(stuck, "stuck.test")


def test_only_the_folder_decides_and_a_broken_file_harms_nobody(router, add):
    a, b = add("a"), add("b")
    text = a.proxy.config_path.read_text()
    (router.folder / "0-thief.yaml").write_text(
        b.proxy.config_path.read_text().replace("b.test", "a.test"))
    (router.folder / "junk.yaml").write_bytes(b"\xff{{")
    (router.folder / "far.yaml").write_text(
        "{routed: yes, endpoint: far.test, state_dir: x, listen: '192.0.2.1:1'}")
    os.mkfifo(router.folder / "pipe.yaml")
    a.proxy.config_path.write_text(text + "endpoint: [\n")
    router.wait_metric("kubefront_router_problems", 5)
    assert reaches(a, "a.test") and reaches(b, "b.test")
    assert "the cluster a has the endpoint a.test" in router.daemon.log()

    (router.folder / "0-thief.yaml").unlink()
    a.proxy.config_path.write_text(text + "wrokers: 2\nrules: [{match: {certificate: gone.crt}}]\n")
    stop_cleanly(router.daemon)
    router.start()
    assert reaches(a, "a.test")

    client = b.connect(name="b.test")
    (router.folder / "b.yaml").unlink()
    wait_for(lambda: answer_to(router.address, hello("b.test")) == UNRECOGNIZED_NAME, "the removal")
    assert client.get(PODS).status == 200
    (router.folder / "a.yaml").unlink()
    wait_for(lambda: not accepts(router.address), "the port to close")


def test_one_scrape_has_every_clusters_metrics(router, add):
    rigs = {"a": add("a"), "b": add("b")}
    assert reaches(rigs["b"], "b.test")
    page = router.get("/metrics")[1]
    run(["promtool", "check", "metrics"], stdin=page)
    manual = (SOURCE_DIR / "docs/clusters.md").read_text()
    assert (set(re.findall(r"`(kubefront_router_\w+)`", manual))
            == set(re.findall(r"TYPE (kubefront_router_\w+)", page)))
    assert [router.metric(f'kubefront_connections_accepted_total{{cluster="{name}"}}')
            for name in rigs] == [0, 1]


def test_the_routers_socket_gives_no_command_and_no_name(router, add):
    rig = add("a")
    for request in b"GET /callers", b"GET /status", b"POST /reload":
        with socket.socket(socket.AF_UNIX) as link, contextlib.chdir(rig.proxy.config["state_dir"]):
            link.connect("route.sock")
            link.sendall(b"m" + request + b" HTTP/1.0\r\n\r\n")
            assert link.recv(12) == b"HTTP/1.1 404"


def test_peers_link_through_their_routers(router, add, new_rig, tmp_path):
    first = add("a")
    with Router(tmp_path) as far:
        second = new_rig({**first.proxy.config, **far.keys_for("a"), "admin": free_address(),
                          "peers": [router.address]}, backends=0)
        far.add("a", second.proxy)
        wait_for(lambda: len(first.proxy.status()["instances"]) == 2, "the link")
        router.command("block", "--cluster", "a", "--user", "mallory")
        assert len(far.command_json("rules", "--cluster", "a")["rules"]) == 1


@pytest.mark.parametrize("arguments, complaint", [
    (["--clusters", "/nonexistent"], "there is no folder /nonexistent"),
    (["--clusters", "/dev", "--listen", "192.0.2.1:1"], "cannot listen on 192.0.2.1:1"),
    (["--clusters", "/dev", "--listen", "lb:1"], "--listen: give an IP address")])
def test_a_bad_command_line_names_its_fault(arguments, complaint):
    assert complaint in kubefront("route", *arguments, code=1).stderr
