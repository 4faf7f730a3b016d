"""A watch that cannot continue ends in the one way that makes no informer list again."""

import gzip
import time

import pytest

from support import http2
from support.rig import PODS
from support.watches import JSON, PROTOBUF, begin, error, event

CONFIG = {"limits": {"watch_event_bytes": 100_000}, "timeouts": {"watch_resume": "1s"}}
WATCH = PODS + "?watch=1&resourceVersion=1"
WATCH_LIST = (PODS + "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
              "&allowWatchBookmarks=true")
ADDED = event("ADDED", 8)
PLAIN = {"content-type": JSON}
UNRESUMABLE = {
    "in the opening snapshot": (PODS + "?watch=1", PLAIN, ADDED),
    "in the snapshot of version 0": (PODS + "?watch=1&resourceVersion=0", PLAIN, ADDED),
    "no start and no event yet": (
        PODS + "?watch=1&sendInitialEvents=false&resourceVersionMatch=NotOlderThan", PLAIN, b""),
    "in the initial events": (WATCH_LIST, PLAIN, ADDED + event("BOOKMARK", 9)),
    "in the initial events of a version": (WATCH_LIST + "&resourceVersion=5", PLAIN, ADDED),
    "after an error": (WATCH, PLAIN, ADDED + error(500)),
    "after an unreadable event": (WATCH, PLAIN, ADDED + b'{"what":"is this"}\n'),
    "in an oversized event": (WATCH, PLAIN, event("ADDED", 2, note="x" * 200_000)[:-9]),
    "cbor": (WATCH, {"content-type": "application/cbor-seq"}, b"\xd9\xd9\xf7\xa0"),
    "compressed": (WATCH, {**PLAIN, "content-encoding": "gzip"}, gzip.compress(ADDED)),
    "out of time": (WATCH + "&timeoutSeconds=1", PLAIN, ADDED),
}


def test_watches_that_cannot_resume_end_cleanly_and_not_too_soon(rig):
    rig.hold()
    ended_before = rig.proxy.status()["watches_ended"]
    cases = {}
    for protocol in "h2", "http/1.1":
        for name, (target, headers, sent) in UNRESUMABLE.items():
            start = time.monotonic()
            response = rig.connect(protocol).start("GET", target)
            call = rig.next_call()
            call.send_head(200, headers)
            call.send(sent)
            response.wait_head()
            call.reset()
            cases[protocol, name] = response, sent, start

    ages = {}

    def note_endings():
        for case, (response, _, start) in cases.items():
            if response.ending:
                ages.setdefault(case, time.monotonic() - start)
        return len(ages) == len(cases) or len(rig.calls) > len(cases)

    rig.wait(note_endings, "the watches to end")
    assert len(rig.calls) == len(cases), [call.target for call in rig.calls if call.open]
    assert [case for case, (response, sent, _) in cases.items()
            if (response.ending, response.body) != ("complete", sent)] == []
    assert [case for case, age in ages.items() if age < 1.45 and case[1] != "out of time"] == []
    assert rig.proxy.status()["watches_ended"] == ended_before + len(cases)


def test_the_initial_events_bookmark_restarts_that_clock(rig):
    rig.hold()
    response = rig.connect().start("GET", WATCH_LIST)
    call = begin(rig.next_call(), ADDED)
    time.sleep(0.7)  # a slow list
    start = time.monotonic()
    call.send(event("BOOKMARK", 9, ends_initial_events=True))
    rig.handle(lambda call: call.respond(403))
    call.reset()
    assert len(response.wait_complete().events()) == 2
    assert time.monotonic() - start > 1.45


