"""A watch continues on another backend, with every event once and in order."""

import time

import pytest

from support.backend import ETCD_FAILED, STOPPING
from support.rig import PODS
from support.watches import JSON, PROTOBUF, History, begin, error, event

BACKENDS = 3
WATCH = PODS + "?watch=1&resourceVersion=1"
WATCH_LIST = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
NO_INITIAL = "sendInitialEvents=false&resourceVersionMatch=NotOlderThan"
ENCODINGS = pytest.mark.parametrize("encoding", [JSON, PROTOBUF], ids=["json", "protobuf"])


def watch_and_lose(rig, target, sent, encoding=JSON):
    """Returns the client's response once the first backend has sent `sent` and failed."""
    rig.hold()
    response = rig.connect().start("GET", target, {"accept": encoding})
    call = begin(rig.next_call(), sent, encoding)
    response.wait_head()
    call.reset()
    return response


@ENCODINGS
@pytest.mark.parametrize("upstream", ["h2", "http/1.1"])
def test_a_death_at_any_byte_leaves_the_watch_as_if_uninterrupted(new_rig, encoding, upstream):
    rig = new_rig(standby=1)
    dying, surviving = rig.backends
    decoy = '"resourceVersion":"9"}\n'
    events = {2: event("ADDED", 2, encoding), 3: event("MODIFIED", 3, encoding, note=decoy),
              4: event("DELETED", 4, encoding)}
    whole = b"".join(events.values())
    offsets = [0, 1, *range(len(events[2]) - 1, len(events[2] + events[3]) + 2)]

    def continue_watch(call):
        later = [events[each] for each in events if each > int(call.query["resourceVersion"])]
        begin(call, b"".join(later), encoding).send(b"", end=True)

    dying.handler = lambda call: begin(call, whole[:int(call.header("x-offset"))], encoding)
    surviving.handler = continue_watch
    client = rig.connect(certificate=rig.alice if upstream == "h2" else None)
    watches = {offset: client.open("GET", WATCH, {"accept": encoding, "x-offset": str(offset)})
               for offset in offsets}
    rig.admit(surviving)
    dying.kill()
    assert [offset for offset, watch in watches.items()
            if watch.wait_complete().body != whole] == []
    assert len(surviving.calls) == rig.count("watch_resumptions") == len(offsets)


def test_the_new_request_is_the_old_one_but_for_its_version(rig, pairing):
    rig.hold()
    selectors = "labelSelector=a%3Db+c&fieldSelector=metadata.name%3Dx"
    headers = {"accept": "application/json;as=Table;v=v1;g=meta.k8s.io", "impersonate-user": "bob"}
    response = rig.paired(pairing).start("GET", f"{WATCH}&{selectors}", headers)
    first = begin(rig.next_call(), event("ADDED", 7))
    response.wait_events(1)
    first.connection.close()
    second = begin(rig.next_call(), event("DELETED", 8))
    assert rig.owner(second) is not rig.owner(first)
    assert second.query == {**first.query, "resourceVersion": "7"} and selectors in second.target
    assert ([header for header in second.headers if header[0] != ":path"] ==
            [header for header in first.headers if header[0] != ":path"])
    second.send(b"", end=True)
    assert response.wait_complete().body == event("ADDED", 7) + event("DELETED", 8)


@ENCODINGS
@pytest.mark.parametrize("query, events, version", [
    ("resourceVersion=5", [], "5"),
    ("resourceVersion=5", [("ADDED", 6)], "6"),
    ("resourceVersion=5&allowWatchBookmarks=true", [("ADDED", 6), ("BOOKMARK", 9)], "9"),
    (f"resourceVersion=5&{NO_INITIAL}", [("ADDED", 6)], "6"),
    ("", [("ADDED", 8), ("ADDED", 3), ("MODIFIED", 9)], "9"),
    ("resourceVersion=0", [("ADDED", 8), ("DELETED", 9), ("ADDED", 10)], "10"),
    ("allowWatchBookmarks=true", [("ADDED", 8), ("BOOKMARK", 9)], "9"),
    (NO_INITIAL, [("ADDED", 8)], "8"),
    (WATCH_LIST, [("ADDED", 8), ("ADDED", 3), ("BOOKMARK", 9)], "9"),
    ("resourceVersion=5", [("ADDED", "a&b=c")], "a&b=c")], ids=str)
