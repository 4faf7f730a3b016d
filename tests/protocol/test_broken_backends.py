"""Garbage and half responses never look whole, and never spoil a later request."""

import contextlib

import pytest

from support import http2
from support.checks import assert_our_error
from support.rig import PODS, Rig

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
    "data-first": lambda stream: http2.frame(http2.DATA, http2.END_STREAM, stream, b"x"),
}

# Faults of one stream, as heads (lists) and pieces of a body. The last part ends the stream.
STATUS = (":status", "200")
MALFORMED = {
    "no-status": [[("a", "b")]],
    "late-status": [[("a", "b"), STATUS]],
    "two-statuses": [[STATUS, STATUS]],
    "long-status": [[(":status", "0200")]],
    "switch": [[(":status", "101")], b""],
    "request-field": [[STATUS, (":path", "/")]],
    "upper-case": [[STATUS, ("A", "b")]],
    "line-break": [[STATUS, ("a", "b\r\nc: d")]],
    "leading-space": [[STATUS, ("a", " b")]],
    "chunked": [[STATUS, ("transfer-encoding", "chunked")]],
    "bad-length": [[STATUS, ("content-length", "-1")]],
    "two-lengths": [[STATUS, ("content-length", "1"), ("content-length", "2")], b"ab"],
    "no-body": [[STATUS, ("content-length", "1")]],
    "short-body": [[STATUS, ("content-length", "2")], b"a"],
    "short-body-and-trailers": [[STATUS, ("content-length", "2")], b"a", [("a", "b")]],
    "long-body": [[STATUS, ("content-length", "1")], b"ab"],
    "body-of-304": [[(":status", "304")], b"a"],
    "only-interim": [[(":status", "103")]],
    "body-of-interim": [[(":status", "103")], b"a"],
    "status-in-trailers": [[STATUS], b"a", [STATUS]],
    "body-after-trailers": [[STATUS], [("a", "b")], b"a"],
}


def frames(stream, parts):
    def encode(part, end):
        if isinstance(part, bytes):
            return http2.frame(http2.DATA, http2.END_STREAM * end, stream, part)
        return http2.header_frames(stream, part, end)

    return b"".join(encode(part, n == len(parts)) for n, part in enumerate(parts, 1))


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


@pytest.fixture(scope="module")
def one_backend(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig"), backends=1) as rig:
        rig.hold()
        yield rig


@contextlib.contextmanager
def beside_a_bystander(rig):
    """Gives the connection of another user's write, which must outlive the block."""
    write = rig.connect(certificate=rig.pki.ca.client("bob")).start("POST", PODS)
    call = rig.next_call()
    yield call.connection
    call.respond(201)
    assert write.wait_complete().status == 201


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_response_fails_only_its_own_request(one_backend, kind):
    with beside_a_bystander(one_backend) as shared:
        response = one_backend.connect().start("POST", PODS)
        call = one_backend.next_call()
        assert call.connection is shared
        shared.wire.send(frames(call.stream_id, MALFORMED[kind]))
        assert_cut_short(response)


@pytest.mark.parametrize("method, parts, body", [
    ("POST", [[(":status", "103"), ("content-length", "9")], [STATUS], b"a", [("b", "c")]], b"a"),
    ("HEAD", [[STATUS, ("content-length", "9")]], b""),
], ids=["interim-and-trailers", "head"])
def test_an_unusual_response_is_whole(one_backend, method, parts, body):
    response = one_backend.connect().start(method, PODS)
    call = one_backend.next_call()
    call.connection.wire.send(frames(call.stream_id, parts))
    assert (response.wait_complete().status, response.body) == (200, body)


def test_frames_that_follow_a_cancelled_request_do_not_end_the_connection(one_backend):
    with beside_a_bystander(one_backend) as shared:
        client = one_backend.connect()
        client.start("POST", PODS)
        call = one_backend.next_call()
        client.close()
        call.wait_end()
        late = http2.header_frames(call.stream_id, [STATUS], end=False)
        shared.wire.send((late + http2.frame(http2.DATA, 0, call.stream_id, b"a")) * 12_000)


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
