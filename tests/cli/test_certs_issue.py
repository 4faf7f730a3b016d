"""`certs issue`, `renew`, `install` and `accept`."""

import contextlib
import json
import os
import re
import resource
import signal
from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec

from support.certs import kubefront, load_pair, sans, snapshot, write_kubeadm_pki
from support.pki import CLIENT_AUTH, DAY, SERVER_AUTH, authority, common_name
from support.process import run

NAMES = {"api.example.com", "kubernetes", "kubernetes.default", "kubernetes.default.svc",
         "kubernetes.default.svc.cluster.local", "10.96.0.1"}


@pytest.fixture(autouse=True)
def cas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_kubeadm_pki(tmp_path / "kubeadm")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pki"


def issue(*arguments, out="pki", source="kubeadm", **options):
    return kubefront("certs", "issue", "--kubeadm-pki", source, "--endpoint",
                     "api.example.com:6443", "--out", out, *arguments, **options)


def renew(*arguments, source="kubeadm", **options):
    return kubefront("certs", "renew", "--pki", "pki", "--kubeadm-pki", source, *arguments,
                     **options)


def days_left(pair):
    return round((pair.certificate.not_valid_after - datetime.utcnow()) / timedelta(days=1))


def verify(folder, name, ca_file, purpose):
    chain = folder / f"{name}.crt"
    run(["openssl", "verify", "-purpose", purpose, "-CAfile", ca_file, "-untrusted", chain, chain])


def test_issue_writes_what_the_proxy_needs_and_no_ca_key(cas, out):
    issue(umask=0)
    modes = {path.name: path.stat().st_mode & 0o777 for path in out.iterdir()}
    assert modes == {"ca.crt": 0o644, "front-proxy-ca.crt": 0o644, "server.crt": 0o644,
                     "front-proxy-client.crt": 0o644, "server.key": 0o600, "witness.key": 0o600,
                     "front-proxy-client.key": 0o600}
    server, client = load_pair(out, "server"), load_pair(out, "front-proxy-client")
    assert sans(server.certificate) == NAMES
    assert common_name(client.certificate) == "front-proxy-client"
    assert (server.key.curve.name, days_left(server), days_left(client)) == ("secp256r1", 365, 365)
    keys = [server, client, load_pair(cas, "ca"), load_pair(cas, "front-proxy-ca")]
    assert len({pair.key_pem for pair in keys}) == 4
    for pair, usage in (server, SERVER_AUTH), (client, CLIENT_AUTH):
        usages = pair.certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage)
        assert list(usages.value) == [usage]
    verify(out, "server", cas / "ca.crt", "sslserver")
    verify(out, "front-proxy-client", cas / "front-proxy-ca.crt", "sslclient")


def test_issue_options_last_through_a_renewal(out):
    done = issue("--san", "LocalHost,::1", "--san", "*.lb.example.com", "--key-type", "RSA",
                 "--lifetime", "90d", "--front-proxy-name", "kubefront")
    assert "--requestheader-allowed-names=front-proxy-client,kubefront" in done.stdout
    old = load_pair(out, "server")
    assert sans(old.certificate) == NAMES | {"localhost", "::1", "*.lb.example.com"}
    assert (old.key.key_size, days_left(old)) == (2048, 90)

    renew("--san", "203.0.113.7")
    new = load_pair(out, "server")
    assert sans(new.certificate) == sans(old.certificate) | {"203.0.113.7"}
    assert (new.key.key_size, days_left(new)) == (2048, 365) and new.key_pem != old.key_pem
    assert common_name(load_pair(out, "front-proxy-client").certificate) == "kubefront"


def test_issue_takes_names_and_folder_from_a_kubeadm_config(cas, out):
    config = json.dumps({"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "ClusterConfiguration",
                         "controlPlaneEndpoint": "10.171.4.12:6443", "certificatesDir": str(cas),
                         "networking": {"serviceSubnet": "10.250.0.0/16"}})
    kubefront("certs", "issue", "--kubeadm-config", "-", "--out", out, stdin=config)
    expected = NAMES - {"api.example.com", "10.96.0.1"} | {"10.171.4.12", "10.250.0.1"}
    assert sans(load_pair(out, "server").certificate) == expected
    renew()
    assert sans(load_pair(out, "server").certificate) == expected


def test_issue_overwrites_only_with_force_and_never_kubeadms_files(cas, out):
    issue()
    before, kubeadms = snapshot(out), snapshot(cas)
    assert "--force" in issue(code=1).stderr
    assert snapshot(out) == before
    issue("--force", "--create-ca")
    assert snapshot(out)["server.key"] != before["server.key"]
    assert "kubeadm's" in issue("--force", out=cas, code=1).stderr
    assert "kubeadm's" in issue("--create-ca", source="new", out="new/", code=1).stderr
    assert snapshot(cas) == kubeadms and not os.path.exists("new")


