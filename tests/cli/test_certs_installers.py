"""The CAs as other installers than kubeadm keep them, and clusters in the middle of a rotation."""

import base64
import json

import pytest
import yaml

from support.certs import kubefront, load_pair, sans, snapshot, write_kubeadm_pki
from support.pki import DAY, authority, common_name
from support.process import run
from support.proxy import binary
from support.rig import Rig

CLUSTER, FRONT_PROXY, CLIENTS = (authority(name) for name in ("cluster", "front-proxy", "clients"))


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pki"


def issue(*arguments, **options):
    return kubefront("certs", "issue", "--endpoint", "api.example.com", "--out", "pki", *arguments,
                     **options)


def encoded(pair, prefix=""):
    return {prefix + "crt": base64.b64encode(pair.pem).decode(),
            prefix + "key": base64.b64encode(pair.key_pem).decode()}


def secret(name, pair):
    return {"kind": "Secret", "metadata": {"name": name}, "data": encoded(pair, "tls.")}


def k3s(folder):
    for name, pair in ("server", CLUSTER), ("request-header", FRONT_PROXY), ("client", CLIENTS):
        pair.write(folder / "tls", f"{name}-ca")
    return ["--kubeadm-pki", folder / "tls"]


def separate_client_ca(folder):
    CLIENTS.write(write_kubeadm_pki(folder / "kubeadm", CLUSTER, FRONT_PROXY), "client-ca")
    return ["--kubeadm-pki", folder / "kubeadm"]


def single_files(folder):
    certificate, key = CLUSTER.write(folder, "one")
    return ["--ca", certificate, "--ca-key", key.rename(folder / "one-key.pem"),
            "--front-proxy-ca", FRONT_PROXY.write(folder, "two")[0],
            "--client-ca", CLIENTS.write(folder, "three")[0]]


def in_a_file(*documents):
    def write(folder):
        (folder / "cas.yaml").write_text(yaml.safe_dump_all(documents))
        return ["--kubeadm-pki", folder / "cas.yaml"]
    return write


