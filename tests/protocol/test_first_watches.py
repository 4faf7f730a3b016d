"""Watches that come with a token that kubefront has not seen, as pods' do after a failover."""

import uuid

from support.proxy import binary
from support.rig import PODS
from support.watches import History, begin, event

BACKENDS = 1
WATCH = PODS + "?watch=1&resourceVersion=1"
FEW = 16


def new_pod(rig):
    return rig.connect(certificate=None, token=str(uuid.uuid4()))


def protocols(calls):
    return [call.connection.protocol for call in calls]


def test_one_watch_proves_the_token_for_the_others(rig):
    rig.hold()
    pod = new_pod(rig)
    watches = [pod.start("GET", WATCH) for _ in range(20)]
    calls = [begin(rig.next_call()) for _ in watches]
    assert all(watch.wait_head().status == 200 for watch in watches)
    # Just one, unless a busy machine delays the answer: another goes for each second of that.
    assert 1 <= protocols(calls).count("http/1.1") < 10


def test_a_watch_that_gets_no_answer_does_not_hold_the_others_for_good(rig):
    rig.hold()
    pod = new_pod(rig)
    pod.start("GET", WATCH)
    second = pod.start("GET", WATCH)
    rig.next_call()
    begin(rig.next_call(), event("ADDED", 2))
    second.wait_events(1)


def test_a_rejected_token_gets_an_answer_to_each_watch(rig):
    rig.handle(lambda call: call.respond(401))
    pod = new_pod(rig)
    watches = [pod.start("GET", WATCH) for _ in range(10)]
    assert [watch.wait_complete().status for watch in watches] == [401] * 10
    assert protocols(rig.calls) == ["http/1.1"] * 10


def test_many_pods_keep_few_connections_and_miss_nothing(new_rig):
    rig = new_rig(backends=1)
    rig.handle(history := History())
    watches = []
    for _ in range(3 * FEW):
        watches.append(new_pod(rig).open("GET", WATCH))
        history.change()
    for watch in watches:
        watch.wait_events(3 * FEW)
        assert watch.body == history.since(1)
    rig.wait(lambda: sorted(protocols(call for call in rig.calls if call.open)) ==
             ["h2"] * 2 * FEW + ["http/1.1"] * FEW, "the later watches to share a connection")


def test_a_watch_stays_until_its_initial_events_are_over(new_rig):
    rig = new_rig(backends=1)
    rig.handle(begin)
    for _ in range(FEW):
        new_pod(rig).open("GET", WATCH)
    rig.hold()
    watch = new_pod(rig).start("GET", PODS + "?watch=1&sendInitialEvents=true"
                               "&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true")
    first = begin(rig.next_call(), event("ADDED", 5))
    watch.wait_events(1)
    first.send(event("BOOKMARK", 9, ends_initial_events=True))
    second = rig.next_call()
    assert protocols([first, second]) == ["http/1.1", "h2"]
    assert second.query["resourceVersion"] == "9" and "sendInitialEvents" not in second.query


def test_a_watch_that_has_moved_no_longer_counts_against_its_client(new_rig):
    """With 256 descriptors, proven clients divide fewer than 128 connections."""
    rig = new_rig(backends=1, wrapper=["prlimit", "--nofile=256"],
                  executable=binary("KUBEFRONT_RELEASE"))
    rig.handle(begin)
    client = rig.connect(certificate=None)
    for _ in range(150):
        client.open("GET", WATCH, {"authorization": f"Bearer {uuid.uuid4()}"})
    rig.handle(lambda call: call.respond(200))
    assert rig.connect().get(PODS + "/web/proxy/").status == 200
