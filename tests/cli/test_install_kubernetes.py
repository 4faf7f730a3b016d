"""Where scripts/install-kubernetes takes programs from. Stubs stand in for the network."""

import hashlib
import os
from pathlib import Path

import pytest

from support.process import SOURCE_DIR, run

CORE = ("kube-apiserver", "kubeadm", "kubectl")
RELEASED = "#!/bin/sh\necho v1.34.3\n"
RIGHT_SUM = hashlib.sha256(RELEASED.encode()).hexdigest()


def install(tmp_path, versions, checksum=RIGHT_SUM, options=()):
    stubs = tmp_path / "stubs"
    stubs.mkdir()
    (tmp_path / "released").write_text(RELEASED)
    scripts = {name: f"echo v{version}" for name, version in zip(CORE, versions)} | {
        "etcd": "echo etcd Version: 3.5.13",
        "micromamba": "exit 1",
        "curl": f'case "$*" in *.sha256) echo {checksum};; *) '
                f'until [ "$1" = --output ]; do shift; done; cp "{tmp_path}/released" "$2";; esac'}
    for name, script in scripts.items():
        (stubs / name).write_text(f"#!/bin/sh\n{script}\n")
        (stubs / name).chmod(0o755)
    return run([SOURCE_DIR / "scripts/install-kubernetes", *options], check=False,
               env={"HOME": tmp_path, "PATH": f"{stubs}:{os.environ['PATH']}"})


def origins(done):
    assert done.returncode == 0, done.stderr
    return {(Path(done.stdout.strip()) / name).resolve().parent.name for name in CORE}


def test_a_matching_set_on_path_comes_first(tmp_path):
    assert origins(install(tmp_path, ["1.35.0", "1.35.2", "1.35.1"])) == {"stubs"}


@pytest.mark.parametrize("versions", [["1.34.3", "1.34.3", "1.35.0"], ["1.9.0"] * 3])
def test_a_mixed_or_old_set_is_replaced_by_the_release(tmp_path, versions):
    assert origins(install(tmp_path, versions)) == {"bin"}


def test_a_named_release_comes_before_path_and_has_its_own_folder(tmp_path):
    done = install(tmp_path, ["1.35.0"] * 3, options=["--release", "1.31.4"])
    assert origins(done) == {"bin"}
    assert done.stdout.endswith("/bin-1.31.4\n")
    assert done.stderr.count("/release/v1.31.4/") == len(CORE)


@pytest.mark.parametrize("checksum", ["0" * 64, ""])
def test_a_download_with_a_wrong_checksum_is_not_kept(tmp_path, checksum):
    done = install(tmp_path, ["1.9.0"] * 3, checksum)
    assert done.returncode == 1
    assert "wrong SHA-256" in done.stderr
    assert not list((tmp_path / ".cache").rglob("kube-apiserver"))
