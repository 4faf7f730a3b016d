"""Upgrades become tunnels after a 101, and at no other time."""

import random
import threading

import pytest

from support import http1, http2
from support.checks import assert_our_error, identity
from support.rig import PODS

EXEC = PODS + "/a/exec?command=sh"
UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "SPDY/3.1")]
SWITCH = http1.head("HTTP/1.1 101 Switching Protocols", UPGRADE)
REQUEST = http1.head(f"POST {EXEC} HTTP/1.1", [("Host", "kubernetes"), *UPGRADE])
SMUGGLED = http1.head("GET /smuggled HTTP/1.1", [("Host", "k"), ("X-Remote-User", "root")])


def tunnel(rig):
    rig.hold()
    client = rig.connect("http/1.1")
    response = client.start("POST", EXEC, UPGRADE)
    call = rig.next_call()
    call.connection.wire.send(SWITCH)
    assert response.wait_head().status == 101
    return client, response, call


def test_the_handshake_passes_unchanged_on_a_connection_of_its_own(rig):
    offers = [("sec-websocket-key", "a2V5"), ("sec-websocket-version", "13"),
              ("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.c2VjcmV0, v5"),
              ("x-stream-protocol-version", "v5"), ("x-stream-protocol-version", "v4")]
    anonymous_lane = rig.connect(certificate=rig.pki.ca.client("system:anonymous"))
    for _ in range(4):
        anonymous_lane.get(PODS)
    pooled = {call.connection for call in rig.calls}
    rig.hold()
    response = rig.connect("").start(
        "GET", EXEC, [("Connection", "keep-alive, UPGRADE"), ("Upgrade", "websocket"), *offers])
    call = rig.next_call()
    assert call.connection not in pooled
    assert (call.connection.protocol, call.connection.client) == ("http/1.1", "front-proxy-client")
    assert [header for header in call.headers if header[0] in dict(offers)] == offers
    assert (call.header("connection").lower(), call.header("upgrade")) == ("upgrade", "websocket")
    assert call.values("x-remote-user") == ["alice"]

    call.send_head(101, {"connection": "Upgrade", "upgrade": "websocket",
                         "sec-websocket-accept": "yes"})
    assert response.wait_head().status == 101
    assert response.header("connection").lower() == "upgrade"
    assert response.values("upgrade") + response.values("sec-websocket-accept") == [
        "websocket", "yes"]
    assert "c2VjcmV0" not in rig.proxy.log()


def test_a_token_upgrades_without_our_certificate(rig):
    rig.hold()
    rig.connect("http/1.1", certificate=None, token="secret").start("POST", EXEC, UPGRADE)
    call = rig.next_call()
    assert (call.connection.client, identity(call)) == (None, [])
    assert call.header("authorization") == "Bearer secret"


def test_bytes_behind_either_head_are_kept(rig):
    rig.hold()
    response = rig.connect("http/1.1").start_raw(REQUEST + b"early from the client")
    call = rig.next_call()
    rig.wait_probes(rig.owner(call), 2)
    assert call.body == b""
    call.connection.wire.send(SWITCH + b"early from the backend")
    assert response.wait_size(22).body == b"early from the backend"
    assert call.wait_size(21).body == b"early from the client"


def test_a_tunnel_carries_much_in_both_directions_at_once(rig):
    client, response, call = tunnel(rig)
    up, down = (random.Random(seed).randbytes(8 << 20) for seed in (1, 2))
    threading.Thread(target=client.wire.send, args=[up], daemon=True).start()
    call.connection.wire.send(down)
    assert (call.wait_size(len(up)).body == up) is True
    assert (response.wait_size(len(down)).body == down) is True
    assert sum(rig.proxy.each_backend("open_tunnels")) == 1


def test_the_backends_last_bytes_arrive_before_the_close(rig):
    client, response, call = tunnel(rig)
    call.connection.wire.send(b"x" * 500_000)
    call.connection.close()
    client.wait_ended()
    assert response.size == 500_000
    assert len(rig.calls) == 1


def test_the_clients_last_bytes_arrive_before_the_close(rig):
    client, _, call = tunnel(rig)
    client.wire.send(b"x" * 500_000)
    client.close()
    assert call.connection.ended.wait(30)
    assert call.size == 500_000


@pytest.mark.parametrize("status", [200, 400, 403, 500])
@pytest.mark.parametrize("early", [True, False], ids=["pipelined", "afterwards"])
def test_a_refused_upgrade_leaves_no_raw_connection(rig, status, early):
    rig.fail_once(lambda call: call.respond(status, b"refused"))
    client = rig.connect("http/1.1")
    response = client.start_raw(REQUEST + (SMUGGLED if early else b"")).wait_complete()
    assert (response.status, response.body) == (status, b"refused")
    client.start_raw(b"" if early else SMUGGLED)
    rig.wait(lambda: client.ended or len(client.responses) == 2, "an answer or a close")
    refused = next(call for call in rig.calls if call.target == EXEC)
    assert refused.connection.ended.wait(30)
    assert refused.body == b""
    assert all(call.values("x-remote-user") == ["alice"] for call in rig.calls)


def test_a_101_that_nobody_asked_for_is_a_502(rig, protocol):
    rig.handle(lambda call: call.connection.wire.send(SWITCH + b"raw"))
    assert_our_error(rig.connect(protocol, certificate=None).request("POST", PODS), 502)
    assert rig.calls[0].connection.ended.wait(30)


@pytest.mark.parametrize("target", [EXEC, PODS], ids=["exec", "a-path-that-only-reads"])
def test_an_upgrade_that_may_have_run_is_not_repeated(rig, target):
    rig.fail_once(lambda call: call.connection.close())
    assert_our_error(rig.connect("http/1.1").request("GET", target, UPGRADE), 502)
    assert len(rig.calls) == 1


@pytest.mark.parametrize("end", [True, False], ids=["sized", "chunked"])
def test_an_upgrade_with_a_body_is_refused(rig, end):
    rig.handle(lambda call: call.connection.wire.send(SWITCH))
    response = rig.connect("http/1.1").start("POST", EXEC, UPGRADE, SMUGGLED, end=end)
    assert (response.wait_head().status, rig.calls) == (400, [])


def test_extended_connect_is_not_offered(rig):
    client = rig.connect()
    client.session.ping()
    assert not client.session.peer_settings.get(http2.ENABLE_CONNECT_PROTOCOL)
