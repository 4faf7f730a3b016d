"""`block` and its kin as an operator meets them, and the state that they save."""

import json
import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import http1
from support.control import command, command_json, rules
from support.ports import free_address
from support.process import run
from support.proxy import binary, upgraded
from support.rig import PODS
from support.watches import begin

UPGRADE = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


@pytest.fixture
def state(tmp_path):
    """Its path is too long for a socket's address."""
    return tmp_path / ("long-" * 25) / "state"


@pytest.fixture
def rig(new_rig, state):
    return new_rig({"state_dir": state, "workers": 2})


def status(rig, **options):
    return rig.connect(**options).get(PODS).status


def open_tunnel(rig):
    rig.hold()
    response = rig.connect("http/1.1").start("POST", PODS + "/a/exec", UPGRADE)
    rig.next_call().connection.wire.send(http1.head("HTTP/1.1 101 Switching Protocols", UPGRADE))
    assert response.wait_head().status == 101
    return response


def test_commands_can_be_repeated_and_say_what_they_match(rig):
    alice, bob = rig.connect(), rig.connect(certificate=rig.pki.ca.client("bob"))
    for client in alice, alice, alice, bob:
        client.get(PODS)
    first = command_json(rig.proxy, "block", "--user", "alice", "--verb", "list,get")
    traffic = first["traffic"]["requests_per_second"]
    assert first["changed"] and 0 < traffic["matched"] < traffic["all"]
    again = command(rig.proxy, "block", "--verb", "get", "--verb", "LIST", "--user", "alice").stdout
    assert again.startswith(f"Kept rule {first['name']}: block --user alice --verb get --verb list")
    assert "% of the last 10 s of traffic" in again
    assert first["name"] in alice.get(PODS).json()["message"]
    assert bob.get(PODS).status == 200

    (rule,) = rules(rig.proxy)
    assert (rule["matched"], rule["refused"]) == (1, 1)
    selectors = rule["selectors"].split()
    assert not command_json(rig.proxy, "unthrottle", *selectors)["changed"]
    assert command_json(rig.proxy, "unblock", *selectors)["changed"]
    assert not command_json(rig.proxy, "unblock", *selectors)["changed"]
    assert alice.get(PODS).status == 200


def test_blocks_come_first_then_throttles_then_the_file(rig):
    assert rig.proxy.reload({"rules": [{"name": "all", "match": {}, "exempt": True}]})
    command(rig.proxy, "throttle", "--user", "alice", "--rate", "5")
    command(rig.proxy, "block", "--group", "developers")
    command(rig.proxy, "throttle", "--user", "alice", "--rate", "7", "--per", "address")
    assert [rule["action"] for rule in rules(rig.proxy)] == [
        "block", "throttle 7/s per address", "exempt"]
    assert status(rig) == 403


def test_counters_show_everywhere_and_outlive_a_reload(rig):
    rule = {"name": "no-pods", "match": {"user": "alice"}, "block": True}
    assert rig.proxy.reload({"rules": [rule]})
    assert status(rig) == 403
    assert rig.proxy.reload({"rules": [{"match": {"user": "bob"}, "block": True}, rule]})
    assert not rig.proxy.reload({"rules": [{"match": {"usr": "bob"}, "block": True}]})
    assert status(rig) == 403
    metrics = rig.proxy.admin("/metrics")[1]
    assert 'kubefront_rule_refused_total{rule="no-pods",count_only="false"} 2\n' in metrics
    assert "alice" not in metrics
    for name in "top", "status":
        shown = run([binary(), name, "--admin", rig.proxy.admin_address]).stdout
        assert "2 0 2 no-pods block - (file) --user alice" in " ".join(shown.split())


@pytest.mark.parametrize("arguments, code, text", [
    (["block"], 2, "say which requests"),
    (["throttle", "--user", "a"], 2, "give --rate"),
    (["throttle", "--user", "a", "--rate", "fast"], 1, "--rate: "),
    (["block", "--user", "a", "--for", "10"], 1, "--for: "),
    (["block", "--user", "a", "--verb", "lsit"], 1, "can never match"),
    (["block", "--user", "a\nb"], 1, "control character"),
    (["block", "--user", os.fsdecode(b"\xff")], 1, "not UTF-8"),
    (["block", "--certificate", "missing.crt"], 1, "neither a certificate's file"),
    (["block", "--group", "system:nodes"], 1, "all nodes; narrow it"),
    (["throttle", "--verb", "list", "--rate", "1"], 1, "all administrators; narrow it"),
])
def test_a_mistake_changes_nothing(rig, arguments, code, text):
    refused = command(rig.proxy, *arguments, check=False)
    assert refused.returncode == code and text in refused.stderr
    assert rules(rig.proxy) == []


def test_an_address_that_all_nodes_are_behind_needs_force(rig):
    node = rig.connect(certificate=rig.pki.ca.client("system:node:a", ["system:nodes"]))
    rig.handle(begin)
    node.open("GET", PODS + "?watch=1")
    assert "--force" in command(rig.proxy, "block", "--address", "127.0.0.1", check=False).stderr
    command(rig.proxy, "block", "--address", "127.0.0.1", "--force")
    assert node.get(PODS).status == 403


def test_a_block_ends_by_itself_and_each_change_is_logged(rig):
    assert rig.proxy.reload({"log": {"level": "error"}})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: command(rig.proxy, "block", "--user", f"user-{n}",
                                        env={**os.environ, "SUDO_USER": "jane"}), range(25)))
    command(rig.proxy, "block", "--user", "alice", "--for", "1s")
    rig.wait(lambda: "rule expired" in rig.proxy.log(), "the block to end")
    assert status(rig) == 200
    assert rig.proxy.log().count(f'by="jane (uid {os.getuid()}, pid ') == 25
    assert len(rules(rig.proxy)) == 25


