"""Heavy or careless clients cost a bounded amount, and disturb nobody else."""

import contextlib
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support import http2
from support.clients import Http2Client, dial
from support.ports import split_address
from support.proxy import binary
from support.rig import PODS, plateau
from support.watches import begin, event

BACKENDS = 1
WATCH = PODS + "?watch=1&resourceVersion=1"
MIB = 1 << 20


def apiserver_with_tokens(valid):
    """Like a real one, it sends GOAWAY after an unauthenticated request over h2."""
    def answer(call):
        token = (call.header("authorization") or "").removeprefix("Bearer ")
        if token in valid or call.header("x-remote-user"):
            return begin(call) if "watch" in call.query else call.respond(200)
        if call.connection.protocol == "h2":
            call.connection.goaway()
        call.respond(401 if token else 403, b"from the apiserver")
    return answer


def assert_still_open(watches, calls):
    for call in calls:
        call.send(event("ADDED", 2))
    assert all(watch.wait_events(1) for watch in watches)


def test_200_clients_stop_reading_an_endless_response(new_rig):
    # The queue would keep most of them from starting at all.
    rig = new_rig({"queue_lists": False}, backends=1, executable=binary("KUBEFRONT_RELEASE"))
    sent = []

    def endless(call):
        call.send_head()
        while call.open:
            call.send(bytes(65536))
            sent.append(65536)

    process = psutil.Process(rig.proxy.pid)
    rig.connect().get(PODS)
    before = process.memory_info().rss
    rig.handle(endless)
    with contextlib.ExitStack() as stack:
        for number in range(200):
            if number < 10:
                rig.connect("http/1.1").start("GET", PODS, stalled=True)
                continue
            # Some give no credit; the others give all there is, and leave their socket unread.
            window = 2**31 - 1 if number < 20 else 65535
            wire = dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=rig.alice)
            stack.callback(wire.close)
            http2.Session(wire, print).greet({http2.INITIAL_WINDOW_SIZE: window}, http2.PREFACE)
            wire.send(http2.header_frames(1, Http2Client.pseudo_headers("GET", PODS), end=True))
        rig.wait(lambda: len(rig.calls) == 201, "every request")
        assert plateau(lambda: sum(sent), 600 * MIB) <= 600 * MIB
        growth = process.memory_info().rss - before
        print(f"resident memory grew by {growth / MIB:.1f} MiB")
        assert growth < 100 * MIB

        rig.handle(rig.backends[0].echo)
        rig.calls[-1].reset()  # every connection is full
        rig.wait(lambda: rig.proxy.each_backend("open_requests") == [199], "a free stream")
        stalled_connections = {call.connection for call in rig.calls if call.open}
        assert rig.connect().request("POST", PODS, body=bytes(MIB)).size == MIB
        assert rig.calls[-1].connection in stalled_connections


def test_2000_unauthenticated_requests_reuse_connections_and_cut_no_watch(rig):
    rig.handle(apiserver_with_tokens({"good"}))
    users = [rig.connect(), rig.connect(certificate=None, token="good")]
    assert users[1].get(PODS).status == 200
    watches = [user.open("GET", WATCH) for user in users]
    watch_calls = rig.calls[1:]

    def knock(number):
        client = rig.connect(("h2", "http/1.1")[number % 2], certificate=None)
        for attempt in range(100):
            anonymous = client.get(PODS)
            forged = client.get(PODS, {"authorization": f"Bearer bad-{number}-{attempt}"})
            assert (anonymous.status, forged.status) == (403, 401)
            assert anonymous.body == forged.body == b"from the apiserver"

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(knock, range(10)))
    assert len(rig.calls) == 2003
    assert len({call.connection for call in rig.calls}) < 100
    assert_still_open(watches, watch_calls)


def test_an_expiring_token_disturbs_nobody_who_shares_its_connection(rig):
    valid = {"expiring", "lasting"}
    rig.handle(apiserver_with_tokens(valid))
    expiring, lasting = (rig.connect(certificate=None, token=token) for token in sorted(valid))
    assert expiring.get(PODS).status == lasting.get(PODS).status == 200
    watches = [client.open("GET", WATCH) for client in (expiring, lasting)]
    watch_calls = rig.calls[2:]
    assert watch_calls[0].connection is watch_calls[1].connection

    valid.remove("expiring")
    for _ in range(20):
        assert (expiring.get(WATCH).status, lasting.get(PODS).status) == (401, 200)
    assert sum(call.connection.protocol == "h2" and "expiring" in call.header("authorization")
               for call in rig.calls[4:]) == 1
    assert_still_open(watches, watch_calls)


def test_running_out_of_descriptors(new_rig):
    # UBSan needs descriptors of its own to check a pointer.
    rig = new_rig(backends=1, wrapper=["prlimit", "--nofile=128"],
                  executable=binary("KUBEFRONT_RELEASE"))
    rig.handle(apiserver_with_tokens(set()))
    client = rig.connect()
    watch = client.open("GET", WATCH)
    assert client.get(PODS).status == 200
    process = psutil.Process(rig.proxy.pid)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(split_address(rig.proxy.address), 30))
        start, spent = time.monotonic(), sum(process.cpu_times()[:2])
        rig.wait_probes(rig.backends[0], 10)
        assert sum(process.cpu_times()[:2]) - spent < (time.monotonic() - start) / 3
        assert_still_open([watch], rig.calls[:1])
        assert client.get(PODS).status == 200
        rig.wait_count("refusals", "descriptors")
    rig.wait(lambda: rig.connect().get(PODS).status == 200, "new clients to be served")
    assert rig.proxy.each_backend("state") == ["ready"]


@pytest.mark.parametrize("sink", ["unread-pipe", "full-disk"])
def test_traffic_goes_on_when_the_log_takes_nothing(new_rig, tmp_path, sink):
    path = "/dev/full"
    if sink == "unread-pipe":
        os.mkfifo(path := tmp_path / "pipe")
    rig = new_rig({"log": {"access": "stderr"}}, backends=1,
                  wrapper=["sh", "-c", 'exec "$@" 2<>"$0"', path])
    client = rig.connect()

    def lines_were_lost():
        assert all(client.get("/" + "x" * 2000).status == 200 for _ in range(100))
        metrics = rig.proxy.admin("/metrics")[1].splitlines()
        return any(float(line.split()[-1]) for line in metrics if line.startswith("kubefront_log"))

    rig.wait(lines_were_lost, "lost lines to be counted")
    assert client.get(PODS).status == 200


def test_one_anonymous_client_cannot_open_a_backend_connection_for_every_stream(rig):
    client = rig.connect(certificate=None)
    uploads = [client.start("POST", PODS, end=False) for _ in range(150)]
    rig.wait(lambda: len(rig.calls) >= 100, "the first requests")
    assert plateau(lambda: len(rig.calls), 100) == 100
    assert rig.connect(certificate=None).get(PODS).status == 200
    for upload in uploads:
        upload.send(b"the rest", end=True)
    assert {upload.wait_complete().body for upload in uploads} == {b"the rest"}
