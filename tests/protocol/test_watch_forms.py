"""Watches over WebSocket, compressed ones, and what is no watch."""

import gzip
import zlib

import pytest

from support.control import command
from support.rig import PODS
from support.watches import JSON, WEBSOCKET, WEBSOCKET_CLOSE, event

WATCH_LIST = (PODS + "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
              "&allowWatchBookmarks=true&timeoutSeconds=600")
GZIP = {"content-type": JSON, "content-encoding": "gzip"}
INITIAL = b"".join(event("ADDED", n, note="the same in every pod " * 50) for n in range(2, 302))
INITIAL += event("BOOKMARK", 302, ends_initial_events=True)


def unpacked(response):
    plain, rest = b"", response.body
    while rest:
        plain += (member := zlib.decompressobj(31)).decompress(rest)
        rest = member.unused_data
    return plain


def open_compressed(rig, protocol="h2"):
    response = rig.connect(protocol).start("GET", WATCH_LIST, {"accept-encoding": "gzip"})
    call = rig.next_call()
    assert call.header("accept-encoding") == "gzip"
    call.send_head(200, GZIP)
    call.send(gzip.compress(INITIAL))
    response.wait(lambda: unpacked(response) == INITIAL)
    return response, call


@pytest.mark.parametrize("fault", ["reset", "damage"])
def test_a_compressed_watch_list_stays_compressed_and_is_resumed(rig, protocol, fault):
    rig.hold()
    response, call = open_compressed(rig, protocol)
    assert response.header("content-encoding") == "gzip" and response.size < len(INITIAL) / 20
    call.send(gzip.compress(event("MODIFIED", 303)))
    response.wait(lambda: unpacked(response).endswith(event("MODIFIED", 303)))
    if fault == "reset":
        call.send(gzip.compress(event("MODIFIED", 304))[:30])
        call.reset()
    else:
        call.send(b"no gzip")
    rest = rig.next_call()
    assert rest.query["resourceVersion"] == "303"
    rest.send_head(200)
    rest.send(event("MODIFIED", 304), end=True)
    assert gzip.decompress(response.wait_complete().body) == (
        INITIAL + event("MODIFIED", 303) + event("MODIFIED", 304))


def test_compressed_watches_share_one_stream(rig):
    rig.hold()
    (first, leader), (second, _) = open_compressed(rig), open_compressed(rig)
    rig.wait(lambda: rig.proxy.status()["shared_watches"]["followers"], "one to follow")
    leader.send(gzip.compress(event("MODIFIED", 303)))
    for response in first, second:
        response.wait(lambda: unpacked(response) == INITIAL + event("MODIFIED", 303))


def frame(payload):
    return b"\x81\x7e" + len(payload).to_bytes(2, "big") + payload


def open_websocket(rig):
    rig.hold()
    response = rig.connect("http/1.1").start("GET", PODS + "?watch=1", WEBSOCKET)
    call = rig.next_call()
    call.send_head(101, {"connection": "Upgrade", "upgrade": "websocket"})
    return response.wait_head(), call


def test_a_drain_ends_a_websocket_watch_between_two_events(new_rig):
    rig = new_rig()
    response, call = open_websocket(rig)
    assert sum(rig.proxy.each_backend("open_watches")) == 1
    sent = frame(event("ADDED", 2, note="x" * 200))
    call.connection.wire.send(sent + sent[:50])
    response.wait_size(len(sent) + 50)
    address = rig.owner(call).address
    command(rig.proxy, "drain", address, "--timeout", "1ms", check=False)
    rig.wait(lambda: rig.proxy.status()["watches_ended"], "its turn")
    call.connection.wire.send(sent[50:])
    assert response.wait_end().body == sent * 2 + WEBSOCKET_CLOSE
    command(rig.proxy, "drain", address, "--timeout", "30s")


@pytest.mark.parametrize("last", [b"", WEBSOCKET_CLOSE])
def test_a_websocket_watch_gets_one_close_frame_when_its_backend_goes(rig, last):
    response, call = open_websocket(rig)
    call.connection.wire.send(last)
    call.connection.close()
    assert response.wait_end().body == WEBSOCKET_CLOSE


@pytest.mark.parametrize("target", [PODS + "?watch=1", PODS + "/a/log?follow=true"])
def test_a_read_over_websocket_is_retried_until_it_has_an_answer(new_rig, target):
    rig = new_rig()
    rig.hold()
    response = rig.connect("http/1.1").start("GET", target, WEBSOCKET)
    rig.next_call().connection.close()
    rig.next_call().send_head(101, {"connection": "Upgrade", "upgrade": "websocket"})
    assert response.wait_head().status == 101


def test_a_log_stream_is_not_counted_as_a_watch(rig):
    rig.hold()
    rig.connect().start("GET", PODS + "/a/log?follow=true")
    rig.next_call()
    assert sum(rig.proxy.each_backend("open_watches")) == 0
    assert sum(rig.proxy.each_backend("open_requests")) == 1
