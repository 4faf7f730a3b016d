"""Listening, the PROXY protocol, and stopping."""

import contextlib
import select
import signal
import socket
import struct

import pytest

from support.ports import accepts, free_address, free_port, split_address
from support.process import run
from support.proxy import binary
from support.rig import PODS
from support.watches import begin

BACKENDS = 1
BALANCER = "127.0.0.7"
CONFIG = {"proxy_protocol_from": [BALANCER + "/32"]}


def version2(command, family, addresses):
    return (b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x20 | command, family, len(addresses))
            + addresses)


def packed(family, *addresses):
    return b"".join(socket.inet_pton(family, each) for each in addresses) + b"\x30\x39\x19\x2b"


V1 = b"PROXY TCP4 192.0.2.1 192.0.2.2 12345 6443\r\n"
V2 = version2(1, 0x11, packed(socket.AF_INET, "192.0.2.1", "192.0.2.2"))
HEADERS = {
    "v1": (V1, "192.0.2.1"),
    "v1-ipv6": (b"PROXY TCP6 2001:db8::1 2001:db8::2 12345 6443\r\n", "2001:db8::1"),
    "v1-unknown": (b"PROXY UNKNOWN\r\n", BALANCER),
    "v2": (V2, "192.0.2.1"),
    "v2-ipv6": (version2(1, 0x21, packed(socket.AF_INET6, "2001:db8::1", "::2")), "2001:db8::1"),
    "v2-with-extras": (version2(1, 0x11, V2[16:] + b"\x04\x01\x00" + bytes(256)), "192.0.2.1"),
    "v2-local": (version2(0, 0, b""), BALANCER),
}


@pytest.mark.parametrize("kind", HEADERS)
def test_a_trusted_balancer_names_the_client(rig, protocol, kind):
    preamble, address = HEADERS[kind]
    rig.connect(protocol, source=BALANCER, preamble=preamble).get(PODS)
    assert rig.calls[0].values("x-forwarded-for") == [address]


@pytest.mark.parametrize("source, preamble", [
    ("127.0.0.8", V1), ("127.0.0.8", V2), (BALANCER, V1 + V1),
    (BALANCER, b"PROXY TCP4 not-an-address 192.0.2.2 1 2\r\n"), (BALANCER, b"PROXY " + b"x" * 200),
    (BALANCER, version2(1, 0x11, b"short"))],
    ids=["stranger-v1", "stranger-v2", "twice", "bad-address", "endless", "short"])
def test_any_other_proxy_header_ends_the_connection(rig, source, preamble):
    with pytest.raises(ConnectionError):
        rig.connect(source=source, preamble=preamble)
    assert rig.connect(source="127.0.0.8").get(PODS).status == 200


def probe(address, source, preamble, path="/readyz"):
    with socket.create_connection(split_address(address), 30, (source, 0)) as plain:
        plain.sendall(preamble[:5])
        plain.sendall(preamble[5:] + b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % path.encode())
        return int(plain.makefile("rb").readline().split()[1])


def test_a_balancer_sends_its_header_with_health_checks_too(new_rig):
    metrics = free_address()
    rig = new_rig({**CONFIG, "metrics": metrics}, backends=1)
    for address in metrics, rig.proxy.admin_address:
        for preamble in b"", *(preamble for preamble, _ in HEADERS.values()):
            assert probe(address, BALANCER, preamble) == 200
        assert probe(address, "127.0.0.8", V1) == 400


def test_unfinished_headers_lock_no_health_check_out(rig):
    address = rig.proxy.admin_address
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(
            socket.create_connection(split_address(address), 30, (BALANCER, 0))) for _ in range(40)]
        assert probe(address, BALANCER, V2) == 200
        assert len(select.select(stalled, [], [], 30)[0]) >= 1


def test_check_status_and_doctor_name_a_backend_that_is_our_listener(new_rig):
    port = free_port()
    rig = new_rig({"listen": f"127.0.0.1:{port}"}, backends=1)
    assert rig.proxy.reload({"listen": f"0.0.0.0:{port}", "backends": [f"127.0.0.1:{port}"]})
    cause = "is this proxy's own address"
    rig.wait(lambda: cause in rig.proxy.admin("/readyz")[1], "the cause")
    for command in (["check", "--config", rig.proxy.config_path],
                    ["doctor", "--config", rig.proxy.config_path],
                    ["status", "--admin", rig.proxy.admin_address]):
        done = run([binary(), *command], check=False)
        assert done.returncode == 1 and cause in done.stdout + done.stderr, command


