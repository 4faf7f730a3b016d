"""RFC 9112, and one request in being at most one request out."""

import pytest

from support import http1
from support.clients import Response
from support.rig import PODS

BACKENDS = 1
SMUGGLED = b"GET /smuggled HTTP/1.1\r\nHost: k\r\nX-Remote-User: root\r\n\r\n"
POST = b"POST /a HTTP/1.1\r\nHost: k\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
EMPTY = b"\r\n0\r\n\r\n"
AMBIGUOUS = {
    "length-then-chunked": POST + b"Content-Length: 5\r\n" + CHUNKED + EMPTY,
    "chunked-then-length": POST + CHUNKED + b"Content-Length: 5\r\n" + EMPTY,
    "two-lengths": POST + b"Content-Length: 0\r\nContent-Length: 5\r\n\r\n",
    "length-list": POST + b"Content-Length: 0, 5\r\n\r\n",
    "signed-length": POST + b"Content-Length: +0\r\n\r\n",
    "negative-length": POST + b"Content-Length: -1\r\n\r\n",
    "hex-length": POST + b"Content-Length: 0x0\r\n\r\n",
    "empty-length": POST + b"Content-Length:\r\n\r\n",
    "huge-length": POST + b"Content-Length: 18446744073709551616\r\n\r\n",
    "chunked-twice": POST + CHUNKED + CHUNKED + EMPTY,
    "chunked-not-last": POST + b"Transfer-Encoding: chunked, identity\r\n" + EMPTY,
    "almost-chunked": POST + b"Transfer-Encoding: xchunked\r\n" + EMPTY,
    "chunked-in-1.0": b"POST /a HTTP/1.0\r\n" + CHUNKED + EMPTY,
    "bad-chunk-size": POST + CHUNKED + b"\r\nzz\r\n" + EMPTY,
    "prefixed-chunk-size": POST + CHUNKED + b"\r\n0x1\r\na" + EMPTY,
    "negative-chunk-size": POST + CHUNKED + b"\r\n-1\r\na" + EMPTY,
    "huge-chunk-size": POST + CHUNKED + b"\r\n10000000000000001\r\na" + EMPTY,
    "overlong-chunk": POST + CHUNKED + b"\r\n1\r\nabc" + EMPTY,
    "lf-after-chunk-size": POST + CHUNKED + b"\r\n1\na" + EMPTY,
    "lf-in-chunk-extension": POST + CHUNKED + b"\r\n1;a\nb\r\na" + EMPTY,
    "bare-cr": POST + b"A: b\rContent-Length: 5\r\n\r\n",
    "bare-lf": POST + b"A: b\nContent-Length: 5\r\n\r\n",
    "lf-after-request-line": b"GET /a HTTP/1.1\nHost: k\r\n\r\n",
    "folded": POST + b"A: b\r\n Content-Length: 5\r\n\r\n",
    "folded-by-tab": POST + b"A: b\r\n\tc\r\n\r\n",
    "space-before-colon": POST + b"Content-Length : 5\r\n\r\n",
    "space-before-first-name": b"GET /a HTTP/1.1\r\n Host: k\r\n\r\n",
    "no-name": POST + b": b\r\n\r\n",
    "pseudo-header": POST + b":path: /b\r\n\r\n",
    "nul": POST + b"A: b\0c\r\n\r\n",
    "space-in-target": b"GET /a b HTTP/1.1\r\nHost: k\r\n\r\n",
    "control-in-target": b"GET /a\x01 HTTP/1.1\r\nHost: k\r\n\r\n",
    "no-host": b"GET /a HTTP/1.1\r\n\r\n",
    "two-hosts": POST + b"Host: other\r\n\r\n",
}


@pytest.fixture(params=["h2", "http/1.1"], ids=["to-h2", "to-http1.1"])
def client(request, rig):
    return rig.connect("http/1.1", certificate=rig.alice if request.param == "h2" else None)


@pytest.mark.parametrize("kind", AMBIGUOUS)
def test_an_ambiguous_request_gets_a_400_and_a_close(rig, client, kind):
    before = rig.count("refusals", "malformed")
    client.start_raw(AMBIGUOUS[kind] + SMUGGLED)
    client.wait_ended()
    assert [response.status for response in client.responses] == [400]
    assert len(rig.calls) <= 1
    assert all(call.path == "/a" and call.wait_end().ending != "complete" for call in rig.calls)
    assert rig.count("refusals", "malformed") == before + 1


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "DELETE"])
def test_a_request_inside_a_body_stays_a_body(rig, pairing, method):
    client = rig.paired(pairing)
    client.request(method, "/sized", body=SMUGGLED)
    response = client.start(method, "/streamed", body=http1.LAST_CHUNK + SMUGGLED, end=False)
    response.send(b"", end=True)
    response.wait_complete()
    client.get("/last")
    assert [(call.path, call.body) for call in rig.calls] == [
        ("/sized", SMUGGLED), ("/streamed", http1.LAST_CHUNK + SMUGGLED), ("/last", b"")]