def test_nothing_of_an_unfit_continuation_reaches_the_client(new_rig):
    rig = new_rig()
    unfit = {
        "401": lambda call: call.respond(401, b"{}\n"),
        "403": lambda call: call.respond(403, b"{}\n"),
        "protobuf": lambda call: begin(call, event("ADDED", 9, PROTOBUF), PROTOBUF),
        "gzip": lambda call: call.respond(200, gzip.compress(ADDED),
                                          {**PLAIN, "content-encoding": "gzip"}),
    }
    rig.handle(lambda call: begin(call, ADDED + ADDED[:20]).reset()
               if call.query["resourceVersion"] == "1" else unfit[call.header("x-case")](call))
    client = rig.connect()
    watches = {case: client.start("GET", WATCH, {"x-case": case}) for case in unfit}
    assert {case: watch.wait_complete().body for case, watch in watches.items()} == (
        dict.fromkeys(unfit, ADDED))
    assert sorted(call.header("x-case") for call in rig.calls) == sorted([*unfit] * 2)


def test_a_continuation_that_fails_everywhere_is_not_asked_for_in_a_tight_loop(rig):
    rig.handle(lambda call: begin(call, ADDED).reset() if call.query["resourceVersion"] == "1"
               else call.respond(500, b"{}\n"))
    assert rig.connect().get(WATCH).body == ADDED
    assert len(rig.calls) < 20


def test_with_no_backend_left_a_watch_ends_cleanly(rig):
    # A watch may move to the second backend in the moment before that is killed too.
    rig.handle(lambda call: begin(call, ADDED if call.query["resourceVersion"] == "1" else b""))
    watches = [rig.connect(protocol).open("GET", WATCH) for protocol in ("h2", "http/1.1")]
    for watch in watches:
        watch.wait_events(1)
    for backend in rig.backends:
        backend.kill()
    assert [watch.wait_complete().body for watch in watches] == [ADDED] * 2


@pytest.mark.parametrize("sent", [ADDED, ADDED + error(410)], ids=["timeout", "too-old"])
def test_an_ending_of_the_apiservers_own_is_relayed(rig, pairing, sent):
    rig.handle(lambda call: begin(call, sent).send(b"", end=True))
    assert rig.paired(pairing).get(WATCH).body == sent
    assert len(rig.calls) == 1


def test_a_refused_watch_is_relayed(rig):
    rig.handle(lambda call: call.respond(403, b'{"kind":"Status"}'))
    response = rig.connect().get(WATCH)
    assert (response.status, response.body) == (403, b'{"kind":"Status"}')


def test_watch_resume_false_changes_no_request_and_resumes_nothing(new_rig):
    rig = new_rig({"watch_resume": False})
    rig.handle(lambda call: begin(call, ADDED).reset())
    assert rig.connect().get(WATCH).body == ADDED
    assert [call.target for call in rig.calls] == [WATCH]


@pytest.mark.parametrize("encoding", [JSON, PROTOBUF], ids=["json", "protobuf"])
def test_an_oversized_event_passes_and_the_next_one_makes_the_watch_resumable(rig, encoding):
    before = rig.count("refusals", "watch_event_bytes")
    rig.hold()
    sent = event("ADDED", 2, encoding, note="x" * 300_000) + event("MODIFIED", 3, encoding)
    response = rig.connect().start("GET", WATCH, {"accept": encoding})
    call = begin(rig.next_call(), sent, encoding)
    assert (response.wait_size(len(sent)).body == sent) is True
    call.reset()
    assert rig.next_call().query["resourceVersion"] == "3"
    assert rig.count("refusals", "watch_event_bytes") > before


def test_an_endless_event_is_reset(rig, protocol):
    def endless(call):
        begin(call, b'{"type":"ADDED","object":"')
        while call.open:
            call.send(b"x" * 65536)

    rig.handle(endless)
    response = rig.connect(protocol).start("GET", WATCH).wait_end()
    assert (response.ending, response.reset_code) in (
        ("reset", http2.INTERNAL_ERROR), ("closed", None))
    assert response.size < 1_000_000
    assert rig.calls[0].abandoned.wait(30)


def test_a_watch_whose_continuation_never_answers_does_not_hang(rig):
    rig.handle(lambda call: len(rig.calls) == 1 and begin(call, ADDED).reset())
    assert rig.connect().request("GET", WATCH, timeout=15).body == ADDED