def test_passthrough_keeps_the_proxy_header_from_the_backend(new_rig):
    rig = new_rig({**CONFIG, "mode": "passthrough"}, backends=1)
    for preamble in V1, V2:
        assert rig.connect(source=BALANCER, preamble=preamble).get(PODS).status == 200


def test_the_limit_per_address_counts_the_named_client(new_rig):
    rig = new_rig({**CONFIG, "limits": {"connections_per_address": 1}}, backends=1)
    for number in range(3):
        preamble = b"PROXY TCP4 192.0.2.%d 192.0.2.9 1 2\r\n" % number
        assert rig.connect(source=BALANCER, preamble=preamble).get(PODS).status == 200
    with pytest.raises(ConnectionError):
        rig.connect(source=BALANCER, preamble=preamble)


def test_plain_http_is_told_to_use_https(rig):
    with socket.create_connection(split_address(rig.proxy.address), 30) as plain:
        plain.sendall(b"GET /version HTTP/1.1\r\nHost: kubernetes\r\n\r\n")
        reply = plain.makefile("rb").read()
    assert reply.split(b" ")[1] == b"400" and b"https" in reply.lower()


def test_several_addresses_and_both_families(new_rig):
    addresses = [free_address(), f"[::1]:{free_port()}"]
    rig = new_rig({"listen": addresses}, backends=1)
    for address in addresses:
        rig.connect(address=address).get(PODS)
    assert [call.header("x-forwarded-for") for call in rig.calls] == ["127.0.0.1", "::1"]


def run_on(rig, address):
    return run([binary(), "run", "--backend", rig.backends[0].address, "--pki", rig.pki.folder,
                "--listen", address, "--admin", free_address()], check=False, timeout=30)


def test_a_clash_with_an_apiserver_names_the_cause_and_the_fix(rig):
    with socket.create_server(("127.0.64.43", 6443)):
        result = run_on(rig, "127.0.64.43:6443")
    assert result.returncode == 1
    assert all(word in result.stderr for word in ("127.0.64.43:6443", "apiserver", "listen"))


def test_a_second_kubefront_cannot_share_the_port_unnoticed(rig):
    result = run_on(rig, rig.proxy.address)
    assert result.returncode == 1 and rig.proxy.address in result.stderr


def test_sigterm_lets_requests_finish_and_ends_watches_cleanly(new_rig):
    rig = new_rig(backends=1)
    rig.hold()
    watch = rig.connect().start("GET", PODS + "?watch=1&resourceVersion=1")
    begin(rig.next_call())
    idle = [rig.connect(protocol) for protocol in ("h2", "http/1.1")]
    writes = [rig.connect(each).start("POST", PODS, body=b"{}") for each in ("h2", "http/1.1")]
    calls = [rig.next_call() for _ in writes]
    rig.proxy.signal(signal.SIGTERM)
    rig.wait(lambda: not accepts(rig.proxy.address), "the listener to close")
    for call in calls:
        call.respond(201)
    assert [write.wait_complete().status for write in writes] == [201, 201]
    assert watch.wait_complete().status == 200
    for client in idle:
        client.wait_ended()
    assert rig.proxy.daemon.wait() == 0


def test_sigterm_waits_for_a_stuck_request_only_so_long(new_rig):
    rig = new_rig({"timeouts": {"shutdown": "200ms"}}, backends=1)
    rig.hold()
    rig.connect().start("POST", PODS)
    rig.next_call()
    rig.proxy.signal(signal.SIGTERM)
    assert rig.proxy.daemon.wait(25) == 0


def test_a_client_that_has_just_connected_still_gets_its_request_through(new_rig):
    rig = new_rig()
    old = rig.connect("h2")
    assert old.get(PODS).status == 200
    new = rig.connect("h2")
    rig.proxy.signal(signal.SIGTERM)
    old.wait_ended()
    assert new.request("POST", PODS, body=b"late").status == 200
    new.wait_ended()
    assert rig.proxy.daemon.wait() == 0
