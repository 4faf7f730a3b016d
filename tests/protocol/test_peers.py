"""Several instances act as one."""

import itertools
import json
import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.control import command, command_json, rules
from support.fleet import Fleet, answering, held, instance, skewed, wait_linked
from support.pki import DAY, Pki
from support.ports import free_address
from support.proxy import upgraded
from support.rig import PODS
from support.wait import wait_for

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as running:
        yield running


def open_tunnel(rig, proxy):
    """Gives the backend's side of it."""
    rig.hold()
    rig.connect("http/1.1", address=proxy.address).start("GET", PODS + "/a/exec", UPGRADE)
    call = rig.next_call()
    call.send_head(101, UPGRADE)
    return call


def test_a_command_holds_on_all_when_it_returns_with_every_backend_frozen(fleet):
    first, second = fleet.proxies
    drained = fleet.rig.backends[0].address
    for backend in fleet.rig.backends:
        backend.freeze()
    said = command(second, "block", "--user", "alice").stdout
    assert all(address in said.splitlines()[-1] for address in fleet.addresses)
    assert [fleet.get(each) for each in fleet.proxies] == [403, 403]
    throttle = command_json(first, "throttle", "--user", "bob", "--rate", "1")["name"]
    command(first, "drain", drained)
    block, = {rule["name"] for rule in rules(first)} - {throttle}
    assert held(first) == held(second) == {block, throttle, drained}
    assert "rule learnt from another process" in first.log()

    command(first, "unblock", block)
    command(second, "unthrottle", throttle)
    command(second, "undrain", drained)
    assert held(first) == held(second) == set()
    for backend in fleet.rig.backends:
        backend.behave()


def test_an_instance_that_is_away_is_named_and_then_catches_up_and_undoes_nothing(fleet):
    first, second = fleet.proxies
    fleet.block_alice(first)
    second.daemon.kill()
    for arguments in ("unblock", "--user", "alice"), ("block", "--user", "bob"):
        done = command(first, *arguments, check=False)
        assert done.returncode == 1
        assert f"({second.address}) may not have the change" in done.stderr
    drain = command(first, "drain", fleet.rig.backends[0].address, check=False)
    assert drain.returncode == 1 and "idle:" not in drain.stdout
    for report in ["top"], ["rules"], ["certs", "clients"], ["status"]:
        done = command(first, *report)
        assert second.address in done.stdout + done.stderr, report
    assert "kubefront_peers_missing 1" in first.admin("/metrics")[1]

    second.start()
    assert held(second) == held(first) and len(held(first)) == 2
    assert [fleet.get(each) for each in fleet.proxies] == [200, 200]


def test_a_peer_that_hangs_holds_back_neither_traffic_nor_a_block(fleet):
    first, second = fleet.proxies
    with second.daemon.frozen(), ThreadPoolExecutor() as pool:
        block = pool.submit(command, first, "block", "--user", "alice", check=False)
        wait_for(lambda: fleet.get(first) == 403, "the block")
        assert not block.done()
        assert block.result().returncode == 1
    wait_for(lambda: fleet.get(second) == 403, "the peer to catch up")


def test_a_newcomer_that_names_one_peer_has_the_rules_before_it_serves_and_all_learn_of_it(fleet):
    first, second = fleet.proxies
    fleet.block_alice(first)
    third = instance(fleet.rig, [second.address])
    with ThreadPoolExecutor() as pool:
        earliest = pool.submit(wait_for, lambda: fleet.get(third), "an answer", interval=0.001)
        fleet.stack.enter_context(third)
        assert earliest.result() == 403
    wait_linked(first, second, third)

    # The first remembers it, although no file names it and the one that introduced it is gone.
    wait_for(lambda: third.address in Path(first.config["state_dir"], "state.json").read_text(),
             "the newcomer to be saved")
    for proxy in second, third, first:
        proxy.daemon.kill()
    first.start()
    assert {each["address"] for each in first.status()["instances"]} == {
        first.address, second.address, third.address}
    second.start()
    third.start()


def test_with_no_peer_it_serves_and_says_so(fleet):
    first, second = fleet.proxies
    fleet.block_alice(first)
    with first.daemon.frozen():
        second.daemon.kill()
        shutil.rmtree(second.config["state_dir"])
        second.start()
        assert fleet.get(second) == 200
        assert "NO PEER HAS ANSWERED" in second.log()
        assert "no peer has answered" in command(second, "status").stdout
    wait_for(lambda: fleet.get(second) == 403 and not second.status()["warnings"], "the rules")


def test_a_name_may_stand_for_a_peer_and_one_that_does_not_resolve_is_missing(new_rig):
    rig = new_rig()
    with instance(rig, [f"localhost:{rig.proxy.port}"]) as second:
        wait_linked(rig.proxy, second)
        assert second.status()["warnings"] == []
        assert second.reload({"peers": ["x" * 63 + ".invalid"]})
        assert "does not resolve" in wait_for(lambda: second.status()["warnings"])[0]


@pytest.mark.parametrize("skew", [-600, 600])
def test_a_clock_that_is_minutes_off_neither_brings_a_rule_back_nor_ends_it(new_rig, skew):
    rig = new_rig()
    with instance(rig, []) as first, instance(rig, [first.address], env=skewed(skew)) as second:
        assert abs(second.status()["now"] - first.status()["now"] - skew) < 60
        for setter, remover in itertools.permutations([first, second]):
            command(setter, "block", "--user", "alice", "--for", "5m")
            for proxy in first, second:
                listed = command_json(proxy, "rules")
                assert 200 < listed["rules"][0]["expires"] - listed["now"] <= 302
            command(remover, "unblock", "--user", "alice")
            assert held(first) == held(second) == set()


