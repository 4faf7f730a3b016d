"""What format version 1 stored still works. The samples name fixed addresses, so each test has a
network of its own."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import http2, netns
from support.backend import Backend
from support.certs import kubefront, load_pair, sans
from support.clients import connect
from support.cluster import Cluster
from support.pki import Pki
from support.ports import split_address
from support.proxy import Proxy
from support.rig import HEALTH, PODS
from support.wait import wait_for

V1 = Path(__file__).parent / "v1"
A, B = "192.0.2.11:6443", "192.0.2.12:6443"
ADMIN = "127.0.0.1:9443"
CA = load_pair(V1 / "kubeadm-pki", "ca")


@pytest.fixture
def site(tmp_path):
    """Two apiservers of the samples' cluster, and a copy of their PKI folder."""
    apiserver_pki = Pki(tmp_path / "apiserver", CA)
    folder = shutil.copytree(V1 / "pki", tmp_path / "pki")
    for key in folder.glob("*.key"):
        key.chmod(0o600)  # which git does not keep
    with netns.isolated("192.0.2.11", "192.0.2.12"), contextlib.ExitStack() as stack:
        yield SimpleNamespace(pki=folder, backends=[
            stack.enter_context(Backend(apiserver_pki, *split_address(each))) for each in (A, B)])


def call_as_alice(site, address, headers=(), **options):
    """Returns the certificate that she was shown, and her request as a backend got it."""
    for backend in site.backends:
        backend.calls.clear()
    with connect("h2", address, CA, certificate=CA.client("alice", ["dev"]), **options) as client:
        assert client.get(PODS, headers).status == 200
        (call,) = [call for backend in site.backends for call in backend.calls]
        return client.wire.peer_certificate, call


def proxy_on(site, sample):
    proxy = Proxy(site.pki.parent, {"listen": "127.0.0.1:8443", "admin": ADMIN})
    shutil.copy(V1 / "config" / sample, proxy.config_path)
    (proxy.directory / "pki").symlink_to(site.pki)
    return proxy


@pytest.mark.parametrize("sample", sorted(os.listdir(V1 / "config")))
def test_a_configuration_passes_the_check_and_serves(site, sample):
    with proxy_on(site, sample) as proxy:
        assert kubefront("check", "--config", proxy.config_path).stderr == ""
        proxy.wait_state("ready")
        assert proxy.each_backend("address") == [A, B]
        call_as_alice(site, proxy.address)


def test_the_keys_of_a_configuration_keep_their_meaning(site):
    with proxy_on(site, "every-key.yaml") as proxy:
        _, call = call_as_alice(site, "127.0.0.1:7443", {"x-sso-role": "root"}, source="127.0.0.7",
                                preamble=b"PROXY TCP4 203.0.113.5 127.0.0.1 1 7443\r\n")
        names = "x-user", "x-team", "x-sso-role", "x-forwarded-for"
        assert [call.header(name) for name in names] == ["alice", "dev", None, "203.0.113.5"]
        with connect("h2", proxy.address, CA) as client:
            assert [client.get("/" + "x" * size).status for size in (1999, 2000)] == [200, 414]
            assert client.session.peer_settings[http2.MAX_CONCURRENT_STREAMS] == 250
        assert {probe.path for probe in site.backends[0].probes} - {"/version"} == {"/healthz"}
    first = (proxy.directory / "access.log").read_text().splitlines()[0]
    assert json.loads(first)["user"] == "alice"


def test_a_pki_folder_serves_and_is_renewed_with_its_names(site, tmp_path):
    def certificates_in_use():
        shown, call = call_as_alice(site, proxy.address)
        return [shown, call.connection.certificate]

    def certificates_in(folder):
        return [load_pair(folder, name).certificate for name in ("server", "front-proxy-client")]

    kubefront("certs", "inspect", site.pki)
    with Proxy(tmp_path, {"backends": [A], "pki": site.pki, "health": HEALTH}) as proxy:
        old = certificates_in(V1 / "pki")
        assert certificates_in_use() == old
        kubefront("certs", "renew", "--pki", site.pki, "--kubeadm-pki", V1 / "kubeadm-pki")
        new = certificates_in(site.pki)
        assert not set(new) & set(old) and sans(new[0]) == sans(old[0])
        wait_for(lambda: certificates_in_use() == new, "the renewed certificates")


def test_a_discovery_cache_leads_past_a_dead_seed(site, tmp_path):
    site.backends[0].kill()
    discovery = {"kubeconfig": tmp_path / "not-there-yet.conf",
                 "cache": shutil.copy(V1 / "backends.json", tmp_path)}
    with Proxy(tmp_path, {"backends": [A], "pki": site.pki, "health": HEALTH,
                          "discovery": discovery}) as proxy:
        assert call_as_alice(site, proxy.address)[1] in site.backends[1].calls


@pytest.mark.parametrize("sample, flags, changes",
                         [("v1", [], 3), ("pods-v1", ["--pods"], 1)], ids=["endpoint", "pods"])
def test_an_adopt_backup_is_restored(tmp_path, sample, flags, changes):
    text = (V1.parent / sample / "adopt-backup.json").read_text()
    backup = json.loads(text)
    with netns.isolated(), Cluster(tmp_path, 1) as cluster:
        originals = {}
        for change in backup["changes"]:
            metadata, data = change["object"]["metadata"], change["object"]["data"]
            folder = f"/api/v1/namespaces/{metadata['namespace']}/configmaps"
            cluster.api("POST", folder, {"metadata": {"name": metadata["name"]},
                                         "data": {**data, change["key"]: change["written"]}})
            originals[f"{folder}/{metadata['name']}"] = data
        assert len(originals) == changes
        # A backup names its cluster by an id that the apiserver chooses.
        uid = cluster.api("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
        (tmp_path / "saved.json").write_text(text.replace(backup["cluster"], uid))

        kubefront("adopt", "--kubeconfig", cluster.kubectl().kubeconfig, "--restore", "saved.json",
                  "--apply", *flags, cwd=tmp_path)
        assert {path: cluster.api("GET", path)["data"] for path in originals} == originals
