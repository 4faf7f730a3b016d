"""What format version 1 stored still works. The samples name fixed addresses, so each test has a
network of its own."""

import contextlib
import fcntl
import json
import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import http2, netns
from support.backend import Backend
from support.certs import kubefront, load_pair, sans
from support.clients import connect
from support.cluster import Cluster
from support.message import PATIENCE
from support.pki import Pki
from support.ports import split_address
from support.process import spawn
from support.proxy import Proxy, binary
from support.rig import HEALTH, PODS
from support.wait import wait_for

V1 = Path(__file__).parent / "v1"
A, B = "192.0.2.11:6443", "192.0.2.12:6443"
ADMIN, METRICS = "127.0.0.1:9443", "127.0.0.1:9444"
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


def open_descriptor(recorded, far_end):
    if "file" in recorded:
        note = open(os.memfd_create("note"), "rb")
        os.pwrite(note.fileno(), recorded["file"].encode(), 0)
        return note
    if "listens_on" not in recorded:
        return far_end
    listener = socket.create_server(split_address(recorded["listens_on"]))
    listener.setblocking(recorded["blocking"])
    return listener


@contextlib.contextmanager
def successor(proxy):
    """Starts `proxy` as version 1 starts its successor. Gives the process, and our end of the
    channel. Our copies of the listeners stay open, as the old process's do."""
    handover = json.loads((V1 / "handover.json").read_text())
    channel, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    channel.settimeout(PATIENCE)
    with channel, contextlib.ExitStack() as stack:
        # Copies above the final numbers, so that placing one overwrites no other.
        copies = {number: fcntl.fcntl(stack.enter_context(open_descriptor(recorded, far_end)),
                                      fcntl.F_DUPFD_CLOEXEC, 100)
                  for number, recorded in handover["descriptors"].items()}
        moves = " ".join(f"{number}<&{copy}-" for number, copy in copies.items())
        process = spawn(["bash", "-c", f'exec "$@" {moves}', "bash", binary(), "run", "--config",
                         proxy.config_path], pass_fds=copies.values(),
                        env={**os.environ, **handover["environment"]})
        stack.callback(process.wait)
        stack.callback(process.kill)
        for copy in copies.values():
            os.close(copy)
        far_end.close()
        yield process, channel


@pytest.fixture
def upgraded(site, tmp_path):
    return Proxy(tmp_path, {"listen": ["0.0.0.0:8443", "127.0.0.1:7443"], "admin": ADMIN,
                            "metrics": METRICS, "backends": [A, B], "pki": site.pki,
                            "health": HEALTH})


def test_a_handover_passes_listeners_and_drained_backends(site, upgraded):
    with successor(upgraded) as (process, channel):
        assert channel.recv(16) == b"R"
        assert upgraded.status()["pid"] == process.pid
        assert upgraded.each_backend("draining") == [False, True]
        for address in "127.0.0.1:8443", "127.0.0.1:7443":
            assert call_as_alice(site, address)[1] in site.backends[0].calls
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_a_handover_from_a_ready_process_needs_a_ready_successor(site, upgraded):
    site.backends[0].kill()  # and the other one is drained
    with successor(upgraded) as (process, channel):
        assert channel.recv(16) == b""
        assert process.wait(PATIENCE) == 1
