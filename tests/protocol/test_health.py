"""Probes, their options, and failing open."""

import pytest

from support import pki
from support.backend import ETCD_FAILED, READY, STARTING, STOPPING, Backend, hold
from support.checks import assert_our_error
from support.rig import PODS
from support.watches import begin, event

WATCH = PODS + "?watch=1&resourceVersion=1"


def servers(rig, requests=20):
    client = rig.connect()
    return {client.get(PODS).header("x-backend") for _ in range(requests)}


def test_probes_use_an_unprivileged_name_on_a_connection_of_their_own(rig):
    backend = rig.backends[0]
    servers(rig)
    rig.wait_probes(backend)
    probe = backend.probes[-1]
    assert (probe.connection.protocol, probe.connection.client) == ("h2", "front-proxy-client")
    assert probe.values("x-remote-user") == ["kubefront:probe"]
    assert "system:masters" not in probe.values("x-remote-group")
    assert probe.connection not in {call.connection for call in backend.calls}
    rig.wait(lambda: probe.connection.session.pings >= 2, "PINGs")
    rig.wait(lambda: rig.proxy.each_backend("version") == ["v1.34.3"] * 2, "the versions")


@pytest.mark.parametrize("answer, state, check", [
    (ETCD_FAILED, "unready", "etcd"), (STARTING, "starting", "poststarthook"),
    (STOPPING, "stopping", "shutdown")], ids=["etcd", "starting", "stopping"])
def test_a_failing_backend_gets_no_requests_until_it_recovers(rig, answer, state, check):
    sick, well = rig.backends
    sick.health["/readyz"] = answer
    rig.wait_state(state, sick)
    assert check in rig.proxy.backend(sick.address)["reason"]
    assert servers(rig) == {well.address}
    sick.health["/readyz"] = READY
    rig.wait(lambda: sick.address in servers(rig), "the backend to be used again")


def test_a_failed_check_alone_cuts_no_stream(rig):
    rig.hold()
    client = rig.connect()
    for target in WATCH, PODS + "/a/log?follow=true":
        response = client.start("GET", target)
        call = begin(rig.next_call())
        backend = rig.owner(call)
        backend.health["/readyz"] = ETCD_FAILED
        rig.wait_state("unready", backend)
        call.send(event("ADDED", 2))
        assert response.wait_events(1) and call.open
        backend.health["/readyz"] = READY
        rig.wait_state("ready", backend)


def test_when_every_check_fails_those_that_answer_are_used(new_rig):
    rig = new_rig({"health": {"evacuate_after": "200ms"}}, backends=3)
    stalled, starting, stopping = rig.backends
    starting.health["/readyz"], stopping.health["/readyz"] = STARTING, STOPPING
    rig.wait_state("starting", starting)
    rig.wait_state("stopping", stopping)
    stalled.handler = begin
    watch = rig.connect().open("GET", WATCH)
    call = stalled.next_call()
    stalled.handler = stalled.echo
    stalled.health["/readyz"] = ETCD_FAILED
    rig.wait(lambda: rig.proxy.status()["failing_open"], "failing open")
    rig.wait_probes(stalled, 6)
    assert servers(rig) == {stalled.address}
    assert rig.proxy.admin("/readyz")[0] == 200
    assert "failing open" in rig.proxy.log().lower()
    call.send(event("ADDED", 2))
    assert watch.wait_events(1) and call.open

    stalled.health["/readyz"] = STARTING
    rig.wait_state("starting", stalled)
    assert_our_error(rig.connect().get(PODS), 503, retry_after="1")
    assert rig.proxy.admin("/readyz")[0] == 503
    assert starting.calls == stopping.calls == []


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_probe_removes_a_backend_only_while_another_accepts_it(rig, status):
    refusing = rig.backends[0]
    refusing.health["/readyz"] = (status, "no")
    rig.wait_state("unverified", refusing)
    rig.wait_probes(refusing)
    assert refusing.address not in servers(rig, 40)
    for backend in rig.backends:
        backend.health["/readyz"] = (status, "no")
    rig.wait_state("ready", *rig.backends)
    rig.wait_probes(refusing)
    assert refusing.address in servers(rig, 40)
    assert not rig.proxy.status()["failing_open"]
    assert any(str(status) in line and refusing.address in line
               for line in rig.proxy.log().splitlines())


def test_healthz_is_asked_where_readyz_is_missing(new_rig):
    rig = new_rig(backends=1)
    old, = rig.backends
    old.health = {"/healthz": ETCD_FAILED}
    rig.wait(lambda: "etcd" in rig.proxy.backend(old.address)["reason"], "the answer of /healthz")
    old.health = {"/healthz": READY}
    rig.wait_state("ready", old)


def test_path_rise_and_fall_are_obeyed(new_rig):
    rig = new_rig({"health": {"path": "/healthz?exclude=etcd", "rise": 3, "fall": 4}}, backends=1)
    backend, = rig.backends
    checks = []
    backend.probe_handler = lambda call: (
        backend.answer_probe(call) if call.path == "/version" else checks.append(call))

    def state_after(*answers):
        for status, text in answers:
            rig.wait(lambda: checks, "a check").pop().respond(status, text.encode())
        assert rig.wait(lambda: checks, "a check")[0].target == "/healthz?exclude=etcd"
        return rig.proxy.backend(backend.address)["state"]

    assert state_after(*[ETCD_FAILED] * 3, READY, *[ETCD_FAILED] * 3) == "ready"
    assert state_after(ETCD_FAILED) == "unready"
    assert state_after(READY, READY) == "unready"
    assert state_after(READY) == "ready"


def test_a_slow_check_makes_a_backend_unready_but_not_frozen(new_rig):
    rig = new_rig({"health": {"timeout": "400ms", "frozen_after": "600ms"}})
    slow = rig.backends[0]
    slow.probe_handler = hold
    rig.wait_state("unready", slow)
    slow.behave()
    rig.wait_state("ready", slow)


def test_we_start_with_no_backend_and_use_the_first_that_comes(new_rig):
    rig = new_rig(dead=2)
    assert (rig.proxy.admin("/healthz")[0], rig.proxy.admin("/readyz")[0]) == (200, 503)
    client = rig.connect()
    assert_our_error(client.get(PODS), 503, retry_after="1")
    rig.backends[1].start()
    rig.wait(lambda: client.get(PODS).status == 200, "the backend to be used")
    assert rig.proxy.admin("/readyz")[0] == 200


@pytest.mark.parametrize("certificate", [
    lambda ca: pki.authority().server(), lambda ca: ca.server(["node-1", "127.0.0.1"]),
    lambda ca: ca.server(valid=(-100, -10))], ids=["foreign", "a-kubelet's", "expired"])
def test_a_backend_that_is_no_apiserver_is_told_nothing(new_rig, certificate):
    rig = new_rig(backends=1)
    with Backend(rig.pki, certificate=certificate(rig.pki.ca)) as impostor:
        assert rig.proxy.reload({"backends": [impostor.address]})
        rig.wait_state("down", impostor)
        assert "certificate" in rig.proxy.backend(impostor.address)["reason"]
        assert rig.connect(certificate=None, token="secret").get(PODS).status == 503
        assert impostor.calls == impostor.probes == []
