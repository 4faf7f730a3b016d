"""The control socket: how commands find it, and who may use it."""

import json
import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from support.control import command, command_json, run_as_stranger
from support.ports import free_address
from support.process import run
from support.proxy import Proxy, binary, upgraded
from support.rig import PODS

RULE = {"name": "quiet", "match": {"user": "mallory"}, "throttle": {"rate": 77}}


def folder_of(proxy):
    return Path(proxy.control("/control")["folder"])


@pytest.mark.parametrize("state_dir", [None, "state"])
@pytest.mark.parametrize("flag", ["--config", "--admin", "--state-dir"])
def test_each_command_works_with_each_flag(new_rig, state_dir, flag):
    rig = new_rig({"state_dir": state_dir, "rules": [RULE]})
    where = {"--config": rig.proxy.config_path, "--admin": rig.proxy.admin_address,
             "--state-dir": folder_of(rig.proxy)}[flag]
    rig.connect().get(PODS)
    for name, expected in ("status", "alice"), ("top", "alice"), ("certs clients", "alice"), (
            "rules", "mallory"), (f"drain {rig.backends[0].address}", "idle"), (
            f"undrain {rig.backends[0].address}", "which is ready"), ("top --link", "#secret="):
        assert expected in run([binary(), *name.split(), flag, where]).stdout, name


def test_commands_need_no_admin_listener_and_changes_are_logged_with_their_uid(new_rig):
    rig = new_rig({"metrics": free_address(), "log": {"level": "error"}})
    rig.proxy.configure({"admin": "off"})
    rig.proxy.signal(signal.SIGHUP)
    rig.wait(lambda: "`admin` is off" in command(rig.proxy, "status", "--link", check=False).stderr,
             "the reload")
    address = rig.backends[0].address
    rig.connect().get(PODS)
    assert "alice" in command(rig.proxy, "top").stdout
    command(rig.proxy, "drain", address)
    assert sum(each["draining"] for each in command_json(rig.proxy, "status")["backends"]) == 1
    command(rig.proxy, "undrain", address)
    rig.wait(lambda: "backend undrained" in rig.proxy.log(), "the log")
    for change in "signal received.*SIGHUP", "backend drained", "backend undrained":
        assert re.search(rf"{change}.* by=.*uid {os.getuid()}, pid \d+", rig.proxy.log())


@pytest.mark.parametrize("state_dir", [None, "state"])
def test_a_stranger_reads_health_and_metrics_and_nothing_else(new_rig, state_dir):
    rig = new_rig({"state_dir": state_dir, "rules": [RULE]})
    proxy, address = rig.proxy, rig.backends[0].address
    rig.connect().get(PODS)
    told = ""
    for path in "/", "/status", "/history", "/metrics", "/control", "/healthz", "/readyz":
        code, body = proxy.admin(path)
        assert code == 200
        told += body
    for path in "/callers", "/client-certificates", "/rules", "/link":
        code, body = proxy.admin(path)
        assert code in (403, 404)
        told += body
    for path in f"/drain?backend={address}", f"/undrain?backend={address}", "/rules":
        assert [proxy.admin(path, method)[0] for method in ("POST", "PUT", "DELETE")] == [405] * 3

    for name in ("top", "certs clients", "rules", "status --link", f"drain {address} --force",
                 f"undrain {address}", "block --user alice", "unblock --user alice"):
        refused = run_as_stranger(proxy, *name.split())
        assert refused.returncode == 1 and "sudo" in refused.stderr, name
        told += refused.stdout
    for options in [], ["-o", "json"]:
        shown = run_as_stranger(proxy, "status", *options)
        assert shown.returncode == 0 and address in shown.stdout
        told += shown.stdout
    assert not re.search(f"alice|mallory|developers|throttle 77|{proxy.link.split('=')[1]}", told)
    assert proxy.each_backend("draining") == [False, False]


def test_the_runtime_folder_outlives_an_upgrade_and_nothing_else(new_rig):
    proxy = new_rig().proxy
    crashed = folder_of(proxy)
    proxy.daemon.kill()
    assert "no kubefront runs with" in command(proxy, "status", check=False).stderr
    proxy.start()
    folder = folder_of(proxy)
    assert not crashed.exists() and folder.stat().st_mode & 0o777 == 0o700
    with upgraded(proxy) as successor:
        assert proxy.daemon.wait() == 0
        assert command_json(proxy, "status")["pid"] == successor and folder_of(proxy) == folder
    assert not folder.exists()


def test_a_lookalike_folder_never_takes_a_command(new_rig):
    rig = new_rig()
    real = folder_of(rig.proxy)
    with (tempfile.TemporaryDirectory(prefix=real.name[:-6], dir=real.parent) as fake,
          socket.socket(socket.AF_UNIX) as listener):
        listener.bind(f"{fake}/control.sock")
        listener.listen()
        refused = command(rig.proxy, "drain", rig.backends[0].address, check=False)
        assert refused.returncode == 1 and f"{real} (uid " in refused.stderr


def test_another_hosts_admin_listener_does_not_lead_to_the_local_instance(new_rig, tmp_path):
    """Both name the same state_dir, as two packaged instances do."""
    remote = new_rig({"state_dir": tmp_path / "state"})
    shutil.move(tmp_path / "state", tmp_path / "elsewhere")
    with Proxy(tmp_path, {**remote.proxy.config, "listen": free_address(),
                          "admin": free_address()}) as local:
        flags = ["--admin", remote.proxy.admin_address]
        refused = run([binary(), "drain", remote.backends[0].address, *flags], check=False)
        assert refused.returncode == 1 and "on its host" in refused.stderr
        assert local.each_backend("draining") == [False, False]
        shown = json.loads(run([binary(), "status", "-o", "json", *flags]).stdout)
        assert (shown["pid"], shown["users"]) == (remote.proxy.pid, None)