LAYOUTS = {
    "k3s": k3s, "separate client CA": separate_client_ca, "flags": single_files,
    "Talos secrets": in_a_file(
        {"certs": {"k8s": encoded(CLUSTER), "k8saggregator": encoded(FRONT_PROXY)}}),
    "Talos machine": in_a_file(
        {"machine": {"ca": encoded(CLIENTS)},
         "cluster": {"ca": encoded(CLUSTER), "aggregatorCA": encoded(FRONT_PROXY)}}, {"kind": "X"}),
    "Cluster API": in_a_file({"kind": "List", "items": [
        secret("a-b-etcd", CLIENTS), secret("a-b-ca", CLUSTER), secret("a-b-proxy", FRONT_PROXY)]}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_issue_and_renew_use_the_cas_where_they_are(tmp_path, out, layout):
    source = LAYOUTS[layout](tmp_path)
    assert "allowed-names" not in issue(*source).stdout
    kubefront("certs", "renew", "--pki", out, *source)
    for name, ca in ("server", CLUSTER), ("front-proxy-client", FRONT_PROXY):
        run(["openssl", "verify", "-CAfile", ca.write(tmp_path, "expected")[0],
             out / f"{name}.crt"])
    has_client_ca = not layout.startswith(("Talos", "Cluster API"))
    assert snapshot(out).get("client-ca.crt") == (CLIENTS.pem if has_client_ca else None)
    name, service = (("system:auth-proxy", "10.43.0.1") if layout == "k3s"
                     else ("front-proxy-client", "10.96.0.1"))
    assert common_name(load_pair(out, "front-proxy-client").certificate) == name
    assert service in sans(load_pair(out, "server").certificate)
    kubefront("certs", "inspect", out)


def test_a_changed_client_ca_makes_a_renewal_due(tmp_path, out):
    source = k3s(tmp_path)
    issue(*source)
    renew = ["certs", "renew", "--pki", out, "--expires-within", "1d", *source]
    assert "no renewal" in kubefront(*renew).stdout
    (tmp_path / "tls/client-ca.crt").write_bytes(CLIENTS.pem + CLUSTER.pem)
    kubefront(*renew)
    assert (out / "client-ca.crt").read_bytes() == CLIENTS.pem + CLUSTER.pem


def test_no_ca_is_created_or_advised_beside_another_installers(tmp_path):
    source = k3s(tmp_path)
    before = snapshot(tmp_path / "tls")
    issue(*source, "--create-ca")
    assert snapshot(tmp_path / "tls") == before
    (tmp_path / "tls/server-ca.crt").rename(tmp_path / "tls/kube-ca.pem")
    advice = issue(*source, "--force", code=1).stderr
    assert "--front-proxy-ca" in advice and "--create-ca" not in advice


@pytest.mark.parametrize("documents, expected", [
    ([{"a": "b"}], "name it with --ca"), (["text"], "name it with --ca"),
    ([secret("a-ca", CLUSTER)], "(the Secret a-proxy, data.tls.crt) does not exist"),
    ([secret("a-ca", CLUSTER), secret("b-ca", CLIENTS)], "only one cluster's"),
    ([{"cluster": {"ca": {**encoded(CLUSTER), "key": ""}}}], "(cluster.ca.key) does not exist")])
def test_a_file_without_the_cas_says_what_it_lacks(tmp_path, documents, expected):
    assert expected in issue(*in_a_file(*documents)(tmp_path), code=1).stderr


def test_inspect_verifies_the_chains_in_a_k3s_folder(tmp_path):
    folder = k3s(tmp_path)[1]
    CLUSTER.server().write(folder, "serving-kube-apiserver")
    FRONT_PROXY.client("system:auth-proxy").write(folder, "client-auth-proxy")
    CLIENTS.client("system:admin").write(folder, "client-admin")
    report = json.loads(kubefront("certs", "inspect", folder, "-o", "json").stdout)
    leaves = [each for each in report["certificates"] if not each["is_ca"]]
    assert [each["chain_valid"] for each in leaves] == [True] * 3
    CLUSTER.client("system:admin").write(folder, "client-admin")
    assert "does not chain" in kubefront("certs", "inspect", folder, code=1).stdout


def test_if_needed_changes_a_folder_only_when_it_does_not_fit(tmp_path, out):
    source = [*k3s(tmp_path), "--if-needed"]
    assert "Wrote" in issue(*source).stdout
    before = snapshot(out)
    assert issue(*source).stdout == "pki is unchanged\n"
    other = write_kubeadm_pki(tmp_path / "other")
    assert "another cluster" in issue("--kubeadm-pki", other, "--if-needed", code=1).stderr
    assert snapshot(out) == before
    assert "Wrote" in issue(*source, "--san", "second.example.com").stdout
    assert "does not name second.example.com" in issue(*source, code=1).stderr


@pytest.mark.parametrize("days, text", [(10, "expires in 10 days"), (-3, "expired 3 days ago")])
def test_the_ca_of_a_bundle_that_ends_first_is_reported_everywhere(tmp_path, days, text):
    old = authority().intermediate("old", valid=(-9 * DAY, days * DAY))
    with Rig(tmp_path) as rig:
        rig.pki.ca_file.write_bytes(rig.pki.ca.pem + old.pem)
        rig.wait(lambda: "one CA of a bundle ends" in rig.proxy.log(), "the warning")
        status = rig.proxy.status()
        (end,) = [each["not_after"] for each in status["certificates"] if each["name"] == "ca"]
        assert status["ready"] and round((end - status["now"]) / DAY) == days
        assert f'seconds{{certificate="ca"}} {end}\n' in rig.proxy.admin("/metrics")[1]
        config = ["--config", rig.proxy.config_path]
        assert f"ca.crt holds a CA that {text}" in kubefront("check", *config).stderr
        assert f"holds a CA that {text}" in run([binary(), "doctor", *config], check=False).stdout
