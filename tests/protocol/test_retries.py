"""A request moves to another backend on evidence that this is safe, and only then."""

import json

import pytest

from support import http2
from support.checks import assert_our_error
from support.rig import PODS

BODY = b"x" * 300_000
SHUTTING_DOWN = json.dumps({
    "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
    "message": "apiserver is shutting down", "reason": "ServiceUnavailable", "code": 503}).encode()


def shutdown_503(call):
    call.respond(503, SHUTTING_DOWN, {"retry-after": "1", "content-type": "application/json"})


def shutdown_429(call):
    call.respond(429, b"The apiserver is shutting down, please try again later.\n",
                 {"retry-after": "5", "content-type": "text/plain; charset=utf-8"})


def refuse(call):
    call.reset(http2.REFUSED_STREAM)


def go_away_before(call):
    call.connection.goaway(max(call.stream_id - 2, 0))


def close(call):
    call.wait_complete().connection.close()


def go_away_after(call):
    if call.connection.protocol == "h2":
        call.wait_complete().connection.goaway()
    close(call)


LOSSES = {"close": close, "goaway-and-close": go_away_after,
          "tcp-reset": lambda call: call.wait_complete().connection.close(reset=True),
          "stream-reset": lambda call: call.wait_complete().reset(http2.PROTOCOL_ERROR)}


def assert_moved(rig, response, body):
    assert (response.status, response.body == body) == (200, True)
    assert [len(backend.calls) for backend in rig.backends] == [1, 1]


@pytest.mark.parametrize("fault", ["connect", "handshake"])
def test_a_write_that_was_never_sent_moves(new_rig, fault):
    rig = new_rig({"health": {"interval": "1m"}})
    broken, working = rig.backends
    if fault == "connect":
        broken.stop_listening()
    else:
        broken.refuse_handshakes = True
    for certificate in rig.alice, None:
        client = rig.connect(certificate=certificate)
        assert all(client.request("POST", PODS, body=BODY).body == BODY for _ in range(3))
    assert (len(broken.calls), len(working.calls)) == (0, 6)
    assert rig.count("retries", "not_sent") > 0


@pytest.mark.parametrize("fault", [refuse, go_away_before])
def test_a_write_that_was_refused_moves(rig, protocol, fault):
    before = rig.count("retries", "refused")
    rig.fail_once(fault)
    assert_moved(rig, rig.connect(protocol).request("POST", PODS, body=BODY), BODY)
    assert rig.count("retries", "refused") == before + 1


@pytest.mark.parametrize("fault", [shutdown_503, shutdown_429])
def test_a_write_that_a_stopping_apiserver_turned_away_moves(rig, pairing, fault):
    before = rig.count("retries", "shutdown_reply")
    rig.fail_once(fault)
    assert_moved(rig, rig.paired(pairing).request("POST", PODS, body=BODY), BODY)
    assert rig.count("retries", "shutdown_reply") == before + 1


def test_a_write_moves_in_the_middle_of_its_upload(rig, protocol):
    rig.hold()
    response = rig.connect(protocol).start("POST", PODS, body=b"first ", end=False)
    refuse(rig.next_call().wait_size(6))
    second = rig.next_call()
    response.send(b"second", end=True)
    second.respond(201, second.wait_complete().body)
    assert response.wait_complete().body == b"first second"


@pytest.mark.parametrize("fault, status", [(shutdown_503, 503), (shutdown_429, 429)])
def test_a_pod_cannot_pose_as_a_stopping_apiserver(rig, fault, status):
    rig.handle(fault)
    assert rig.connect().request("POST", PODS + "/a/proxy/pay", body=b"1").status == status
    assert len(rig.calls) == 1
    assert rig.proxy.each_backend("usable") == [True, True]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_read_survives_the_loss_of_its_connection(rig, pairing, loss):
    before = rig.count("retries")
    rig.fail_once(LOSSES[loss])
    assert rig.paired(pairing).get(PODS).status == 200
    assert [len(backend.calls) for backend in rig.backends] == [1, 1]
    assert rig.count("retries") == before + 1


@pytest.mark.parametrize("loss", LOSSES)
def test_a_write_of_unknown_fate_is_never_sent_again(rig, pairing, loss):
    client = rig.paired(pairing)
    for _ in range(2):
        client.get(PODS)  # so that the write meets a reused connection
    rig.fail_once(LOSSES[loss])
    assert_our_error(client.request("POST", PODS, body=b"{}"), 502)
    assert client.get(PODS).status == 200
    assert [call.method for call in rig.calls].count("POST") == 1


APPLY = {"content-type": "application/apply-patch+yaml"}


def test_an_apply_is_repeated_only_by_choice(rig, new_rig):
    rig.fail_once(close)
    assert_our_error(rig.connect().request("PATCH", PODS + "/a", APPLY, BODY), 502)

    chosen = new_rig({"retry_apply": True})
    chosen.fail_once(close)
    assert_moved(chosen, chosen.connect().request("PATCH", PODS + "/a", APPLY, BODY), BODY)
    for method, path, headers in [("PATCH", "/a", {"content-type": "application/merge-patch+json"}),
                                  ("POST", "", APPLY), ("PATCH", "/a/proxy/pay", APPLY)]:
        chosen.fail_once(close)
        assert_our_error(chosen.connect().request(method, PODS + path, headers, b"{}"), 502)


def test_an_apply_that_fails_everywhere_is_still_of_unknown_fate(new_rig):
    rig = new_rig({"retry_apply": True})
    rig.hold()
    response = rig.connect().start("PATCH", PODS + "/a", APPLY, b"{}")
    close(rig.next_call())
    refuse(rig.next_call())
    assert_our_error(response.wait_complete(), 502)


