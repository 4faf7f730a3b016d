"""Each limit holds for the process, so a client's lot is the same on any number of workers."""

import contextlib
import json
import socket

import pytest

from support.clients import Http2Client, dial
from support.ports import split_address
from support.proxy import binary
from support.rig import PODS
from support.watches import History, begin

MIB = 1 << 20
WATCH = PODS + "?watch=1"


@pytest.fixture(params=[1, 4, 64])
def start(request, new_rig):
    """Four workers run under ThreadSanitizer, and the others under ASan."""
    executable = binary("KUBEFRONT_TSAN" if request.param == 4 else "KUBEFRONT")
    return lambda config, **options: new_rig(
        {"workers": request.param, "timeouts": {"connect": "30s"}, **config},
        executable=executable, **options)


def stalled_client(rig, certificate):
    return Http2Client(dial(rig.proxy.address, rig.pki.ca, alpn="h2", certificate=certificate),
                       [], window=0)


def test_one_slow_client_may_use_the_memory_of_an_idle_process(start):
    rig = start({"limits": {"buffered_bytes": 64 * MIB}}, backends=1)
    rig.handle(lambda call: call.respond(200, bytes(400_000)))
    client = rig.connect()
    lists = [client.start("GET", PODS, stalled=True) for _ in range(100)]
    for each in lists:
        each.wait_head()
    for each in lists:
        each.resume()
    assert {each.wait_complete().size for each in lists} == {400_000}
    assert rig.count("refusals") == 0


def test_memory_is_taken_from_the_user_who_holds_most_on_all_workers_together(start):
    rig = start({"limits": {"buffered_bytes": 4 * MIB}, "queue_lists": False}, backends=1)
    rig.handle(lambda call: call.respond(200, bytes(MIB)))
    with contextlib.ExitStack() as stack:
        bob = stack.enter_context(stalled_client(rig, rig.pki.ca.client("bob")))
        for _ in range(4):
            bob.open("GET", PODS)
        for _ in range(80):
            with contextlib.suppress(OSError):
                stack.enter_context(stalled_client(rig, rig.alice)).open("GET", PODS)
        rig.wait_count("refusals", "buffered_bytes")
        rig.wait(lambda: rig.proxy.status()["buffered_bytes"] <= 4 * MIB, "the limit to hold")
        bob.session.ping()


def test_one_clients_reads_and_large_write_all_outlive_their_backend(start):
    rig = start({}, standby=1)
    rig.hold()
    client = rig.connect()
    reads = [client.start("GET", PODS + "/a") for _ in range(99)]
    write = client.start("POST", PODS, body=bytes(1_200_000))
    calls = [rig.next_call() for _ in range(100)]
    rig.admit(rig.backends[1])
    rig.backends[1].handler = rig.backends[1].echo
    upload = next(call for call in calls if call.method == "POST").wait_complete()
    upload.respond(429, b"The apiserver is shutting down, please try again later.\n",
                   {"retry-after": "5"})
    assert write.wait_complete().size == 1_200_000
    rig.backends[0].kill()
    assert {each.wait_complete().status for each in reads} == {200}


def test_the_pods_of_one_account_make_room_for_other_clients(start):
    rig = start({"limits": {"connections": 60}}, backends=1)
    rig.handle(lambda call: begin(call) if "watch" in call.query else call.respond(200))
    for pod in range(60):
        rig.connect(certificate=None, token=f"pod-{pod}").open("GET", WATCH)
    for number in range(12):
        newcomer = rig.connect(certificate=rig.pki.ca.client(f"user-{number}"))
        assert newcomer.get(PODS).status == 200


def test_the_oldest_handshake_of_any_worker_makes_way(start):
    rig = start({"limits": {"handshakes": 5}, "timeouts": {"handshake": "2m"}}, backends=1)
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(socket.create_connection(split_address(rig.proxy.address), 30))
        rig.wait(lambda: rig.proxy.status()["connections"] == 5 and rig.count("refusals") == 3,
                 "three to be closed")
        assert rig.connect().get(PODS).status == 200


def test_the_python_clients_watches_share_connections(start):
    rig = start({}, backends=1)
    rig.handle(begin)
    client = rig.connect(certificate=None)
    watches = [client.start("GET", WATCH, {"authorization": "bearer abc"}) for _ in range(150)]
    assert {watch.wait_head().status for watch in watches} == {200}
    assert sum(call.connection.protocol == "http/1.1" for call in rig.calls) == 1


def test_equal_watches_have_one_upstream_stream_as_their_leaders_leave(start):
    def have_one_stream():
        return (sum(rig.proxy.each_backend("open_watches")) == 1
                and rig.proxy.status()["shared_watches"]["followers"] == len(watches) - 1)

    rig, history = start({}), History()
    rig.handle(history)
    clients = [rig.connect() for _ in range(24)]
    watches = [client.open("GET", WATCH + "&resourceVersion=1&timeoutSeconds=900")
               for client in clients]
    rig.wait(have_one_stream, "all to share one")
    while len(watches) > 2:
        for _ in range(20):
            history.change()
        clients.pop(0).close()
        watches.pop(0)
        history.change()
        for watch in watches:
            watch.wait_events(history.version - 1)
            assert watch.body == history.since(1)
    rig.wait(have_one_stream, "the last two to share one")
    shared = rig.proxy.status()["shared_watches"]
    assert shared["streams"] == 1 and shared["handovers"] > 0


def test_the_access_log_says_what_a_request_waited_for_and_its_attempts(start, tmp_path):
    log = tmp_path / "access.log"
    rig = start({"log": {"format": "json", "access": log}, "rules": [
        {"match": {"verb": "get"}, "throttle": {"rate": 0.001, "per": "user"}}]})
    rig.fail_once(lambda call: call.reset())
    assert rig.connect().get(PODS).status == 200
    pod = rig.connect(certificate=None, token="new")
    assert [pod.get(PODS + "/a").status for _ in range(2)] == [200, 429]

    rig.wait(lambda: log.read_text().count("\n") == 3, "three lines")
    lines = {(line["verb"], line["status"]): line
             for line in map(json.loads, log.read_text().splitlines())}
    assert {key: (line["waited_for"], line["attempts"]) for key, line in lines.items()} == {
        ("list", "200"): ("", "2"), ("get", "200"): ("name", "1"),
        ("get", "429"): ("throttle", "0")}
    assert float(lines["list", "200"]["wait_ms"]) == 0
    assert float(lines["get", "429"]["wait_ms"]) >= 1000
