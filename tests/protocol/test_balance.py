"""Which backend gets a request."""

import collections

import pytest

from support.backend import hold
from support.proxy import Proxy
from support.rig import PODS
from support.watches import begin

BACKENDS = 3
WATCH = PODS + "?watch=1&resourceVersion=1"


def shares(client, requests):
    return collections.Counter(client.get(PODS).header("x-backend") for _ in range(requests))


def serve_watches(rig):
    rig.handle(lambda call: begin(call) if "watch" in call.query else rig.owner(call).echo(call))


def test_one_connections_reads_and_watches_spread_evenly(rig):
    serve_watches(rig)
    client = rig.connect()
    for _ in range(90):
        client.open("GET", WATCH)
    assert rig.proxy.each_backend("open_watches") == [30, 30, 30]
    counts = shares(client, 300)
    assert len(counts) == 3 and min(counts.values()) >= 70, counts


def test_watches_beyond_the_stream_limit_delay_no_short_request(new_rig):
    rig = new_rig(backends=1)
    serve_watches(rig)
    client = rig.connect()
    watches = [client.start("GET", WATCH) for _ in range(350)]
    assert {watch.wait_head().status for watch in watches} == {200}
    per_connection = collections.Counter(call.connection for call in rig.calls)
    assert max(per_connection.values()) <= 100 and len(per_connection) <= 6
    assert client.get(PODS).status == 200


def test_a_small_stream_limit_is_obeyed(new_rig):
    rig = new_rig(backends=1)
    rig.backends[0].max_streams = 3
    rig.handle(begin)
    client = rig.connect()
    for _ in range(10):
        client.open("GET", WATCH)
    assert max(collections.Counter(call.connection for call in rig.calls).values()) == 3


def test_a_slow_backend_gets_less_work(rig):
    slow = rig.backends[0]
    slow.handler = hold
    client = rig.connect()
    for _ in range(60):
        stuck = len(slow.calls)
        response = client.start("GET", PODS)
        rig.wait(lambda: response.ending or len(slow.calls) > stuck, "the request to arrive")
    assert len(slow.calls) <= 5


def test_a_throttling_backend_gets_less_work_and_its_429s_are_relayed(new_rig):
    rig = new_rig()
    busy = rig.backends[0]
    busy.handler = lambda call: call.respond(429, b"Too many requests", {"retry-after": "3"})
    client = rig.connect()
    responses = [client.get(PODS) for _ in range(200)]
    throttled = [(each.header("retry-after"), each.body) for each in responses
                 if each.status == 429]
    assert throttled == [("3", b"Too many requests")] * len(busy.calls)
    assert 0 < len(throttled) < 70


def test_a_returning_backend_gets_its_share_gradually(new_rig):
    rig = new_rig({"health": {"slow_start": "10m"}}, dead=1)
    late = rig.backends[1]
    rig.wait_probes(rig.backends[0], 35)  # backends that start within 3 s do not ramp up
    rig.admit(late)
    client = rig.connect()
    assert shares(client, 200)[late.address] < 60
    assert rig.proxy.reload({"health": {**rig.proxy.config["health"], "slow_start": "1s"}})
    rig.wait(lambda: shares(client, 100)[late.address] >= 40, "a full share")


def test_watches_even_out_as_they_renew(new_rig):
    rig = new_rig(standby=1)
    rig.handle(begin)
    client = rig.connect()
    watches = [client.open("GET", WATCH) for _ in range(20)]
    rig.admit(rig.backends[1])
    for call, watch in zip(list(rig.calls), watches):
        call.send(b"", end=True)
        watch.wait_complete()
        client.open("GET", WATCH)
    assert rig.proxy.each_backend("open_watches") == [10, 10]


@pytest.mark.parametrize("balance, versions, backends_per_client", [
    ("auto", "differ", 1), ("request", "differ", 2), ("connection", "agree", 1)])
def test_balance_decides_whether_a_connection_stays(new_rig, balance, versions,
                                                    backends_per_client):
    rig = new_rig({"balance": balance}, dead=1)
    newer = rig.backends[1]
    newer.version = "v1.35.0" if versions == "differ" else newer.version
    newer.start()
    rig.wait(lambda: rig.proxy.backend(newer.address)["version"], "the version")
    rig.wait_state("ready", newer)
    clients = [rig.connect() for _ in range(6)]
    used = [shares(client, 12) for client in clients]
    assert [len(each) for each in used] == [backends_per_client] * 6
    assert len(set().union(*used)) == 2

    rig.backends[0].kill()
    assert all(shares(client, 2) == {newer.address: 2} for client in clients)


def test_connections_spread_again_when_the_upgrade_is_over(new_rig):
    rig = new_rig()
    client = rig.connect()
    for backend, expected in zip(rig.backends, (1, 2)):
        backend.kill()
        rig.wait_state("down", backend)
        backend.version = "v1.35.0"
        rig.admit(backend)
        rig.wait(lambda: rig.proxy.backend(backend.address)["version"] == "v1.35.0", "the version")
        assert len(shares(client, 20)) == expected


def test_all_workers_share_the_connections(new_rig):
    rig = new_rig({"workers": 4}, backends=1)
    for _ in range(60):
        rig.connect().get(PODS)
    # Each worker has backend connections of its own.
    per_worker = collections.Counter(call.connection for call in rig.calls)
    assert len(per_worker) == 4, per_worker


@pytest.mark.parametrize("balance", ["auto", "request"])
def test_a_connections_metrics_and_debug_requests_stay_on_one_backend(new_rig, balance):
    def asked():
        assert len(shares(client, 7)) > 1
        return {client.get(path).header("x-backend") for path in
                ("/metrics", "/metrics/slis", "/debug/pprof/heap?debug=1", "/debug/flags/v",
                 "/flagz", "/statusz")}

    rig = new_rig({"balance": balance}, backends=3)
    client = rig.connect()
    (first,) = asked() | asked() | asked()
    assert len({client.get("/metricsx").header("x-backend") for _ in range(9)}) > 1
    owner = rig.owner(next(call for call in rig.calls if call.path == "/metrics"))
    owner.kill()
    rig.wait_state("down", owner)
    (second,) = asked() | asked()
    assert second != first


def test_only_passthrough_may_be_configured_before_a_kubefront_that_terminates(new_rig):
    inner = new_rig()
    for mode, state in ("terminate", "down"), ("passthrough", "ready"):
        with Proxy(inner.proxy.directory, {"backends": [inner.proxy.address], "mode": mode,
                                           "pki": inner.pki.folder}, ready=False) as outer:
            outer.wait_state(state)
            assert ("is a kubefront" in outer.each_backend("reason")[0]) == (state == "down")