def test_where_a_watch_resumes(rig, encoding, query, events, version):
    sent = b"".join(event(kind, each, encoding,
                          ends_initial_events=query == WATCH_LIST and kind == "BOOKMARK")
                    for kind, each in events)
    response = watch_and_lose(rig, f"{PODS}?watch=true&{query}", sent, encoding)
    call = begin(rig.next_call(), event("MODIFIED", 20, encoding), encoding)
    assert call.query["resourceVersion"] == version
    assert not call.query.keys() & {"sendInitialEvents", "resourceVersionMatch"}
    call.send(b"", end=True)
    assert response.wait_complete().body == sent + event("MODIFIED", 20, encoding)


@pytest.mark.parametrize("query", ["", "&resourceVersion=0", "&" + WATCH_LIST,
                                   f"&resourceVersion=5&allowWatchBookmarks=true&{NO_INITIAL}"])
def test_with_nothing_forwarded_the_request_is_repeated(rig, query):
    target = f"{PODS}?watch=true{query}"
    response = watch_and_lose(rig, target, event("ADDED", 8)[:-5])
    begin(rig.next_call(), event("ADDED", 3)).send(b"", end=True)
    assert response.wait_complete().body == event("ADDED", 3)
    asked = target if "allowWatchBookmarks" in query else target + "&allowWatchBookmarks=true"
    assert [call.target for call in rig.calls] == [asked] * 2


@ENCODINGS
def test_the_end_of_the_opening_events_is_used_but_hidden(rig, encoding):
    opening = event("ADDED", 8, encoding) + event("ADDED", 3, encoding)
    end = event("BOOKMARK", 9, encoding, ends_initial_events=True)
    response = watch_and_lose(rig, f"{PODS}?watch=true", opening + end, encoding)
    call = begin(rig.next_call(), event("MODIFIED", 20, encoding), encoding)
    assert call.query["resourceVersion"] == "9"
    call.send(b"", end=True)
    assert response.wait_complete().body == opening + event("MODIFIED", 20, encoding)


def test_an_apiserver_that_cannot_mark_that_end_gets_the_clients_own_request(rig):
    """As one does whose etcd is too old for WatchList."""
    rig.handle(lambda call: begin(call, error(500) if "allowWatchBookmarks" in call.query
                                  else event("ADDED", 3)).send(b"", end=True))
    assert rig.connect().get(f"{PODS}?watch=true").body == event("ADDED", 3)
    assert [call.target for call in rig.calls][1:] == [f"{PODS}?watch=true"]


def test_the_legacy_watch_path_resumes_too(rig):
    watch_and_lose(rig, "/api/v1/watch/pods?resourceVersion=1", event("ADDED", 2))
    call = rig.next_call()
    assert (call.path, call.query["resourceVersion"]) == ("/api/v1/watch/pods", "2")


def test_only_the_remaining_time_is_asked_for(rig):
    rig.hold()
    start = time.monotonic()
    rig.connect().start("GET", WATCH + "&timeoutSeconds=300")
    first = begin(rig.next_call())
    assert 270 < int(first.query["timeoutSeconds"]) <= 300
    time.sleep(1.1)  # some of the watch's time
    first.reset()
    remaining = int(rig.next_call().query["timeoutSeconds"])
    assert 299 - (time.monotonic() - start) <= remaining <= 299


@ENCODINGS
def test_bookmarks_that_the_client_did_not_ask_for_are_used_but_hidden(rig, encoding):
    added, bookmark = event("ADDED", 2, encoding), event("BOOKMARK", 50, encoding)
    response = watch_and_lose(rig, WATCH, added + bookmark, encoding)
    call = begin(rig.next_call(), event("BOOKMARK", 60, encoding), encoding)
    assert call.query["resourceVersion"] == "50"
    assert [each.query["allowWatchBookmarks"] for each in rig.calls] == ["true", "true"]
    call.send(b"", end=True)
    assert response.wait_complete().body == added