def test_a_drain_waits_for_every_instance_and_for_its_old_processes(fleet):
    first, second = fleet.proxies
    call = open_tunnel(fleet.rig, second)
    busy = fleet.rig.owner(call).address

    def still_waits(proxy):
        done = command(proxy, "drain", busy, "--timeout", "300ms", check=False)
        return done.returncode == 1 and "still has 1 tunnel" in done.stderr

    assert still_waits(first)
    with upgraded(second), upgraded(second):
        assert still_waits(first) and still_waits(second)
        assert first.status()["drains"][0]["finished"] == 0
        # A block reaches the old process too, and ends its tunnel.
        fleet.block_alice(first)
        assert second.daemon.wait() == 0
        assert command(first, "drain", busy).stdout.endswith(f"idle: {busy}\n")


def test_a_drain_lasts_until_no_instance_has_the_backend(fleet):
    first, second = fleet.proxies
    gone, kept = (backend.address for backend in fleet.rig.backends)
    command(first, "drain", gone)
    assert first.reload({"backends": [kept]})
    assert "differs from this instance" in wait_for(lambda: first.status()["warnings"])[0]
    assert "kubefront_peers_differing 1" in first.admin("/metrics")[1]
    assert held(second) == {gone}
    assert second.reload({"backends": [kept]})
    wait_for(lambda: all(each.status()["drains"][0]["ended"] for each in fleet.proxies), "its end")


def test_reports_cover_all_instances(fleet):
    first, second = fleet.proxies
    bob = fleet.rig.pki.ca.client("bob")
    command(first, "block", "--user", "bob")
    for proxy, count in (first, 2), (second, 3):
        alice = fleet.rig.connect(address=proxy.address)
        assert [alice.get(PODS).status for _ in range(count)] == [200] * count
    assert fleet.rig.connect(address=second.address, certificate=bob).get(PODS).status == 403

    callers = command_json(first, "top")["callers"]
    assert {each["user"]: each["requests"] for each in callers} == {"alice": 5, "bob": 1}
    assert [rule["refused"] for rule in rules(first)] == [1]
    certificates = command_json(first, "certs", "clients")["certificates"]
    assert sorted("bob" in each["subject"] for each in certificates) == [False, True]
    status = command_json(first, "status")
    assert sum(each["requests"] for each in status["backends"]) == 5
    assert [each["connections"] for each in status["instances"]] == [1, 2]
    assert status["connections"] == 3
    # The share of traffic, and so the safeguard, is that of all instances.
    traffic = command_json(first, "block", "--user", "bob")["traffic"]
    assert traffic["requests_per_second"]["matched"]
    assert "bob" not in json.dumps(first.status())


def test_a_throttle_divides_its_rate_between_instances_that_are_flooded(fleet):
    command(fleet.proxies[0], "throttle", "--user", "alice", "--rate", "20")

    def served_in_a_burst(client):
        return sum(each.wait_complete().status == 200
                   for each in [client.start("GET", PODS) for _ in range(60)])

    clients = [fleet.rig.connect(address=each.address) for each in fleet.proxies]
    with ThreadPoolExecutor() as pool:
        # Alone, each would serve at least its 20 a second, for as long as the others wait.
        wait_for(lambda: max(pool.map(served_in_a_burst, clients)) < 17, "the rate to be divided")
    wait_for(lambda: served_in_a_burst(clients[0]) >= 19, "the whole rate")


def offer_peer_protocol(rig, certificate, tmp_path):
    """What kubefront says after the handshake."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["kubefront-peer/1"])
    if certificate:
        context.load_cert_chain(*certificate.write(tmp_path, "offered"))
    with context.wrap_socket(socket.create_connection((rig.proxy.host, rig.proxy.port), 30)) as tls:
        try:
            return tls.recv(4096)
        except OSError:
            return b""


def test_only_a_front_proxy_certificate_of_our_name_makes_a_peer(new_rig, tmp_path):
    rig = new_rig()
    ca, front_ca = rig.pki.ca, rig.pki.front_proxy_ca
    for certificate in (None, ca.client("admin", ["system:masters"]), rig.pki.serving,
                        ca.client("front-proxy-client"), front_ca.client("metrics-server"),
                        front_ca.client("front-proxy-client", valid=(-2 * DAY, -DAY))):
        assert offer_peer_protocol(rig, certificate, tmp_path) == b""
    assert b'"hello"' in offer_peer_protocol(rig, front_ca.client("front-proxy-client"), tmp_path)
    # As when an apiserver is made to dial us: the certificate alone opens nothing.
    assert rig.connect(certificate=rig.pki.front_proxy).get("/rules").header("x-backend")


def test_it_tells_nothing_to_another_clusters_instance_or_to_an_apiserver(new_rig, tmp_path):
    rig = new_rig({"state_dir": tmp_path / "state"})
    command(rig.proxy, "block", "--user", "alice")
    other = Pki(tmp_path / "other", rig.pki.ca)
    with instance(rig, [rig.proxy.address], {"pki": other.folder}) as stranger:
        assert rig.proxy.reload({"peers": [stranger.address, rig.backends[0].address,
                                           free_address()]})
        wait_for(lambda: "not answered yet" not in str(rig.proxy.status()["instances"]), "dials")
        problems = {each["address"]: each["problem"] for each in rig.proxy.status()["instances"]}
        assert "not from a CA in our front-proxy-ca.crt" in problems[stranger.address]
        assert answering(rig.proxy) == answering(stranger) == 1
        assert held(stranger) == set()
    rig.backends[0].faults.clear()
