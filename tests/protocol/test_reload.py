"""SIGHUP under load: no request fails and no watch is cut."""

import contextlib

import pytest

from support import netns
from support.backend import Backend
from support.ports import accepts, free_address
from support.proxy import binary
from support.rig import PAIRINGS, PODS
from support.steady import SteadyLoad
from support.watches import History

WATCH = PODS + "?watch=1&resourceVersion=1"


@contextlib.contextmanager
def under_load(rig):
    """Yields a function that reloads, and lets traffic and events pass before it returns."""
    history = History()
    rig.handle(lambda call: history(call) if "watch" in call.query else rig.owner(call).echo(call))
    watches = [rig.paired(pairing).open("GET", WATCH) for pairing in PAIRINGS * 2]

    def reload(changes=None):
        history.change()
        succeeded = rig.proxy.reload(changes)
        history.change()
        load.progress()
        return succeeded

    with SteadyLoad(rig, [rig.paired(pairing) for pairing in PAIRINGS]) as load:
        yield reload
    history.change()
    for watch in watches:
        assert watch.wait_events(history.version - 1) and watch.body == history.since(1)


def test_backends_come_and_go(new_rig):
    rig = new_rig({"workers": 2})
    removed, kept = rig.backends
    rig.backends.append(added := Backend(rig.pki))
    with under_load(rig) as reload:
        assert reload({"backends": [kept.address, added.address]})
        rig.wait(lambda: added.calls, "the new backend to be used")
        rig.wait(lambda: all(each.ended.is_set() for each in removed.connections),
                 "the removed backend to be left alone")
        assert rig.count("watch_resumptions", "removed") > 0
        assert reload({"backends": [removed.address]})
    rig.wait(lambda: rig.proxy.each_backend("address") == [removed.address], "the list to shrink")


def test_a_removed_backend_finishes_its_requests_and_tunnels(new_rig):
    rig = new_rig(dead=1)
    removed, kept = rig.backends
    rig.hold()
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    write = rig.connect().start("POST", PODS)
    write_call = rig.next_call()
    tunnel = rig.connect("http/1.1").start("GET", PODS + "/a/exec", upgrade)
    tunnel_call = rig.next_call()
    tunnel_call.send_head(101, upgrade)
    kept.behave()
    assert rig.proxy.reload({"backends": [kept.address]})
    rig.wait_state("ready", kept)
    assert rig.connect().get(PODS).header("x-backend") == kept.address
    write_call.respond(201)
    tunnel_call.send(b"open")
    assert (write.wait_complete().status, tunnel.wait_size(4).body) == (201, b"open")


def test_listeners_limits_and_certificates_change(new_rig):
    rig = new_rig({"workers": 2})
    old, new = rig.proxy.address, free_address()
    with under_load(rig) as reload:
        assert reload({"listen": [old, new], "limits": {"url_bytes": 1024}})
        assert rig.connect(address=new).get("/" + "x" * 2000).status == 414
        rig.renew_certificates()
        assert reload({"listen": [new], "limits": None})
        assert not accepts(old)
        client = rig.connect(address=new)
        assert client.get("/" + "x" * 2000).status == 200
        assert client.wire.peer_certificate == rig.pki.serving.certificate


def test_a_listener_widens_to_every_address_on_its_port(new_rig):
    with netns.isolated():
        rig = new_rig(backends=1)
        assert rig.proxy.reload({"listen": f"0.0.0.0:{rig.proxy.port}"})
        assert rig.connect(address=f"127.0.0.2:{rig.proxy.port}").get(PODS).status == 200
        assert rig.proxy.reload({"listen": rig.proxy.address})
        assert rig.connect().get(PODS).status == 200
        assert not accepts(f"127.0.0.2:{rig.proxy.port}")


def test_a_bad_file_is_reported_and_changes_nothing(new_rig):
    rig = new_rig()
    backends = [backend.address for backend in rig.backends]
    unused = free_address()
    with under_load(rig) as reload:
        assert not reload({"backends": backends[:1], "bakends": []})
        rig.wait(lambda: "bakends" in rig.proxy.log(), "the report")
        # The second address is taken.
        assert not reload({"bakends": None, "listen": [unused, backends[0]]})
        assert not accepts(unused)
        (rig.pki.folder / "server.key").write_text("not a key")
        rig.wait(lambda: rig.proxy.status()["failed_reloads"] >= 3, "the key to be refused")
        assert not reload({"listen": rig.proxy.address})
        assert rig.proxy.each_backend("address") == sorted(backends)
        assert rig.connect().get(PODS).status == 200


@pytest.mark.parametrize("mode", ["terminate", "passthrough"])
def test_workers_share_no_data_unguarded(new_rig, mode):
    """ThreadSanitizer's reports fail the test when kubefront stops."""
    rig = new_rig({"workers": 4, "mode": mode, "log": {"access": "stderr"}}, backends=3,
                  executable=binary("KUBEFRONT_TSAN"))
    addresses = [backend.address for backend in rig.backends]
    rig.backends.append(spare := Backend(rig.pki))
    with under_load(rig) as reload:
        for turn in range(3):
            rig.renew_certificates()
            removable = addresses[turn % 2:] if mode == "terminate" else addresses
            assert reload({"backends": removable + [spare.address] * (turn == 2),
                           "limits": {"url_bytes": 4096 + turn}})
            for number in range(6):
                for options in {}, {"certificate": None, "token": f"token-{number % 2}"}:
                    with rig.connect(**options) as client:
                        assert client.get(PODS).status == 200
            assert rig.proxy.admin("/metrics")[0] == 200
    rig.backends[2].kill()
    assert all(rig.connect().get(PODS).status == 200 for _ in range(8))
