"""Garbage and half responses never look whole, and never spoil a later request."""

import pytest

from support import http2
from support.checks import assert_our_error
from support.rig import PODS

OK = b"HTTP/1.1 200 OK\r\n"
GARBAGE = {
    "not-http": b"\x00\xff SSH-2.0\r\n\r\n",
    "bad-status": b"HTTP/1.1 2x0 OK\r\n\r\n",
    "both-lengths": OK + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "two-lengths": OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "folded": OK + b"A: b\r\n c\r\nContent-Length: 0\r\n\r\n",
    "endless-head": OK + b"A: b\r\n" * 400_000,
}
BAD_FRAMES = {
    "not-frames": lambda stream: b"\xff" * 100,
    "bad-hpack": lambda stream: http2.frame(http2.HEADERS, http2.END_HEADERS, stream, b"\xff" * 9),
    "no-status": lambda stream: http2.header_frames(stream, [("a", "b")], end=True),
    "data-first": lambda stream: http2.frame(http2.DATA, http2.END_STREAM, stream, b"x"),
    "line-break": lambda stream: http2.header_frames(
        stream, [(":status", "200"), ("a", "b\r\nc: d")], end=True),
    "switch": lambda stream: http2.header_frames(stream, [(":status", "101")], end=False),
}


def assert_cut_short(response):
    response.wait_end()
    if response.status == 502:
        assert_our_error(response, 502)
    elif response.stream_id:
        assert (response.ending, response.reset_code) == ("reset", http2.INTERNAL_ERROR)
    else:
        assert response.ending == "closed"


@pytest.mark.parametrize("kind", GARBAGE)
def test_http1_garbage_is_a_502(rig, kind):
    rig.fail_once(lambda call: call.connection.wire.send(GARBAGE[kind]))
    client = rig.connect(certificate=None)
    assert_our_error(client.request("POST", PODS), 502)
    assert rig.calls[0].connection.ended.wait(30)
    assert client.get(PODS).status == 200


@pytest.mark.parametrize("kind", BAD_FRAMES)
def test_http2_garbage_is_a_502(rig, kind):
    rig.fail_once(lambda call: call.connection.wire.send(BAD_FRAMES[kind](call.stream_id)))
    client = rig.connect("http/1.1")
    assert_our_error(client.request("POST", PODS), 502)
    assert client.get(PODS).status == 200


@pytest.mark.parametrize("sized", [True, False], ids=["sized", "streamed"])
@pytest.mark.parametrize("sent", [0, 60_000])
def test_a_small_read_is_held_so_that_a_death_costs_nothing(rig, pairing, sized, sent):
    def die(call):
        call.send_head(200, {"x-dead": "1", **({"content-length": "61000"} if sized else {})})
        call.send(b"x" * sent)
        call.connection.close()

    rig.fail_once(die)
    response = rig.paired(pairing).get(PODS)
    assert response.json() == {"backend": response.header("x-backend")}
    assert response.header("x-dead") is None


@pytest.mark.parametrize("sized", [True, False], ids=["sized", "streamed"])
@pytest.mark.parametrize("method, sent", [("GET", 200_000), ("POST", 10)])
def test_a_body_cut_short_never_looks_whole(rig, pairing, sized, method, sent):
    rig.hold()
    response = rig.paired(pairing).start(method, PODS)
    call = rig.next_call()
    call.send_head(200, {"content-length": "300000"} if sized else {})
    call.send(b"x" * sent)
    if method == "GET":
        response.wait_size(sent)
    call.reset(http2.REFUSED_STREAM)
    assert_cut_short(response)
    assert len(rig.calls) == 1


def test_a_body_shorter_than_its_length_never_looks_whole(rig, protocol):
    rig.handle(lambda call: (call.send_head(200, {"content-length": "9"}), call.send(b"x", True)))
    assert_cut_short(rig.connect(protocol).start("POST", PODS))


def test_a_bad_chunk_never_looks_whole(rig, protocol):
    reply = OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\nzz\r\n0\r\n\r\n"
    rig.handle(lambda call: call.connection.wire.send(reply))
    assert_cut_short(rig.connect(protocol, certificate=None).start("POST", PODS))


def test_a_response_that_ends_with_its_connection_is_whole(rig, protocol):
    def answer(call):
        call.connection.wire.send(b"HTTP/1.0 200 OK\r\n\r\nall of it")
        call.connection.wire.close_write()

    rig.handle(answer)
    assert rig.connect(protocol, certificate=None).get(PODS).body == b"all of it"


EMPTY = OK + b"Content-Length: 0\r\n\r\n"


@pytest.mark.parametrize("reply, upload_ends", [
    (EMPTY + OK + b"Content-Length: 6\r\n\r\nstolen", True),
    (OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n", True),
    (EMPTY, False)], ids=["a-second-response", "connection-close", "request-unfinished"])
def test_a_connection_left_in_doubt_is_never_reused(rig, reply, upload_ends):
    rig.fail_once(lambda call: call.wait_size(1).connection.wire.send(reply))
    client = rig.connect(certificate=None)
    assert client.start("POST", PODS, body=b"x", end=upload_ends).wait_complete().status == 200
    doubtful = rig.calls[0].connection
    assert all(client.get(PODS).header("x-backend") for _ in range(6))
    assert [call.connection for call in rig.calls].count(doubtful) == 1
    assert doubtful.ended.wait(30)