def test_a_refusal_after_the_answer_has_begun_proves_nothing(rig):
    def begin_and_refuse(call):
        call.send_head(503, {"retry-after": "1"})  # held back, since it may mean a shutdown
        refuse(call)

    rig.fail_once(begin_and_refuse)
    assert rig.connect().start("POST", PODS, body=b"{}").wait_head().status in (502, 503)
    assert len(rig.calls) == 1


@pytest.mark.parametrize("method, target, body", [
    ("DELETE", PODS + "/a", b""), ("PUT", PODS + "/a", b"{}"), ("PATCH", PODS + "/a", b"{}"),
    ("GET", PODS, b"a body"), ("GET", PODS + "/a/exec?command=reboot", b""),
    ("GET", PODS + "/a/%65xec", b""), ("GET", PODS + "/a/attach", b""),
    ("GET", PODS + "/a/portforward", b""), ("GET", PODS + "/a/proxy/pay", b""),
    ("GET", "/api/v1/proxy/nodes/a/run", b"")])
def test_whatever_may_run_something_counts_as_a_write(rig, method, target, body):
    rig.fail_once(LOSSES["stream-reset"])
    assert_our_error(rig.connect().request(method, target, body=body), 502)
    assert len(rig.calls) == 1


@pytest.mark.parametrize("status", [404, 410, 429, 500, 502, 503, 504])
def test_any_other_answer_is_relayed(rig, status):
    rig.handle(lambda call: call.respond(status, b"etcd is slow", {"retry-after": "1"}))
    response = rig.connect().get(PODS)
    assert (response.status, response.body) == (status, b"etcd is slow")
    assert (response.header("retry-after"), len(rig.calls)) == ("1", 1)


@pytest.mark.parametrize("method, fault", [("GET", close), ("POST", refuse)])
def test_each_backend_is_tried_once(rig, protocol, method, fault):
    rig.handle(fault)
    assert_our_error(rig.connect(protocol).request(method, PODS), 503, retry_after="1")
    assert [len(backend.calls) for backend in rig.backends] == [1, 1]


def test_with_no_backend_the_answer_invites_a_retry(rig, protocol):
    for backend in rig.backends:
        backend.kill()
    rig.wait_state("down", *rig.backends)
    client = rig.connect(protocol)
    assert_our_error(client.get(PODS), 503, retry_after="1")
    assert_our_error(client.get(PODS + "?watch=true"), 429, retry_after="1")
    assert_our_error(client.request("POST", PODS, body=b"{}"), 503, retry_after="1")


def test_goaway_retires_a_connection_and_not_its_backend(rig):
    def answer_and_go_away(call):
        call.connection.goaway()
        rig.owner(call).echo(call)

    rig.handle(answer_and_go_away)
    client = rig.connect()
    bodies = [b"%d" % number for number in range(10)]
    assert [client.request("POST", PODS, body=body).body for body in bodies] == bodies
    assert sorted(call.body for call in rig.calls) == bodies
    assert rig.proxy.each_backend("state") == ["ready", "ready"]
    assert all(call.connection.ended.wait(30) for call in rig.calls)


def test_a_lone_backends_goaway_fails_no_write(new_rig):
    rig = new_rig(backends=1)
    rig.fail_once(go_away_before)
    assert rig.connect().request("POST", PODS, body=b"once").body == b"once"


def test_a_write_that_times_out_gets_a_504(new_rig):
    rig = new_rig({"timeouts": {"response": "300ms"}})
    client = rig.connect()
    # With its connection open, the write leaves before the deadline however slow the machine is.
    rig.wait(lambda: client.get(PODS) and all(backend.calls for backend in rig.backends),
             "a connection to each backend")
    rig.hold()
    assert_our_error(client.request("POST", PODS, body=b"{}"), 504)
    (write,) = rig.wait(lambda: [call for call in rig.calls if call.method == "POST"], "the write")
    assert write.abandoned.wait(30)


@pytest.mark.parametrize("limit", ["replay_body_bytes", "replay_total_bytes"])
def test_a_body_too_large_to_keep_still_passes_but_cannot_move(new_rig, limit):
    rig = new_rig({"limits": {limit: 100_000}})
    client = rig.connect()
    assert client.request("POST", PODS, body=BODY).body == BODY
    rig.fail_once(lambda call: refuse(call.wait_complete()))
    assert_our_error(client.request("POST", PODS, body=BODY), 503, retry_after="1")
    assert len(rig.calls) == 2
    assert rig.count("refusals", limit) > 0
    rig.fail_once(refuse)
    assert client.request("POST", PODS, body=b"small").body == b"small"


def test_an_outage_cannot_multiply_the_load(new_rig):
    rig = new_rig({"limits": {"retries_per_second": 1}})
    rig.handle(LOSSES["stream-reset"])
    client = rig.connect()
    for response in [client.start("GET", PODS) for _ in range(100)]:
        assert_our_error(response, 503, retry_after="1")
    assert 100 < len(rig.calls) < 150
    assert rig.count("refusals", "retries_per_second") > 50


def test_a_request_that_was_never_run_needs_no_retry_budget(new_rig):
    rig = new_rig({"limits": {"retries_per_second": 0}})
    client = rig.connect()
    rig.fail_once(refuse)
    assert_moved(rig, client.request("POST", PODS, body=b"{}"), b"{}")
    rig.fail_once(LOSSES["stream-reset"])
    assert_our_error(client.get(PODS), 503, retry_after="1")
