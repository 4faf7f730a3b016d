"""Passthrough mode: TLS goes through untouched."""

import random

import pytest

from support.backend import ETCD_FAILED
from support.checks import identity
from support.rig import HEALTH, PODS

CONFIG = {"mode": "passthrough"}


def backend_of(client):
    return client.get(PODS).header("x-backend")


def client_on(rig, backend):
    return rig.wait(lambda: backend_of(client := rig.connect()) == backend.address and client,
                    "a connection to that backend")


def test_both_certificates_and_all_headers_reach_the_other_end(rig, protocol):
    client = rig.connect(protocol)
    client.get(PODS, {"x-remote-user": "mine"})
    call, = rig.calls
    assert client.wire.peer_certificate == rig.pki.apiserver.certificate
    assert (call.connection.protocol, call.connection.client) == (protocol, "alice")
    assert identity(call) == [("x-remote-user", "mine")]


def test_large_bodies_cross_both_ways(rig, protocol):
    body = random.Random(1).randbytes(12 << 20)
    assert (rig.connect(protocol).request("PUT", PODS, body=body).body == body) is True


def test_a_new_connection_goes_where_there_are_fewest(rig):
    clients = [(backend_of(client := rig.connect()), client) for _ in range(8)]
    assert rig.proxy.each_backend("open_tunnels") == [4, 4]
    emptied = rig.backends[0].address
    for address, client in clients:
        if address == emptied:
            client.close()
    rig.wait(lambda: rig.proxy.backend(emptied)["open_tunnels"] == 0, "the closes")
    assert [backend_of(rig.connect()) for _ in range(4)] == [emptied] * 4


def test_a_refused_connection_moves_to_another_backend(rig):
    rig.backends[0].stop_listening()
    assert {backend_of(rig.connect()) for _ in range(6)} == {rig.backends[1].address}


def test_an_unready_backend_gets_no_new_connection(rig):
    sick, well = rig.backends
    sick.health["/readyz"] = ETCD_FAILED
    rig.wait_state("unready", sick)
    assert {backend_of(rig.connect()) for _ in range(6)} == {well.address}


def test_with_no_backend_a_connection_is_closed(rig):
    for backend in rig.backends:
        backend.kill()
    with pytest.raises(ConnectionError):
        rig.connect()


def test_a_frozen_backends_connections_are_closed(new_rig):
    rig = new_rig(CONFIG)
    client = client_on(rig, rig.backends[0])
    rig.backends[0].freeze()
    # Only for this step, since a slow test machine makes the other backend look frozen too.
    assert rig.proxy.reload({"health": {**HEALTH, "frozen_after": "1s", "dead_after": "2s"}})
    client.wait_ended()
    assert rig.proxy.reload({"health": HEALTH})
    rig.wait_state("ready", rig.backends[1])
    assert backend_of(rig.connect()) == rig.backends[1].address


def test_connections_leave_a_backend_that_alone_stays_unready(new_rig):
    rig = new_rig({**CONFIG, "health": {"evacuate_after": "200ms"}})
    leaving, staying = (client_on(rig, backend) for backend in rig.backends)
    rig.backends[0].health["/readyz"] = ETCD_FAILED
    leaving.wait_ended()
    assert backend_of(staying) == rig.backends[1].address


def test_without_a_pki_probes_are_anonymous_and_a_401_means_alive(new_rig):
    rig = new_rig({**CONFIG, "pki": None}, backends=1)
    backend, = rig.backends
    backend.health["/readyz"] = (401, "Unauthorized")
    rig.wait_probes(backend)
    assert {(probe.connection.protocol, probe.connection.client, *identity(probe))
            for probe in backend.probes} == {("http/1.1", None)}
    assert backend_of(rig.connect()) == backend.address
