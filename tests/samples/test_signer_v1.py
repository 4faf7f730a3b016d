"""A signer's state of version 1 still gives the same join file."""

import json
import shutil
from pathlib import Path

import yaml

from support.certs import kubefront

SAMPLES = Path(__file__).parent


def test_init_remembers_all_that_it_was_told(tmp_path):
    def init(*arguments):
        return kubefront("init", "--root", tmp_path, *arguments).stdout

    shutil.copytree(SAMPLES / "v1/kubeadm-pki", tmp_path / "etc/kubernetes/pki")
    shutil.copytree(SAMPLES / "signer-v1", tmp_path / "var/lib/kubefront-signer")
    report = json.loads(init("--lifetime", "30d", "-o", "json"))
    assert not report["changed"] and "other.example.com" in report["names"]
    file = yaml.safe_load(init("--out", "-"))
    assert [file[key] for key in ("endpoint", "backends", "peers", "virtual_ip")] == [
        "api.example.com:6443", ["127.0.0.1:1"], ["lb2:6443"], "10.0.0.10"]