def test_a_hidden_bookmark_does_not_take_a_tables_columns_with_it(rig):
    def name_columns_first(call):
        changes = [("BOOKMARK", 5), ("ADDED", 6)]
        later = [each for each in changes if each[1] > int(call.query["resourceVersion"])]
        begin(call, b"".join(event(*each, note="columns" * (each is later[0])) for each in later))

    rig.handle(name_columns_first)
    watch = rig.connect().open("GET", WATCH, {"accept": f"{JSON};as=Table;v=v1;g=meta.k8s.io"})
    assert watch.wait_events(1) and watch.body == event("ADDED", 6, note="columns")


def test_no_bookmarks_are_asked_for_where_we_could_not_hide_them(rig):
    rig.hold()
    rig.connect().start("GET", WATCH, {"accept": "application/yaml"})
    assert rig.next_call().target == WATCH


@ENCODINGS
def test_a_backend_whose_history_is_too_short_is_passed_over(rig, encoding):
    response = watch_and_lose(rig, WATCH, event("ADDED", 2, encoding), encoding)
    forgetful = begin(rig.next_call(), error(410, encoding), encoding)
    forgetful.send(b"", end=True)
    call = begin(rig.next_call(), event("ADDED", 3, encoding), encoding)
    assert rig.owner(call) is not rig.owner(forgetful)
    assert call.query["resourceVersion"] == "2"
    call.send(b"", end=True)
    assert response.wait_complete().body == (
        event("ADDED", 2, encoding) + event("ADDED", 3, encoding))


def test_when_no_backend_has_the_history_the_client_gets_the_410(rig):
    rig.handle(lambda call: begin(call, event("ADDED", 2)).reset() if len(rig.calls) == 1
               else begin(call, error(410)).send(b"", end=True))
    assert rig.connect().get(WATCH).body == event("ADDED", 2) + error(410)
    assert sorted(call.query["resourceVersion"] for call in rig.calls) in (
        ["1", "2", "2"], ["1", "2", "2", "2"])


@pytest.mark.parametrize("status", [410, 429, 500, 504])
@pytest.mark.parametrize("as_event", [False, True], ids=["status", "event"])
def test_a_backend_that_cannot_continue_a_watch_is_passed_over(rig, status, as_event):
    response = watch_and_lose(rig, WATCH, b"")
    if as_event:
        begin(rig.next_call(), error(status))
    else:
        rig.next_call().respond(status, b"{}", {"retry-after": "1"})
    begin(rig.next_call(), event("ADDED", 2)).send(b"", end=True)
    assert response.wait_complete().body == event("ADDED", 2)


def test_a_new_watch_too_passes_over_a_history_that_is_too_short(rig):
    rig.hold()
    response = rig.connect().start("GET", WATCH)
    forgetful = begin(rig.next_call(), error(410))
    call = begin(rig.next_call(), event("ADDED", 2))
    assert rig.owner(call) is not rig.owner(forgetful)
    call.send(b"", end=True)
    assert response.wait_complete().body == event("ADDED", 2)


def test_a_watch_that_ends_after_a_goaway_continues(rig):
    rig.hold()
    response = rig.connect().start("GET", WATCH)
    first = begin(rig.next_call(), event("ADDED", 2))
    first.connection.goaway()
    first.send(b"", end=True)
    second = begin(rig.next_call(), event("ADDED", 3))
    assert second.query["resourceVersion"] == "2"
    second.send(b"", end=True)
    assert response.wait_complete().body == event("ADDED", 2) + event("ADDED", 3)


def test_no_compression_is_asked_for_since_it_would_hide_the_events(rig):
    rig.hold()
    rig.connect().start("GET", WATCH, {"accept-encoding": "gzip"})
    assert rig.next_call().header("accept-encoding") is None


def test_the_backend_that_has_been_up_longest_is_preferred(new_rig):
    rig = new_rig(backends=3, dead=2)
    first, older, newer = rig.backends
    rig.handle(begin)
    for _ in range(4):
        rig.connect().open("GET", WATCH)
    rig.wait_probes(first, 3)
    for backend in older, newer:
        rig.admit(backend)
    first.kill()
    rig.wait(lambda: len(older.calls + newer.calls) >= 4, "the watches to move")
    assert newer.calls == []


