"""Further serving certificates, chosen by the name that a client asks for."""

import socket
import ssl

import pytest
from cryptography import x509

from support.pki import DAY, authority, replace_file
from support.ports import split_address
from support.process import run
from support.proxy import binary
from support.rig import PODS, Rig

PUBLIC = authority("public")


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, backends=1) as running:
        (running.pki.folder / "sni").mkdir()
        yield running


def served(rig, name, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = version
    with (socket.create_connection(split_address(rig.proxy.address), 30) as plain,
          context.wrap_socket(plain, server_hostname=name) as secured):
        return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True))


def add(rig, file, names, issuer=PUBLIC, **options):
    pair = issuer.server(names, **options)
    pair.write(rig.pki.folder / "sni", file)
    probe = names[0].replace("*", "probe")
    rig.wait(lambda: served(rig, probe) == pair.certificate, f"the certificate for {probe}")
    return pair.certificate


def check(rig, *arguments):
    return run([binary(), "check", "--config", rig.proxy.config_path, *arguments], check=False)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_an_exact_name_wins_over_a_wildcard_and_the_rest_get_the_usual(rig, version):
    usual = served(rig, None)
    wildcard = add(rig, "a", ["*.example.com"])
    exact = add(rig, "b", ["api.example.com"])
    wanted = {"api.example.com": exact, "API.Example.com": exact, "x.example.com": wildcard,
              "x.y.example.com": usual, "kubernetes": usual, None: usual}
    assert {name: served(rig, name, version) for name in wanted} == wanted


def test_a_client_of_the_public_ca_keeps_its_certificate_login(rig, tmp_path):
    add(rig, "api", ["api.example.com"], PUBLIC.intermediate())
    certificate, key = rig.alice.write(tmp_path, "alice")
    run(["curl", "--silent", "--fail", "--cacert", PUBLIC.write(tmp_path, "public")[0], "--cert",
         certificate, "--key", key, "--connect-to", f"::{rig.proxy.address}",
         f"https://api.example.com{PODS}"])
    assert rig.calls[0].values("x-remote-user") == ["alice"]
    assert check(rig, "--endpoint", "api.example.com").returncode == 0


def test_a_renewal_is_served_and_a_broken_one_is_not(rig):
    add(rig, "api", ["api.example.com"])
    renewed = add(rig, "api", ["api.example.com"])
    failed = rig.proxy.status()["failed_reloads"]
    replace_file(rig.pki.folder / "sni/api.key", authority().key_pem)
    rig.wait(lambda: rig.proxy.status()["failed_reloads"] > failed, "the refusal")
    assert served(rig, "api.example.com") == renewed
    assert "does not match" in check(rig).stderr


def test_one_that_has_expired_is_reported_but_takes_nobody_else_down(rig):
    add(rig, "old", ["old.example.com"], valid=(-2 * DAY, -DAY))
    assert rig.proxy.admin("/readyz")[0] == 200
    assert '"sni/old"' in rig.proxy.admin("/metrics")[1]
    done = check(rig)
    assert done.returncode == 1 and "sni/old.crt expired" in done.stderr


def test_files_under_other_names_are_not_passed_over_in_silence(rig):
    (rig.pki.folder / "sni/fullchain.pem").write_bytes(PUBLIC.server(["api.example.com"]).pem)
    assert "name each certificate NAME.crt" in check(rig).stderr
