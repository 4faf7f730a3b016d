"""Each limit refuses, is counted, and leaves other clients served."""

import contextlib
import socket

import pytest

from support import http2
from support.bad_clients import LargeChain
from support.bad_load import BadLoad
from support.checks import assert_our_error
from support.clients import Http2Client, dial
from support.pki import KeyPair, large_chain
from support.ports import split_address
from support.rig import PODS
from support.watches import begin, event

BACKENDS = 1
WATCH = PODS + "?watch=1&resourceVersion=1"
CONFIG = {"limits": {"header_bytes": 16384, "url_bytes": 2048, "certificate_chain_bytes": 8192,
                     "streams_per_connection": 10, "resets_per_second": 5,
                     "control_frames_per_second": 100, "continuation_frames": 8}}


@contextlib.contextmanager
def counted(rig, limit):
    before = rig.count("refusals", limit)
    yield
    rig.wait_count("refusals", limit, before + 1)
    rig.handle(rig.backends[0].echo)
    rig.close_clients()
    rig.wait(lambda: rig.connect().get(PODS).status == 200, "another client to be served")


def plain_connection(rig):
    return socket.create_connection(split_address(rig.proxy.address), 30)


def is_closed(connection):
    """Waits for the close as long as the socket's timeout allows."""
    try:
        while connection.recv(4096):
            pass
    except ConnectionResetError:
        pass
    except TimeoutError:
        return False
    return True


@pytest.mark.parametrize("headers", [[("a", "x" * 20_000)], [("a", "x" * 20)] * 1000],
                         ids=["one-large", "many-small"])
def test_header_bytes(rig, protocol, headers):
    client = rig.connect(protocol)
    assert client.get(PODS, {"a": "x" * 15_000}).status == 200
    with counted(rig, "header_bytes"):
        assert_our_error(client.get(PODS, headers), 431)
        assert len(rig.calls) == 1


@pytest.mark.parametrize("repeats, status", [(100, 431), (10_000, 0)], ids=["some", "absurd"])
def test_header_bytes_count_after_decompression(rig, repeats, status):
    client = rig.connect()
    remember = b"\x40" + http2.header_block([("a", "x" * 3000)])[1:]
    block = http2.header_block(client.pseudo_headers("GET", PODS)) + remember + b"\xbe" * repeats
    response = client.reserve_stream()
    with counted(rig, "header_bytes"):
        client.wire.send(http2.frame(http2.HEADERS, http2.END_HEADERS | http2.END_STREAM, 1, block))
        assert (response.wait_end().status, rig.calls) == (status, [])


def test_a_field_that_is_too_large_to_decode_still_gets_its_431(rig):
    client = rig.connect()
    with counted(rig, "header_bytes"):
        assert_our_error(client.get(PODS, {"a": "x" * 70_000}), 431)
        client.wait_ended()


def test_url_bytes(rig, protocol):
    client = rig.connect(protocol)
    assert client.get("/" + "x" * 2047).status == 200
    with counted(rig, "url_bytes"):
        assert_our_error(client.get("/" + "x" * 2048), 414)


def test_certificate_chain_bytes(rig):
    padded = KeyPair(rig.alice.chain + (rig.pki.ca.certificate,) * 40, rig.alice.key)
    with counted(rig, "certificate_chain_bytes"):
        with pytest.raises(ConnectionError):
            rig.connect(certificate=padded).get(PODS)


def test_streams_per_connection(rig):
    rig.handle(begin)
    client = rig.connect()
    streams = [client.open("GET", WATCH) for _ in range(10)]
    assert client.session.peer_settings[http2.MAX_CONCURRENT_STREAMS] == 10
    with counted(rig, "streams_per_connection"):
        assert client.start("GET", PODS).wait_end().status == 0
        assert len(rig.calls) == len(streams)


def test_resets_per_second_cut_off_the_client_and_spare_the_shared_connection(rig):
    rig.hold()
    neighbour = rig.connect().start("GET", PODS)
    shared = rig.next_call()
    client = rig.connect()
    request = client.pseudo_headers("GET", PODS)
    with counted(rig, "resets_per_second"):
        with contextlib.suppress(ConnectionError):
            for stream in range(1, 4000, 2):
                client.wire.send(http2.header_frames(stream, request, end=True) +
                                 http2.reset_frame(stream))
        client.wait_ended()
        assert len(rig.calls) < 200
        shared.respond(200, b"undisturbed")
        assert neighbour.wait_complete().body == b"undisturbed"


def test_cancelling_answered_streams_is_no_offence(rig):
    rig.handle(begin)
    client = rig.connect()
    for _ in range(60):
        client.open("GET", WATCH).cancel()
    assert client.open("GET", WATCH).status == 200


