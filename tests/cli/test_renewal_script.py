"""examples/renewal: the script, and its systemd units."""

import os

import pytest

from support.certs import kubefront, snapshot, write_kubeadm_pki
from support.process import SOURCE_DIR, run
from support.proxy import binary

EXAMPLE = SOURCE_DIR / "examples/renewal"

# As ssh does, hands the command to a shell, here on this machine. The host `down` is unreachable.
SSH = """#!/bin/sh
while [ "$1" != -- ]; do shift; done
[ "$2" != down ] || exit 255
exec sh -c "$3"
"""


@pytest.fixture
def script(tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (tmp_path / "remote-tmp").mkdir()
    (programs / "ssh").write_text(SSH)
    (programs / "ssh").chmod(0o755)
    (programs / "kubefront").symlink_to(binary())
    cas = write_kubeadm_pki(tmp_path / "kubeadm")
    kubefront("certs", "issue", "--kubeadm-pki", cas, "--endpoint", "api.example.com",
              "--lifetime", "20d", "--out", tmp_path / "pki")

    def renew(*targets, **settings):
        env = {"PATH": f"{programs}:{os.environ['PATH']}", "TMPDIR": tmp_path / "remote-tmp",
               "PKI": tmp_path / "pki", "KUBEADM_PKI": cas, **settings}
        return run([EXAMPLE / "kubefront-renew", *targets], check=False, env=env)

    return renew


def test_it_renews_when_due_and_a_host_that_was_down_catches_up(script, tmp_path):
    local, remote, late = tmp_path / "local", tmp_path / "it's $remote", tmp_path / "late"
    old = snapshot(tmp_path / "pki")
    done = script(f"down:{late}", f"root@lb1:{remote}", local)
    assert done.returncode == 1 and f"could not deliver to down:{late}" in done.stderr
    new = snapshot(tmp_path / "pki")
    assert new["server.crt"] != old["server.crt"]
    assert snapshot(remote) == snapshot(local) == new

    done = script(TARGETS=f"lb2:{late} {local}")
    assert done.returncode == 0, done.stderr
    assert snapshot(late) == snapshot(tmp_path / "pki") == new
    assert not list((tmp_path / "remote-tmp").iterdir())


def test_it_delivers_nothing_when_renewal_fails(script, tmp_path):
    (tmp_path / "kubeadm/ca.key").unlink()
    assert script(tmp_path / "local").returncode == 1
    assert not (tmp_path / "local").exists()
    assert script().returncode == 2


def test_the_settings_file_shows_the_scripts_defaults():
    text = (EXAMPLE / "kubefront-renew").read_text()
    settings = [line[1:].split("=") for line in
                (EXAMPLE / "kubefront-renew.env").read_text().splitlines()
                if line.startswith("#") and line[1].isupper()]
    assert len(settings) == 7
    for name, default in settings:
        assert f"${{{name}:-{default}}}" in text


def test_systemd_accepts_the_units(tmp_path):
    for name in "kubefront-renew.service", "kubefront-renew.timer":
        unit = (EXAMPLE / name).read_text().replace("/usr/local/sbin", str(EXAMPLE))
        (tmp_path / name).write_text(unit)
    done = run(["systemd-analyze", "verify", *tmp_path.iterdir()])
    assert "kubefront-renew" not in done.stderr
