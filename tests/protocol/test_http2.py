"""RFC 9113, above all requests that would mean something else in HTTP/1.1."""

import struct

import pytest

from support import http2
from support.clients import Http2Client, dial
from support.http2 import frame
from support.rig import PODS

BACKENDS = 1
GET = Http2Client.pseudo_headers("GET", "/a")
POST = Http2Client.pseudo_headers("POST", "/a")
SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: k\r\nX-Remote-User: root\r\n\r\n"


def replaced(name, value):
    return [(key, value if key == name else old) for key, old in GET]


MALFORMED = {
    "crlf-in-value": GET + [("a", "b\r\nx-remote-user: root")],
    "lf-in-value": GET + [("a", "b\nx-remote-user: root")],
    "nul-in-value": GET + [("a", "b\0c")],
    "crlf-in-name": GET + [("a: b\r\nx-remote-user", "root")],
    "space-in-name": GET + [("x-remote-user ", "root")],
    "colon-in-name": GET + [("x-remote-user:a", "root")],
    "upper-case-name": GET + [("X-Remote-User", "root")],
    "empty-name": GET + [("", "a")],
    "crlf-in-path": replaced(":path", "/a HTTP/1.1\r\nHost: k\r\n\r\nGET /smuggled"),
    "space-in-path": replaced(":path", "/a b"),
    "tab-in-path": replaced(":path", "/a\tb"),
    "relative-path": replaced(":path", "a"),
    "empty-path": replaced(":path", ""),
    "space-in-method": replaced(":method", "GET /smuggled"),
    "crlf-in-authority": replaced(":authority", "k\r\nx-remote-user: root"),
    "two-paths": GET + [(":path", "/b")],
    "no-method": GET[1:],
    "late-pseudo-header": GET[:3] + [("a", "b")] + GET[3:],
    "unknown-pseudo-header": GET + [(":protocol", "websocket")],
    "connection": GET + [("connection", "upgrade")],
    "upgrade": GET + [("upgrade", "websocket")],
    "keep-alive": GET + [("keep-alive", "1")],
    "transfer-encoding": POST + [("transfer-encoding", "chunked")],
    "te": GET + [("te", "gzip")],
    "length-without-body": POST + [("content-length", "5")],
    "two-lengths": POST + [("content-length", "0"), ("content-length", "5")],
    "signed-length": POST + [("content-length", "+0")],
    "connect": [(":method", "CONNECT"), (":authority", "kubernetes:443")],
}


@pytest.fixture(params=["h2", "http/1.1"], ids=["to-h2", "to-http1.1"])
def client(request, rig):
    return rig.connect("h2", certificate=rig.alice if request.param == "h2" else None)


def assert_refused(response):
    """With an error of ours, or with a reset and so no status."""
    assert response.wait_end().status in (0, 400, 405, 501), response


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_request_reaches_no_backend(rig, client, kind):
    assert_refused(client.start_raw(MALFORMED[kind]))
    assert rig.connect().get("/last").status == 200
    assert [call.path for call in rig.calls] == ["/last"]


@pytest.mark.parametrize("length", ["0", "3", "500"])
def test_a_body_must_be_as_long_as_it_says(rig, client, length):
    response = client.reserve_stream()
    client.wire.send(http2.header_frames(1, POST + [("content-length", length)], end=False) +
                     frame(http2.DATA, http2.END_STREAM, 1, b"abc" + SMUGGLED.encode()))
    assert_refused(response)
    assert rig.connect(certificate=None).get("/last").status == 200
    assert sorted(call.path for call in rig.calls) in (["/last"], ["/a", "/last"])
    assert not [call for call in rig.calls if call.wait_end().ending == "complete" and call.body]


def test_a_host_header_never_doubles_the_authority(rig):
    rig.connect(certificate=None).start_raw(GET + [("host", "other")]).wait_end()
    assert [call.values("host") for call in rig.calls] == [["kubernetes"]]


@pytest.mark.parametrize("frames, code", [
    (frame(http2.DATA, 0, 0, b"x"), http2.PROTOCOL_ERROR),
    (http2.header_frames(2, GET, end=True), http2.PROTOCOL_ERROR),
    (frame(http2.CONTINUATION, http2.END_HEADERS, 1), http2.PROTOCOL_ERROR),
    (frame(http2.HEADERS, 0, 1, http2.header_block(GET)) + frame(http2.PING, 0, 0, bytes(8)),
     http2.PROTOCOL_ERROR),
    (frame(http2.PUSH_PROMISE, http2.END_HEADERS, 1, bytes(4)), http2.PROTOCOL_ERROR),
    (frame(http2.HEADERS, http2.END_HEADERS, 1, b"\xff" * 9), http2.COMPRESSION_ERROR),
    (frame(http2.PING, 0, 0, b"short"), http2.FRAME_SIZE_ERROR),
    (frame(http2.SETTINGS, 0, 0, b"odd"), http2.FRAME_SIZE_ERROR),
    (frame(http2.WINDOW_UPDATE, 0, 0, struct.pack("!I", 2**31 - 1)), http2.FLOW_CONTROL_ERROR)],
    ids=["data-on-stream-0", "even-stream", "stray-continuation", "interrupted-headers", "push",
         "bad-hpack", "short-ping", "short-settings", "window-overflow"])
def test_a_broken_connection_gets_goaway_with_the_cause(rig, frames, code):
    client = rig.connect()
    client.wire.send(frames)
    client.wait_ended()
    assert client.session.goaway[1] == code
    assert rig.calls == []


def test_a_wrong_preface_ends_the_connection(rig):
    wire = dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice)
    wire.send(SMUGGLED.encode())
    with pytest.raises(ConnectionError):
        wire.read_exactly(1000)
    wire.close()
    assert rig.calls == []


def test_padding_priorities_continuations_and_unknown_frames_are_taken_in_stride(rig, client):
    padded = 8
    response = client.reserve_stream()
    client.wire.send(frame(0x42, 0, 0, b"unknown") + frame(http2.PRIORITY, 0, 1, bytes(5)) +
                     http2.header_frames(1, POST + [("te", "trailers")], end=False, piece=7) +
                     frame(http2.DATA, padded, 1, b"\3ab\0\0\0") + frame(http2.DATA, 0, 1) +
                     frame(http2.DATA, http2.END_STREAM, 1, b"c"))
    assert response.wait_complete().body == b"abc"


def test_a_tiny_window_is_respected(rig):
    wire = dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice)
    with Http2Client(wire, [], window=7) as client:
        response = client.start("POST", PODS, body=b"x" * 100, stalled=True).wait_size(7)
        client.session.ping()
        assert response.size == 7
        response.resume()
        assert response.wait_complete().body == b"x" * 100


def test_requests_finish_after_the_clients_goaway(rig):
    rig.hold()
    client = rig.connect()
    response = client.start("GET", PODS)
    client.session.send_goaway(0)
    client.session.ping()
    rig.next_call().respond(200, b"late")
    assert response.wait_complete().body == b"late"
