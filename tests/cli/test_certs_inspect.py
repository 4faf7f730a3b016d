"""`certs inspect` on files, folders and a live server."""

import json

import pytest

from support.backend import Backend
from support.certs import kubefront
from support.pki import DAY, Pki, authority
from support.ports import free_address


@pytest.fixture
def pki(tmp_path):
    return Pki(tmp_path / "pki")


def inspect(*arguments, code=0):
    report = json.loads(kubefront("certs", "inspect", *arguments, "-o", "json", code=code).stdout)
    assert report["ok"] == (code == 0)
    return report


def only(report, ending):
    [entry] = [each for each in report["certificates"] if each["source"].endswith(ending)]
    return entry


def test_a_folder(pki):
    report = inspect(pki.folder)
    server = only(report, "server.crt")
    assert (server["subject"], server["issuer"]) == ("CN=server", "CN=kubernetes")
    assert server["sans"] == ["kubernetes", "localhost", "127.0.0.1", "::1"]
    assert server["not_after"] == pki.serving.certificate.not_valid_after.isoformat() + "Z"
    assert server["sha256"] == pki.serving.credential_id.removeprefix("X509SHA256=")
    assert (server["key_matches"], server["chain_valid"]) == (True, True)
    assert only(report, "front-proxy-client.crt")["chain_valid"] is True
    text = kubefront("certs", "inspect", pki.folder).stdout
    assert "expires in 365 days" in text and "ecdsa-p256, matches" in text


def test_a_wrong_key_chain_or_name(pki):
    authority().server().write(pki.folder, "server")
    (pki.folder / "front-proxy-client.key").write_bytes(pki.serving.key_pem)
    report = inspect(pki.folder, "--endpoint", "api.example.com:6443", code=1)
    assert only(report, "server.crt")["chain_valid"] is False
    assert "does not name api.example.com" in only(report, "server.crt")["problems"][1]
    assert only(report, "front-proxy-client.crt")["key_matches"] is False


def test_missing_and_broken_files_are_problems(pki):
    (pki.folder / "server.key").unlink()
    (pki.folder.parent / "half.crt").write_bytes(pki.ca.pem[:300])
    problems = inspect(pki.folder, pki.folder.parent / "half.crt", "absent", code=1)["problems"]
    for problem, cause in zip(problems, ["server.key", "cut short", "not exist"], strict=True):
        assert cause in problem


def test_expiry_of_the_whole_chain_counts(pki):
    pki.ca.intermediate(valid=(-99 * DAY, 20 * DAY)).server().write(pki.folder, "server")
    assert only(inspect(pki.folder, "--expires-within", "19d"), "server.crt")["warnings"]
    report = inspect(pki.folder, "--expires-within", "21d", code=1)
    assert only(report, "server.crt")["problems"][0].startswith("its issuer expires in 20 days")


def test_a_lapsed_ca_is_a_problem_only_when_it_is_alone(pki):
    lapsed = authority().intermediate(valid=(-9 * DAY, -DAY))
    pki.ca_file.write_bytes(lapsed.pem + pki.ca.pem)
    assert "expired" in inspect(pki.folder)["certificates"][0]["warnings"][0]
    pki.ca_file.write_bytes(lapsed.pem)
    inspect(pki.ca_file, code=1)


def test_loose_files(pki, tmp_path):
    user = pki.ca.intermediate().client("alice\x1b[2J", ["dev"], valid=(-DAY, 99 * DAY))
    (tmp_path / "chain.pem").write_bytes(user.pem)
    (tmp_path / "key.pem").write_bytes(user.key_pem)
    report = inspect(tmp_path / "key.pem", tmp_path / "chain.pem", "--ca", pki.ca_file)
    [entry] = report["certificates"]
    assert (entry["subject"], entry["key_matches"]) == (r"CN=alice\1B[2J,O=dev", True)
    assert entry["chain"] == ["CN=intermediate", "CN=kubernetes"]
    inspect(tmp_path / "chain.pem", "--key", pki.folder / "server.key", code=1)
    (tmp_path / "mixed.pem").write_bytes(user.key_pem + user.pem.split(b"\n-----BEGIN")[0] + b"\n"
                                         + pki.ca.pem)
    [entry] = inspect(tmp_path / "mixed.pem", code=1)["certificates"]
    assert (entry["key_matches"], entry["chain_valid"]) == (True, False)


def test_a_live_server(pki, tmp_path):
    with Backend(pki, certificate=pki.ca.intermediate().server(["127.0.0.1"])) as server:
        [entry] = inspect(server.address, "--ca", pki.ca_file)["certificates"]
        assert (entry["sans"], entry["chain_valid"]) == (["127.0.0.1"], True)
        assert only(inspect(f"https://{server.address}/"), server.address)["chain_valid"] is None
        inspect(server.address, "--ca", authority().write(tmp_path, "other")[0], code=1)
        inspect(server.address, "--endpoint", "api.example.com", code=1)
    assert "refused" in inspect(free_address(), code=1)["problems"][0]
