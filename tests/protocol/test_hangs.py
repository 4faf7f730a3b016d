"""Frozen backends."""

from support.checks import assert_our_error
from support.rig import PODS
from support.watches import History, begin, event

WATCH = PODS + "?watch=1&resourceVersion=1"
UPGRADE = {"Connection": "Upgrade", "Upgrade": "SPDY/3.1"}
QUICK = {"ping_interval": "100ms", "frozen_after": "500ms"}


def test_reads_and_watches_leave_a_frozen_backend_while_writes_and_tunnels_wait(new_rig):
    rig = new_rig({"health": QUICK}, standby=1)
    frozen, healthy = rig.backends
    rig.hold()
    client = rig.connect()
    watch = client.start("GET", WATCH)
    begin(rig.next_call(), event("MODIFIED", 2))
    watch.wait_events(1)
    write = client.start("POST", PODS, body=b"{}")
    write_call = rig.next_call()
    tunnel = rig.connect("http/1.1").start("POST", PODS + "/a/exec", UPGRADE)
    tunnel_call = rig.next_call()
    tunnel_call.send_head(101, UPGRADE)
    reads = [each.start("GET", PODS) for each in (client, rig.connect(certificate=None))]
    rig.wait(lambda: len(frozen.calls) == 5, "the reads")

    history = History()
    history.change()
    history.change()
    healthy.handler = lambda call: history(call) if "watch" in call.query else healthy.echo(call)
    rig.admit(rig.backends[1])
    frozen.freeze()
    assert [read.wait_complete().header("x-backend") for read in reads] == [healthy.address] * 2
    assert watch.wait_events(2) and watch.body == history.since(1)
    rig.wait_state("frozen", frozen)
    assert (rig.count("retries", "frozen"), rig.count("watch_resumptions", "frozen")) == (2, 1)

    frozen.thaw()
    write_call.respond(201)
    tunnel_call.send(b"still here")
    assert write.wait_complete().status == 201
    assert tunnel.wait_size(10).body == b"still here"
    assert [call.method for call in healthy.calls] == ["GET"] * 3
    rig.wait_state("ready", frozen)


def test_a_write_on_a_backend_that_stays_frozen_fails_and_is_not_repeated(new_rig):
    rig = new_rig({"health": {**QUICK, "dead_after": "1500ms"}}, standby=1)
    rig.hold()
    write = rig.connect().start("POST", PODS, body=b"{}")
    rig.next_call()
    rig.admit(rig.backends[1])
    rig.backends[0].freeze()
    assert write.wait_head().status in (502, 504)
    assert_our_error(write, write.status)
    assert len(rig.calls) == 1


def test_a_write_stuck_in_a_handshake_moves(new_rig):
    rig = new_rig({"health": QUICK, "timeouts": {"connect": "1m"}})
    rig.backends[0].freeze()
    client = rig.connect()
    writes = [client.start("POST", PODS, body=b"%d" % number) for number in range(4)]
    assert [write.wait_complete().status for write in writes] == [200] * 4
    assert len(rig.backends[1].calls) == 4
