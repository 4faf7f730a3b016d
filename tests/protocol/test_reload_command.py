"""`kubefront reload` gives the process's own answer, and no signal is lost."""

import os
import shutil
import signal

import pytest

from support.control import command, command_json, rules
from support.process import run
from support.proxy import binary, successors
from support.rig import PODS
from support.wait import wait_for

NO_ALICE = [{"name": "no-alice", "match": {"address": "127.0.0.1"}, "block": True}]


def gauge(proxy, name):
    return next(line.split()[1] for line in proxy.admin("/metrics")[1].splitlines()
                if line.startswith(f"kubefront_{name} "))


@pytest.mark.parametrize("with_state_dir", [True, False])
@pytest.mark.parametrize("edit, cause", [
    (lambda rig: {"listen": rig.backends[0].address}, "cannot listen on"),
    (lambda rig: {"listen": rig.backends[0].address, "mode": "passthrough"}, "cannot listen on"),
    (lambda rig: {"bakends": []}, 'did you mean "backends"')])
def test_a_refusal_is_the_commands_failure_until_it_is_mended(new_rig, tmp_path, edit, cause,
                                                              with_state_dir):
    rig = new_rig({"state_dir": tmp_path / "state"} if with_state_dir else {})
    before = dict(rig.proxy.config)
    rig.proxy.configure({"rules": NO_ALICE, "backends": [rig.backends[1].address], **edit(rig)})
    done = command(rig.proxy, "reload", check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert rig.connect().get(PODS).status == 200
    assert gauge(rig.proxy, "last_reload_failed") == gauge(rig.proxy, "failed_reloads_total") == "1"
    assert cause in rig.proxy.status()["warnings"][0]

    rig.proxy.config = before
    rig.proxy.configure({"rules": NO_ALICE})
    assert command(rig.proxy, "reload").stdout == f"reloaded {rig.proxy.config_path}\n"
    assert rig.connect().get(PODS).status == 403
    assert rig.proxy.status()["warnings"] == []


def test_a_change_that_needs_a_new_process_gets_one(new_rig, tmp_path):
    rig = new_rig({"state_dir": tmp_path / "state"})
    command(rig.proxy, "block", "--address", "192.0.2.1")
    with successors(rig.proxy):
        for change in {"workers": 3}, {"state_dir": tmp_path / "moved"}, {"mode": "passthrough"}:
            rig.proxy.configure(change)
            answer = command_json(rig.proxy, "reload")
            assert answer["new_process"] and answer["pid"] == rig.proxy.status()["pid"]
        status = rig.proxy.status()
        assert (status["mode"], len(status["connections_by_worker"])) == ("passthrough", 3)
        assert len(rules(rig.proxy)) == 1
        wait_for(lambda: "192.0.2.1" in (tmp_path / "moved/state.json").read_text(), "the rule")
        assert not command_json(rig.proxy, "reload")["new_process"]


def test_another_instances_state_dir_is_refused(new_rig, tmp_path):
    other = new_rig({"state_dir": tmp_path / "taken"})
    rig = new_rig({"state_dir": tmp_path / "own"})
    rig.proxy.configure({"state_dir": tmp_path / "taken"})
    assert "give each its own" in command(rig.proxy, "reload", check=False).stderr
    assert other.proxy.status()["reloads"] == 0


def test_signals_during_an_upgrade_and_after_it_reach_the_new_process(new_rig):
    rig = new_rig()
    rig.hold()
    rig.connect().start("POST", PODS)
    call = rig.next_call()  # it keeps the old process
    with successors(rig.proxy):
        rig.proxy.signal(signal.SIGUSR2)
        wait_for(lambda: "upgrade started" in rig.proxy.log(), "the upgrade", interval=0.001)
        rig.proxy.signal(signal.SIGHUP)
        second = wait_for(lambda: (status := rig.proxy.status())["pid"] != rig.proxy.pid
                          and status["reloads"] == 1 and status["pid"], "the reload")
        rig.proxy.signal(signal.SIGUSR2)
        third = wait_for(lambda: {rig.proxy.status()["pid"]} - {second}, "a third process").pop()
        rig.proxy.signal(signal.SIGHUP)
        wait_for(lambda: rig.proxy.status()["reloads"] == 1, f"a reload of {third}")
        call.respond()


def test_a_failed_upgrade_is_counted_and_shown(new_rig, tmp_path):
    program = shutil.copy(binary(), tmp_path / "kubefront")
    rig = new_rig(executable=program)
    os.unlink(program)
    shutil.copy(shutil.which("false"), program)
    rig.proxy.signal(signal.SIGUSR2)
    wait_for(lambda: gauge(rig.proxy, "last_upgrade_failed") == "1", "the failure")
    assert gauge(rig.proxy, "failed_upgrades_total") == "1"
    assert "WARNING: the last upgrade failed" in command(rig.proxy, "status").stdout


def test_with_no_process_it_says_what_is_wrong(tmp_path):
    config = tmp_path / "kubefront.yaml"
    for text, cause in (("bakends: []", "unknown key"),
                        ("mode: passthrough\nbackends: [cp1]", "no kubefront runs")):
        config.write_text(text)
        done = run([binary(), "reload", "--config", config], check=False)
        assert done.returncode == 1 and cause in done.stderr
