"""Help, usage errors, and `kubefront check`."""

import re

import pytest

from support.certs import kubefront
from support.pki import DAY, Pki, authority
from support.process import run
from support.proxy import binary


def listed_commands(*group):
    section = kubefront(*group, "--help").stdout.partition("Commands:\n")[2].split("\n\n")[0]
    return [[*group, name] for name in re.findall(r"^  (\w+)", section, re.MULTILINE)]


def test_every_command_has_help_with_an_example():
    commands = listed_commands() + listed_commands("certs")
    assert ["check"] in commands and ["certs", "issue"] in commands
    for command in commands:
        text = kubefront(*command, "--help").stdout
        assert f"kubefront {' '.join(command)}" in re.split(r"Examples?:\n", text)[1]


def test_version():
    line = re.fullmatch(r"kubefront \d+\.\d+\.\d+ \((.*)\)\n", kubefront("--version").stdout)
    assert [re.fullmatch(r"(\S+) \d+\.\d+\.\S+", each)[1] for each in line[1].split(", ")] == [
        "OpenSSL", "nghttp2", "libevent", "zlib", "yaml-cpp", "fmt", "Boost", "CLI11",
        "nlohmann/json"]


@pytest.mark.parametrize("arguments, complaint", [
    ([], "Usage:"),
    (["chek"], 'unknown command "chek"'),
    (["certs", "sans", "--sans", "a"], 'unknown option "--sans"'),
    (["certs", "sans", "--san", "a", "b"], 'unknown argument "b"'),
    (["certs", "sans", "-o", "xml"], "choose from text, json, kubeadm"),
    (["certs", "issue", "--endpoint", "a"], "--out is required"),
    (["certs", "issue", "--out", "pki"], "--endpoint is required"),
    (["check", "--config", "a", "--config", "b"], "--config"),
    (["check", "--config", ""], "--config is empty"),
    (["run"], "give --config"),
])
def test_usage_errors_exit_with_2(arguments, complaint):
    done = kubefront(*arguments, code=2)
    assert complaint in done.stderr and not done.stdout


@pytest.fixture
def pki(tmp_path):
    (tmp_path / "kubefront.yaml").write_text("backends: cp1\npki: pki\nendpoint: localhost:6443\n")
    return Pki(tmp_path / "pki")


def check(pki, *arguments, code):
    return kubefront("check", "--config", pki.folder.parent / "kubefront.yaml", *arguments,
                     code=code)


def test_the_exit_code_tells_even_if_stderr_is_full():
    for arguments, code in ("certs install", 2), ("check --config /nowhere", 1):
        done = run(["sh", "-c", f'"$0" {arguments} 2>/dev/full', binary()], check=False)
        assert done.returncode == code


def test_check_reads_the_packages_file_by_default():
    bare, told = (run([binary(), "check", *flags], check=False)
                  for flags in ([], ["--config", "/etc/kubefront/kubefront.yaml"]))
    assert bare.returncode == told.returncode
    assert (bare.stdout, bare.stderr) == (told.stdout, told.stderr)


def test_check_passes_a_good_set_in_silence(pki):
    done = check(pki, code=0)
    assert done.stdout.endswith("ok: terminate mode, 1 backend\n") and not done.stderr


def test_check_names_the_line_of_a_bad_key(pki):
    (pki.folder.parent / "kubefront.yaml").write_text("pki: pki\nbackend: cp1\n")
    assert re.search(r"kubefront.yaml:2.*backends", check(pki, code=1).stderr)


def test_check_wants_the_endpoint_among_the_sans_unless_tls_passes_through(pki):
    pki.ca.server(["other.example.com"]).write(pki.folder, "server")
    assert "--san localhost" in check(pki, code=1).stderr
    check(pki, "--endpoint", "other.example.com", code=0)
    check(pki, "--mode", "passthrough", code=0)


@pytest.mark.parametrize("days, code, message", [
    ((-9, -3), 1, "server.crt expired 3 days ago"),
    ((1, 99), 1, "server.crt is not valid until"),
    ((-336, 29), 0, "server.crt expires in 29 days"),
    ((-24, 6), 0, "server.crt expires in 6 days"),
])
def test_check_judges_dates(pki, days, code, message):
    pki.ca.server(valid=(days[0] * DAY, days[1] * DAY)).write(pki.folder, "server")
    assert message in check(pki, code=code).stderr


def test_a_short_lifetime_is_no_reason_to_warn(pki):
    pki.ca.server(valid=(-DAY, 29 * DAY)).write(pki.folder, "server")
    assert check(pki, code=0).stderr == ""


def test_check_finds_files_that_do_not_belong_together(pki):
    (pki.folder / "front-proxy-ca.crt").write_bytes(authority("front-proxy-ca").pem)
    (pki.folder / "server.key").chmod(0o644)
    complaints = check(pki, code=1).stderr
    assert "front-proxy-client.crt does not chain" in complaints and "chmod 600" in complaints
    (pki.folder / "server.key").write_bytes(pki.front_proxy.key_pem)
    assert "does not match" in check(pki, code=1).stderr