@pytest.mark.parametrize("frame", [
    http2.frame(http2.PING, payload=bytes(8)), http2.frame(http2.SETTINGS),
    http2.frame(http2.PRIORITY, 0, 1, bytes(5)), http2.frame(http2.DATA, 0, 1),
    http2.frame(http2.WINDOW_UPDATE, payload=b"\0\0\0\1"), http2.frame(0x42)],
    ids=["ping", "settings", "priority", "empty-data", "window-update", "unknown"])
def test_control_frames_per_second(rig, frame):
    client = rig.connect()
    client.start("POST", PODS, end=False)
    with counted(rig, "control_frames_per_second"):
        with contextlib.suppress(ConnectionError):
            client.wire.send(frame * 5000)
        client.wait_ended()


def test_a_download_that_returns_credit_often_is_no_flood(rig):
    rig.handle(lambda call: call.respond(200, bytes(16 << 20)))
    assert rig.connect().get(PODS).size == 16 << 20


def test_continuation_frames(rig):
    client = rig.connect()
    with counted(rig, "continuation_frames"):
        client.wire.send(http2.frame(http2.HEADERS, 0, 1) +
                         http2.frame(http2.CONTINUATION, 0, 1) * 20)
        client.wait_ended()


@pytest.mark.parametrize("mode", ["terminate", "passthrough"])
def test_connections(new_rig, mode):
    rig = new_rig({"mode": mode, "workers": 2,
                   "limits": {"connections": 5, "connections_per_address": 3}}, backends=1)
    for limit, source, allowed in [("connections_per_address", "127.0.0.2", 3),
                                   ("connections", "127.0.0.3", 2)]:
        clients = [rig.connect(source=source) for _ in range(allowed)]
        with pytest.raises(ConnectionError):
            rig.connect(source=source)
        rig.wait_count("refusals", limit)
        assert all(client.get(PODS).status == 200 for client in clients)
    rig.close_clients()
    rig.wait(lambda: rig.connect(source="127.0.0.2").get(PODS).status == 200, "room for another")


def test_handshakes(new_rig):
    rig = new_rig({"limits": {"handshakes": 3}}, backends=1)
    established = rig.connect()
    established.get(PODS)
    with counted(rig, "handshakes"), contextlib.ExitStack() as stack:
        for _ in range(5):
            stack.enter_context(plain_connection(rig)).sendall(b"\x16\x03\x01")
        rig.wait_count("refusals", "handshakes")
        assert established.get(PODS).status == 200


def test_slow_clients_are_timed_out(new_rig):
    rig = new_rig(backends=1)
    silent, half_hello = plain_connection(rig), plain_connection(rig)
    half_hello.sendall(b"\x16\x03\x01")
    uploads = [rig.connect(protocol).start("POST", PODS, body=b"half", end=False)
               for protocol in ("h2", "http/1.1")]
    half_head, dripping = rig.connect("h2"), rig.connect("http/1.1")
    half_head.wire.send(http2.frame(http2.HEADERS, 0, 1))
    dripping.start_raw(b"GET / HTTP/1.1\r\nA: ")
    rig.wait(lambda: len(rig.calls) == len(uploads), "the uploads to begin")
    # Only now, so that a slow test machine cannot meet them sooner than intended.
    names = ("handshake", "request_head", "request_body")
    assert rig.proxy.reload({"timeouts": dict.fromkeys(names, "500ms")})

    rig.wait(lambda: dripping.ended or dripping.wire.send(b"x"), "the slow head to be cut")
    half_head.wait_ended()
    for upload in uploads:
        assert_our_error(upload, 408)
    assert all(call.wait_end().ending != "complete" for call in rig.calls)
    with silent, half_hello:
        assert is_closed(silent), "a client that sends nothing is still connected"
        assert is_closed(half_hello), "a client that stops within its hello is still connected"
    assert [rig.count("refusals", f"{name}_timeout") for name in names] == [2, 2, 2]


def test_a_client_that_reads_slowly_is_not_taken_for_a_silent_backend(new_rig):
    # A short request_body has deadlines checked often. These requests have no body.
    rig = new_rig({"timeouts": {"request_body": "100ms"}}, backends=1)
    rig.hold()
    wire = dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice)
    with Http2Client(wire, [], window=1000) as client:
        slow = client.start("GET", PODS, stalled=True)
        call = rig.next_call()
        call.send_head()
        call.send(bytes(100_000))
        slow.wait_size(1000)
        assert rig.proxy.reload({"timeouts": {"response": "200ms"}})
        assert_our_error(rig.connect().get(PODS), 504)  # so the time has passed
        assert rig.proxy.reload({"timeouts": None})
        slow.resume()
        call.send(b"", end=True)
        assert slow.wait_complete().size == 100_000


def test_idle_clients_are_sent_away(new_rig):
    rig = new_rig(backends=1)
    clients = [rig.connect(protocol) for protocol in ("h2", "http/1.1")]
    assert rig.proxy.reload({"timeouts": {"client_idle": "100ms"}})
    for client in clients:
        client.wait_ended()
    assert clients[0].session.goaway == (0, http2.NO_ERROR)


