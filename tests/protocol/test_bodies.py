"""Requests and responses cross unchanged, in all four protocol pairings."""

import random
import threading

import pytest

from support.rig import PODS, plateau

BACKENDS = 1
MIB = 1 << 20
BLOCK = random.Random(1).randbytes(MIB // 4)
# Four socket buffers lie between sender and reader, and Linux lets each grow to several MiB.
IN_FLIGHT = 32 * MIB


def test_every_method_arrives_over_the_expected_protocol(rig, pairing):
    client = rig.paired(pairing)
    methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"]
    assert [client.request(method, PODS).status for method in methods] == [200] * len(methods)
    assert [call.method for call in rig.calls] == methods
    assert {call.connection.protocol for call in rig.calls} == {pairing.upstream}
    assert len({call.connection for call in rig.calls}) == 1


def test_bodies_of_any_size_come_back_whole(rig, pairing):
    client = rig.paired(pairing)
    for size in 1, 16383, 16384, 16385, 65535, 65536, 65537, 5 * MIB + 1:
        body = random.Random(size).randbytes(size)
        response = client.request("PUT", PODS + "/a", body=body)
        assert response.header("content-length") == str(size)
        assert (response.body == body) is True


def test_each_piece_is_forwarded_at_once_in_both_directions(rig, pairing):
    rig.hold()
    response = rig.paired(pairing).start("POST", PODS + "/a/proxy/chat", end=False)
    call = rig.next_call()
    call.send_head()
    response.wait_head()
    for turn in range(1, 4):
        response.send(b"ping")
        call.wait_size(4 * turn).send(b"pong")
        response.wait_size(4 * turn)
    response.send(b"", end=True)
    call.wait_complete().send(b"", end=True)
    assert (call.body, response.wait_complete().body) == (b"ping" * 3, b"pong" * 3)


def test_a_read_that_streams_unannounced_is_not_held_for_good(rig):
    rig.handle(lambda call: (call.send_head(), call.send(b"a start")))
    assert rig.connect().open("GET", PODS).wait_size(7).body == b"a start"


def check_back_pressure(send, reader):
    sent, enough = [], threading.Event()

    def pump():
        while not enough.is_set():
            send(BLOCK)
            sent.append(len(BLOCK))
        send(BLOCK, end=True)

    sender = threading.Thread(target=pump, daemon=True)
    sender.start()
    accepted = plateau(lambda: sum(sent), IN_FLIGHT)
    enough.set()
    reader.resume()
    reader.wait_complete()
    sender.join()
    assert accepted <= IN_FLIGHT
    assert (reader.body == BLOCK * (len(sent) + 1)) is True


def test_a_stalled_client_slows_the_backend(rig, pairing):
    rig.hold()
    response = rig.paired(pairing).start("GET", PODS, stalled=True)
    call = rig.next_call()
    call.send_head()
    check_back_pressure(call.send, response)


def test_a_stalled_backend_slows_the_client(rig, pairing):
    rig.hold()
    rig.backends[0].stall_bodies = True
    response = rig.paired(pairing).start("POST", PODS + "/a/proxy/upload", end=False)
    call = rig.next_call()
    check_back_pressure(response.send, call)
    call.respond(201)
    assert response.wait_complete().status == 201


def test_an_answer_may_come_before_the_upload_ends(rig, pairing):
    rig.hold()
    response = rig.paired(pairing).start("POST", PODS, body=b"the start", end=False)
    rig.next_call().respond(413, b"too large")
    assert (response.wait_complete().status, response.body) == (413, b"too large")


@pytest.mark.parametrize("started", [False, True], ids=["before-head", "mid-body"])
def test_a_cancelled_request_is_cancelled_upstream(rig, pairing, started):
    rig.hold()
    response = rig.paired(pairing).start("GET", PODS + "/a/log?follow=true")
    call = rig.next_call()
    if started:
        call.send_head()
        call.send(b"line\n")
        response.wait_size(5)
    response.cancel()
    assert call.abandoned.wait(30)
    assert len(rig.calls) == 1


def test_an_abandoned_upload_never_looks_whole(rig, pairing):
    rig.hold()
    client = rig.paired(pairing)
    client.start("POST", PODS, body=b"half", end=False)
    call = rig.next_call().wait_size(4)
    client.close()
    assert call.wait_end().ending != "complete"


def test_tls_1_2_and_clients_without_alpn_are_served(rig):
    for protocol in "h2", "http/1.1", "":
        client = rig.connect(protocol, tls12=True)
        assert (client.wire.tls_version, client.get(PODS).status) == ("TLSv1.2", 200)
    assert rig.connect().wire.tls_version == "TLSv1.3"
    assert {call.header("x-remote-user") for call in rig.calls} == {"alice"}
