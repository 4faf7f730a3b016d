"""Silence cuts no stream, but a client that is gone is freed."""

import time

from support import netns
from support.ports import free_port
from support.rig import PAIRINGS, PODS
from support.watches import begin, event

WATCH = PODS + "?watch=1&resourceVersion=1"
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
TIMEOUTS = {"keepalive": "1s", **dict.fromkeys([
    "connect", "handshake", "request_head", "request_body", "response", "client_idle",
    "watch_resume"], "2s")}


def answer(call):
    if call.header("upgrade"):
        call.send_head(101, UPGRADE)
    elif "late" not in call.query:
        begin(call)


def test_streams_outlast_every_timeout(new_rig):
    rig = new_rig({"timeouts": TIMEOUTS})
    rig.handle(answer)
    streams = [rig.paired(pairing).open("GET", target) for pairing in PAIRINGS
               for target in (WATCH, PODS + "/a/log?follow=true")]
    streams.append(rig.connect("http/1.1").open("GET", PODS + "/a/exec", UPGRADE))
    streams.append(rig.connect().start("GET", PODS + "/a/log?follow=true&late=1"))
    streams.append(rig.connect().start("POST", PODS + "/a/proxy/upload", end=False))
    rig.wait(lambda: len(rig.calls) == len(streams), "every stream")
    time.sleep(3.5)  # the silence itself
    assert len(rig.calls) == len(streams) and all(call.open for call in rig.calls)
    for call in rig.calls:
        if "late" in call.query:
            begin(call)
        call.send(event("ADDED", 2))
    assert all(stream.wait_events(1) for stream in streams)


def test_a_client_that_vanishes_without_a_fin_is_freed(new_rig):
    with netns.isolated() as here, netns.Namespace() as there:
        here.connect("10.0.1.1/24", there, "10.0.1.2/24")
        rigs = [new_rig({"listen": f"10.0.1.1:{free_port()}", "mode": mode,
                         "timeouts": {"keepalive": "1s"}}, backends=1)
                for mode in ("terminate", "passthrough")]
        for rig in rigs:
            rig.handle(answer)
            with there.entered():
                rig.connect("h2").open("GET", WATCH)
                rig.connect("http/1.1").open("GET", WATCH)
                rig.connect("http/1.1").open("GET", PODS + "/a/exec", UPGRADE)
                rig.connect("http/1.1").open("GET", PODS + "/a/log?follow=true")
            assert rig.proxy.status()["connections"] == 4
        with there.dropping("10.0.1.1"):
            for rig in rigs:
                # Unacknowledged data keeps TCP from sending keepalives.
                rig.calls[-1].send(b"a line that never arrives\n")
            for rig in rigs:
                rig.wait(lambda: not any(call.open for call in rig.calls), "the streams to end")
                rig.wait(lambda: rig.proxy.status()["connections"] == 0, "the clients to go")
        for rig in rigs:
            rig.proxy.stop()