def test_a_response_that_goes_unread_has_a_deadline_but_a_watch_has_none(new_rig):
    rig = new_rig(backends=1)

    def stalled_client():
        return Http2Client(dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice),
                           [], window=0)

    with stalled_client() as watcher, stalled_client() as small, stalled_client() as large:
        rig.handle(lambda call: begin(call, event("ADDED", 2)))
        watcher.open("GET", WATCH)
        rig.handle(lambda call: call.respond(200, b"{}"))
        small.open("GET", PODS)
        rig.handle(lambda call: call.respond(200, bytes(64 << 20)))
        large.open("GET", PODS)
        rig.connect("http/1.1").open("GET", PODS, stalled=True)
        assert rig.proxy.reload({"timeouts": {"client_idle": "500ms"}})
        small.wait_ended()
        large.wait_ended()
        rig.wait_count("refusals", "unread_timeout", 3)
        watcher.session.ping()


SMALL_BUFFERS = {"limits": {"buffered_bytes": 2 << 20}}


def test_buffered_bytes_cost_the_client_that_does_not_read(new_rig):
    rig = new_rig(SMALL_BUFFERS, backends=1)
    rig.handle(begin)
    reader = rig.connect().open("GET", WATCH)
    rig.handle(lambda call: call.respond(200, bytes(1 << 20)))
    wire = dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice)
    with Http2Client(wire, [], window=0) as laggard:
        with contextlib.suppress(OSError):  # it may be closed before it has asked for them all
            for _ in range(60):
                laggard.start("GET", PODS)
        laggard.wait_ended()
    assert rig.count("refusals", "buffered_bytes") > 0
    rig.calls[0].send(event("ADDED", 2))
    assert reader.wait_events(1)


def test_buffered_bytes_make_unfinished_events_flow_on(new_rig):
    rig = new_rig(SMALL_BUFFERS, backends=1)
    large = event("ADDED", 2, note="x" * (1 << 20))
    rig.handle(lambda call: begin(call, large[:-1]))
    client = rig.connect()
    watches = [client.open("GET", WATCH) for _ in range(3)]
    rig.wait_count("refusals", "buffered_bytes")
    rig.wait(lambda: any(watch.size for watch in watches), "part of an event")


def test_buffered_bytes_close_one_clients_many_small_holders_and_refuse_nobody_else(new_rig):
    rig = new_rig({"limits": {"buffered_bytes": 1 << 20}}, backends=1)
    rig.handle(lambda call: begin(call) if "watch" in call.query else rig.backends[0].echo(call))
    bob = rig.connect(certificate=rig.pki.ca.client("bob"))
    bobs_watch = bob.open("GET", WATCH, {"a": "x" * 30_000})
    holders = [rig.connect() for _ in range(120)]
    for holder in holders:
        with contextlib.suppress(ConnectionError):  # it may be the one that is closed
            holder.open("GET", WATCH, {"a": "x" * 12_000})
        assert bob.request("POST", PODS, body=b"{}").status == 200
    assert rig.count("refusals", "buffered_bytes") > 0
    rig.wait(lambda: any(holder.ended for holder in holders), "a holder to be closed")
    assert not bobs_watch.ending
    assert rig.proxy.status()["buffered_bytes"] <= 1 << 20


def test_buffered_bytes_close_new_handshakes_with_large_chains_before_a_modest_holder(new_rig):
    rig = new_rig({"limits": {"buffered_bytes": 8 << 20}}, backends=1)
    rig.handle(begin)
    client = rig.connect()
    watches = [client.open("GET", WATCH, [("a", "x" * 50_000)] * 4) for _ in range(2)]
    chain = large_chain().write(rig.proxy.directory, "large-chain")
    # Far more than fit, even on Debian 13, where each takes half the memory.
    with BadLoad(rig.proxy, LargeChain(connections=120, certificate=chain)) as load:
        load.wait_delivered()
        # Into their third round, by when the heads no longer count as flowing.
        rig.wait(lambda: load.seen()["opened"] > 240, "the third round")
        rig.wait_count("refusals", "buffered_bytes", 40)
    for call in rig.calls:
        call.send(event("ADDED", 2))
    assert all(watch.wait_events(1) for watch in watches)


def test_buffered_bytes_count_large_heads(new_rig):
    rig = new_rig(SMALL_BUFFERS, backends=1)
    rig.handle(begin)
    client = rig.connect()
    large = [("a", "x" * 50_000)] * 4
    assert client.open("GET", WATCH, large).status == 200
    with contextlib.suppress(ConnectionError):
        for _ in range(14):
            client.open("GET", WATCH, large)
    client.wait_ended()
    assert rig.count("refusals", "buffered_bytes") > 0
    assert len(rig.calls) < 15
    assert rig.connect().open("GET", WATCH).status == 200