def test_issue_says_what_is_missing(cas, out):
    assert "--create-ca" in issue(source="nowhere", code=1).stderr
    assert "--lifetime" in issue("--lifetime", "0s", code=1).stderr
    assert "--front-proxy-name" in issue("--front-proxy-name", "a,b", code=1).stderr
    authority().intermediate(valid=(-2 * DAY, -DAY)).write(cas, "ca")
    assert "renew the CA" in issue(code=1).stderr
    (cas / "ca.key").unlink()
    assert "--csr" in issue(code=1).stderr
    assert not out.exists()


def test_an_intermediate_ca_in_a_bundle_signs_for_no_longer_than_it_lasts(cas, out, tmp_path):
    root = authority("root")
    signer = root.intermediate("kubernetes", valid=(-DAY, 50 * DAY))
    signer.write(cas, "ca")
    (cas / "ca.crt").write_bytes(authority().pem + signer.pem)
    assert "expires in 50 days" in issue().stderr
    assert days_left(load_pair(out, "server")) == 50
    assert (out / "ca.crt").read_bytes() == (cas / "ca.crt").read_bytes()
    verify(out, "server", root.write(tmp_path, "root")[0], "sslserver")


def test_renew_waits_until_it_is_due(cas, out):
    issue("--lifetime", "40d")

    def renewed(*arguments):
        before = snapshot(out)
        renew("--expires-within", *arguments)
        return snapshot(out) != before

    assert not renewed("30d")
    assert renewed("45d")
    assert renewed("30d", "--san", "new.example.com")
    old, new = load_pair(cas, "ca"), authority()
    (cas / "ca.crt").write_bytes(old.pem + new.pem)
    assert renewed("30d"), "a CA joined the bundle"
    (cas / "ca.key").write_bytes(new.key_pem)
    assert renewed("30d"), "the new CA signs now"


def test_a_failed_renewal_changes_nothing(out, tmp_path):
    issue()
    before = snapshot(out)

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["server.crt"]) - 50,) * 2)

    assert "File too large" in renew(preexec_fn=fill_the_disk, code=1).stderr
    other = write_kubeadm_pki(tmp_path / "other")
    assert "another cluster" in renew(source=other, code=1).stderr
    assert snapshot(out) == before
    renew("--force", source=other)
    verify(out, "server", other / "ca.crt", "sslserver")


def test_renew_mends_a_lost_key_and_keeps_owners_and_client_cas(out):
    issue()
    (out / "server.key").unlink()
    (out / "client-ca.crt").write_bytes(extra := authority().pem)
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    for path in [out, *out.iterdir()]:
        os.chown(path, *owner)
    renew("--expires-within", "1d")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in out.iterdir()} == {owner}
    assert (out / "client-ca.crt").read_bytes() == extra
    kubefront("certs", "inspect", out)


def test_install_takes_only_a_whole_set_that_loses_nothing(out, tmp_path):
    def install(*arguments, code=0):
        return kubefront("certs", "install", "--from", "new", "--pki", out, *arguments, code=code)

    issue("--san", "old.example.com")
    before = snapshot(out)
    issue(out="new")
    assert "does not name old.example.com" in install(code=1).stderr
    assert snapshot(out) == before
    install("--force")
    installed = snapshot(out)
    assert installed == snapshot(tmp_path / "new")
    assert "up to date" in install().stdout
    (tmp_path / "new/server.key").write_bytes(before["server.key"])
    assert "does not match" in install("--force", code=1).stderr
    assert snapshot(out) == installed