def test_rules_and_drains_outlive_a_crash(rig):
    command(rig.proxy, "block", "--user", "alice", "--for", "1h")
    command(rig.proxy, "throttle", "--agent", "it's \u00e9*", "--rate", "0.5", "--concurrent", "3")
    run([binary(), "drain", rig.backends[0].address, "--admin", rig.proxy.admin_address])
    before = rules(rig.proxy)
    rig.proxy.daemon.kill()
    assert "is not running" in command(rig.proxy, "rules", check=False).stderr
    rig.proxy.start()
    assert rules(rig.proxy) == before
    assert status(rig) == 403
    assert rig.proxy.backend(rig.backends[0].address)["draining"]


def test_a_block_during_an_upgrade_is_kept_and_reaches_the_old_process(rig):
    tunnel = open_tunnel(rig)
    command(rig.proxy, "block", "--user", "bob")
    with ThreadPoolExecutor(1) as pool:
        racing = pool.map(lambda n: command(rig.proxy, "block", "--user", f"user-{n}"), range(10))
        with upgraded(rig.proxy):
            list(racing)
            assert len(rules(rig.proxy)) == 11
            assert tunnel.ending is None
            command(rig.proxy, "block", "--user", "alice")
            tunnel.wait_end()
            assert rig.proxy.daemon.wait() == 0


@pytest.mark.parametrize("damage", [
    lambda text: "", lambda text: text[:len(text) // 2], lambda text: "{}",
    lambda text: text.replace("alice", "alicf"), lambda text: text.replace('"block"', '"blocc"'),
    lambda text: json.dumps({**json.loads(text), "rules": None}),
    lambda text: json.dumps({**json.loads(text), "version": 2})])
def test_a_damaged_state_file_is_a_loud_error(rig, state, damage):
    command(rig.proxy, "block", "--user", "alice")
    path = state / "state.json"
    whole = path.read_text()
    damaged = damage(whole)
    path.write_text(damaged)
    rig.proxy.signal(signal.SIGUSR2)
    rig.wait(lambda: "upgrade failed" in rig.proxy.log(), "the new process to give up")
    assert status(rig) == 403
    rig.proxy.daemon.kill()
    for name in "check", "run":
        refused = run([binary(), name, "--config", rig.proxy.config_path], check=False)
        assert refused.returncode == 1 and f"{path} is damaged" in refused.stderr
    assert path.read_text() == damaged
    path.write_text(whole)
    rig.proxy.start()
    assert status(rig) == 403


def test_a_rule_that_cannot_be_saved_holds_and_is_saved_when_it_can_be(rig, state):
    (state / "state.json").mkdir()
    for _ in range(2):
        blocked = command(rig.proxy, "block", "--user", "alice", check=False)
        assert blocked.returncode == 1 and "in force, but not saved" in blocked.stderr
    assert status(rig) == 403
    assert "not saved" in command(rig.proxy, "status").stdout
    assert "kubefront_state_unsaved 1" in rig.proxy.admin("/metrics")[1]
    rig.close_clients()

    with upgraded(rig.proxy):
        assert status(rig) == 403
        (state / "state.json").rmdir()
        rig.wait(lambda: "alice" in (state / "state.json").read_text(), "the rule to be saved")
        rig.wait(lambda: not rig.proxy.status()["warnings"], "the warning to go")
        rig.close_clients()


def test_only_the_socket_has_this_power(rig, state):
    command(rig.proxy, "block", "--user", "alice")
    for name in "control.sock", "state.json":
        assert stat.S_IMODE((state / name).stat().st_mode) == 0o600
    for method in "PUT", "DELETE", "POST", "GET":
        assert rig.proxy.admin("/rules", method)[0] in (404, 405)
    second = run([binary(), "run", "--config", rig.proxy.config_path, "--admin", "off",
                  "--listen", free_address()], check=False)
    assert "another kubefront uses the state_dir" in second.stderr
    assert len(rules(rig.proxy)) == 1


def test_a_reload_can_add_a_state_dir(new_rig, state):
    rig = new_rig()
    missing = run([binary(), "rules", "--state-dir", state], check=False)
    assert "running with that `state_dir`?" in missing.stderr
    assert rules(rig.proxy) == []
    assert "Set `state_dir`" in command(rig.proxy, "block", "--user", "a", check=False).stderr
    runtime_folder = Path(rig.proxy.control("/control")["folder"])
    assert rig.proxy.reload({"state_dir": state})
    command(rig.proxy, "block", "--user", "alice")
    assert not runtime_folder.exists()
    assert status(rig) == 403 and "alice" in (state / "state.json").read_text()


def test_passthrough_blocks_addresses_and_says_what_it_cannot(new_rig, state):
    rig = new_rig({"state_dir": state, "mode": "passthrough"})
    blocked = rig.connect(source="127.0.0.9")
    assert "only addresses" in command(rig.proxy, "block", "--user", "a", check=False).stderr
    assert command_json(rig.proxy, "block", "--address", "127.0.0.9")["traffic"]["open"] == {
        "matched": 1, "all": 1}
    blocked.wait_ended()
    with pytest.raises(OSError):
        rig.connect(source="127.0.0.9")
    assert status(rig) == 200

    rig.proxy.configure({"rules": [{"name": "users", "match": {"user": "a"}, "block": True}]})
    checked = run([binary(), "check", "--config", rig.proxy.config_path], check=False)
    assert checked.returncode == 1 and "rule users cannot be applied" in checked.stderr