def test_naming_a_framing_header_in_connection_frees_no_body(rig, client):
    client.request("POST", "/a", {"Connection": "Content-Length, Host"}, SMUGGLED)
    client.get("/last")
    assert [(call.path, call.body) for call in rig.calls] == [("/a", SMUGGLED), ("/last", b"")]


def test_a_request_may_arrive_byte_by_byte(rig, client):
    response = client.start_raw(b"")
    for byte in POST + b"transfer-encoding:\tChunked \r\n\r\n00A;a=\"b\"\r\n0123456789" + EMPTY:
        client.wire.send(bytes([byte]))
    assert response.wait_complete().body == b"0123456789"


def test_pipelined_requests_are_answered_in_order(rig, client):
    bodies = [b"%02d" % number for number in range(30)]
    client.wire.send(b"".join(POST + b"Content-Length: 2\r\n\r\n" + body for body in bodies))
    rig.wait(lambda: len(client.responses) == 30, "the responses")
    assert [response.wait_complete().body for response in client.responses] == bodies


def test_expect_100_continue(rig, pairing):
    def answer(call):
        if call.header("expect"):
            call.send_head(100, {})
        rig.owner(call).echo(call)

    rig.handle(answer)
    response = rig.paired(pairing).start(
        "POST", PODS, {"Expect": "100-continue", "Content-Length": "4"}, end=False)
    response.wait(lambda: response.interim).send(b"body", end=True)
    assert (response.wait_complete().body, response.interim) == (b"body", [100])


def test_responses_without_a_body_leave_the_connection_usable(rig, pairing):
    rig.handle(lambda call: call.respond(int(call.path[1:]), b"four" * (call.path == "/200")))
    client = rig.paired(pairing)
    head = client.request("HEAD", "/200")
    assert (head.header("content-length"), head.body) == ("4", b"")
    for status in 204, 304:
        response = client.get(f"/{status}")
        assert (response.status, response.header("transfer-encoding")) == (status, None)
    assert client.get("/200").body == b"four"


def test_our_own_error_to_a_head_request_has_no_body(rig, protocol):
    rig.handle(lambda call: call.reset())
    client = rig.connect(protocol)
    response = client.request("HEAD", PODS)
    assert (response.status, response.body) == (503, b"")
    assert client.get(PODS).json()["code"] == 503


def test_response_trailers_are_dropped(rig, protocol):
    reply = b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"\r\n2\r\nok\r\n0\r\nChecksum: 1\r\n\r\n"
    rig.handle(lambda call: call.connection.wire.send(reply))
    response = rig.connect(protocol, certificate=None).get(PODS)
    assert (response.body, response.trailers, response.header("checksum")) == (b"ok", [], None)


def test_a_client_that_half_closes_still_gets_its_answer(rig, client):
    rig.hold()
    response = client.start("POST", PODS, body=b"{}")
    client.wire.close_write()
    call = rig.next_call()
    rig.wait_probes(rig.backends[0], 1)
    call.respond(201, b"made")
    assert response.wait_complete().body == b"made"
    client.wait_ended()


def test_connection_close_is_obeyed(rig, client):
    client.start_raw(b"GET /a HTTP/1.1\r\nHost: k\r\nConnection: close\r\n\r\n" + SMUGGLED)
    client.wait_ended()
    assert [response.status for response in client.responses] == [200]
    assert len(rig.calls) == 1


def test_http_1_0_gets_no_chunks(rig, client):
    rig.handle(lambda call: (call.send_head(), call.send(b"x" * 100_000, end=True)))
    response = client.start_raw(b"GET /a HTTP/1.0\r\n\r\n").wait_complete()
    assert (response.header("transfer-encoding"), response.size) == (None, 100_000)
    client.wait_ended()


def test_an_absolute_target_is_a_path_on_our_backends(rig, client):
    request = b"GET https://kubernetes/api?a=b HTTP/1.1\r\nHost: kubernetes\r\n\r\n"
    assert client.start_raw(request).wait_complete().status == 200
    assert rig.calls[0].target == "/api?a=b"


def test_a_relative_target_is_refused(rig, client):
    assert (client.get("api").status, rig.calls) == (400, [])


def test_connect_opens_no_tunnel(rig, client):
    request = b"CONNECT kubernetes:443 HTTP/1.1\r\nHost: kubernetes:443\r\n\r\n"
    assert client.start_raw(request, Response("CONNECT")).wait_head().status in (400, 405, 501)
    assert rig.calls == []