def test_a_quiet_watch_learns_a_version_that_a_restarted_backend_can_serve(new_rig):
    rig = new_rig(dead=1)
    first, restarted = rig.backends

    def quiet(call):
        """An apiserver sends a bookmark just before a watch times out."""
        begin(call)
        if int(call.query["timeoutSeconds"]) < 10:
            call.send(event("BOOKMARK", 50))

    first.handler = quiet
    restarted.handler = lambda call: begin(
        call, event("ADDED", 51) if call.query["resourceVersion"] == "50" else error(410))
    watch = rig.connect().open("GET", WATCH + "&timeoutSeconds=600")
    rig.wait_probes(first, 3)
    rig.admit(restarted)
    rig.wait_count("watch_resumptions", "refresh")
    rig.wait_probes(first, 2)
    first.kill()
    assert watch.wait_events(1) and watch.body == event("ADDED", 51)


def go_away_and_stop_listening(backend):
    backend.stop_listening()
    backend.goaway()


@pytest.mark.parametrize("fault, reason", [
    (lambda backend: backend.health.update({"/readyz": STOPPING}), "stopping"),
    (go_away_and_stop_listening, "stopping"),
    (lambda backend: backend.health.update({"/readyz": ETCD_FAILED}), "unready")],
    ids=["shutdown-check", "goaway-and-refusal", "cut-off-from-etcd"])
def test_watches_leave_a_backend_that_still_holds_them(new_rig, fault, reason):
    rig = new_rig({"health": {"evacuate_after": "300ms"}}, standby=1)
    leaving, staying = rig.backends
    leaving.handler, staying.handler = begin, (history := History())
    client = rig.connect()
    watches = [client.open("GET", WATCH) for _ in range(5)]
    log = client.open("GET", PODS + "/a/log?follow=true")
    rig.admit(staying)
    history.change()
    fault(leaving)
    assert all(watch.wait_events(1) and watch.body == history.since(1) for watch in watches)
    assert all(call.abandoned.wait(30) for call in leaving.calls[:5])
    assert rig.count("watch_resumptions", reason) == 5
    leaving.calls[5].send(b"last line\n", end=True)
    assert log.wait_complete().body == b"last line\n"


def test_a_watch_waits_for_its_only_backend_to_come_back(new_rig):
    rig = new_rig({"timeouts": {"watch_resume": "1m"}}, backends=1)
    backend, = rig.backends
    rig.handle(history := History())
    watch = rig.connect().open("GET", WATCH)
    for changes in 1, 2:
        backend.kill()
        rig.wait_state("down", backend)
        history.change()
        backend.start()
        assert watch.wait_events(changes) and watch.body == history.since(1)


def test_moves_are_paced(new_rig):
    rig = new_rig({"limits": {"watch_moves_per_second": 100}}, standby=1)
    dying, surviving = rig.backends
    dying.handler = begin
    surviving.handler = lambda call: begin(call, event("ADDED", 2))
    client = rig.connect()
    watches = [client.open("GET", WATCH) for _ in range(220)]
    rig.admit(surviving)
    start = time.monotonic()
    dying.kill()
    assert all(watch.wait_events(1) for watch in watches)
    assert time.monotonic() - start > 1


def test_a_stalled_client_loses_nothing_in_a_move(rig):
    rig.hold()
    events = {version: event("ADDED", version, note="x" * 10_000) for version in range(2, 300)}
    response = rig.connect().start("GET", WATCH, stalled=True)
    call = begin(rig.next_call(), b"".join(events[each] for each in range(2, 108)))
    response.wait_size(1 << 20)
    rig.handle(lambda call: begin(call).send(b"".join(
        events[each] for each in events if each > int(call.query["resourceVersion"])), end=True))
    call.connection.close()
    response.resume()
    assert (response.wait_complete().body == b"".join(events.values())) is True


@pytest.mark.parametrize("seconds", [2**31 - 1, 0])
def test_a_watch_with_no_end_in_sight_resumes(rig, seconds):
    watch_and_lose(rig, f"{WATCH}&timeoutSeconds={seconds}", event("ADDED", 2))
    assert rig.next_call().query["resourceVersion"] == "2"