def test_an_external_ca_signs_requests_and_their_renewal(cas, out, tmp_path):
    issuing = load_pair(cas, "ca").intermediate("issuing")
    issuing.write(tmp_path, "issuing")
    load_pair(cas, "front-proxy-ca").write(tmp_path, "front")
    for key in cas.glob("*.key"):
        key.unlink()

    def sign(name, ca, extensions="copy"):
        run(["openssl", "x509", "-req", "-in", out / f"{name}.csr", "-CA", f"{ca}.crt", "-CAkey",
             f"{ca}.key", "-days", "90", "-copy_extensions", extensions, "-out", f"{name}.pem"])

    def accept(*arguments, code=0):
        return kubefront("certs", "accept", "--pki", out, "--server-cert", "server.pem",
                         "--front-proxy-cert", "front-proxy-client.pem", *arguments, code=code)

    assert "certs accept" in issue("--csr").stdout
    assert sans(x509.load_pem_x509_csr((out / "server.csr").read_bytes())) == NAMES
    assert "certs accept" in kubefront("check", "--backend", "a", "--pki", out, code=1).stderr
    sign("front-proxy-client", "issuing")
    sign("server", "issuing", "none")
    assert "lacks the SANs" in accept(code=1).stderr
    sign("server", "issuing")
    assert "--chain" in accept(code=1).stderr
    assert "front-proxy-ca.crt" in accept("--chain", "issuing.crt", code=1).stderr
    assert not (out / "server.crt").exists()
    sign("front-proxy-client", "front")
    accept("--chain", "issuing.crt")
    verify(out, "server", cas / "ca.crt", "sslserver")
    assert not list(out.glob("*.csr"))

    working = snapshot(out)
    assert "renew --csr" in issue("--csr", "--force", code=1).stderr
    kubefront("certs", "renew", "--pki", out, "--csr", "--san", "new.example.com")
    assert working.items() <= snapshot(out).items()
    sign("server", "issuing")
    (tmp_path / "server.pem").write_bytes(issuing.pem + (tmp_path / "server.pem").read_bytes())
    accept()
    renewed = load_pair(out, "server")
    assert sans(renewed.certificate) == NAMES | {"new.example.com"}
    assert renewed.chain[1:] == issuing.chain


def test_issue_reads_the_services_names_from_the_apiservers_certificate(cas, out):
    theirs = {"172.20.0.1", "kubernetes.default.svc.corp.internal"}
    issue()
    apiserver = load_pair(cas, "ca").server(
        ["cp1", "kubernetes.default.svc.corp.internal", "172.20.0.1", "10.0.0.11"])
    (cas / "apiserver.crt").write_bytes(apiserver.pem)

    issue("--if-needed")
    assert sans(load_pair(out, "server").certificate) == NAMES | theirs
    assert "unchanged" in issue("--if-needed").stdout
    issue("--force")
    assert sans(load_pair(out, "server").certificate) ^ NAMES == theirs | {
        "10.96.0.1", "kubernetes.default.svc.cluster.local"}

    (cas / "apiserver.crt").write_text("damaged")
    issue("--force")
    assert sans(load_pair(out, "server").certificate) == NAMES


def certificates_in(file):
    return [x509.load_pem_x509_certificate(block.encode()) for block in
            re.findall(r"-+BEGIN CERTIFICATE.*?END CERTIFICATE-+", file.read_text(), re.DOTALL)]


def witnessed(folder, *authorities):
    """Those of the CAs that have signed a witness."""
    def signed(ca, leaf):
        with contextlib.suppress(InvalidSignature):
            ca.key.public_key().verify(leaf.signature, leaf.tbs_certificate_bytes,
                                       ec.ECDSA(leaf.signature_hash_algorithm))
            return True
    leaves = certificates_in(folder / "witness.key")
    found = [ca for ca in authorities if any(signed(ca, leaf) for leaf in leaves)]
    assert len(found) == len(leaves)
    return found


def test_witnesses_and_a_client_ca_file_go_through_a_rotation(cas, out):
    old, new, corp = load_pair(cas, "ca"), authority(), authority("corp")
    issue()
    (out / "client-ca.crt").write_bytes(corp.pem + old.pem)
    (cas / "ca-bundle.crt").write_bytes(old.pem + new.pem)
    renew()
    assert witnessed(out, old, new) == [old]
    assert certificates_in(out / "client-ca.crt") == [each.certificate for each in (corp, old, new)]

    new.write(cas, "ca")
    (cas / "ca-bundle.crt").rename("both.crt")
    for _ in range(2):
        renew("--ca-bundle", "both.crt")
        assert witnessed(out, old, new) == [old, new]
    renew()
    assert witnessed(out, old, new) == [new]
    assert certificates_in(out / "ca.crt") == [new.certificate]
    assert certificates_in(out / "client-ca.crt") == [corp.certificate, new.certificate]


def test_a_set_with_no_witness_is_due_and_its_new_file_is_as_readable_as_its_keys(cas, out):
    clients = authority("clients")
    clients.write(cas, "client-ca")
    issue()
    (out / "witness.key").unlink()
    (out / "server.key").chmod(0o640)
    renew("--expires-within", "1d")
    assert witnessed(out, load_pair(cas, "ca"), clients) == [clients]
    assert (out / "witness.key").stat().st_mode & 0o777 == 0o640
    assert "needs no renewal" in renew("--expires-within", "1d").stdout
