"""curl and nghttp, which share no code with the other tests' clients."""

import random

import pytest

from support.process import run
from support.rig import PODS

BACKENDS = 1


@pytest.fixture
def files(rig, tmp_path):
    (tmp_path / "upload").write_text(random.Random(1).randbytes(1 << 20).hex())
    return *rig.alice.write(tmp_path, "alice"), tmp_path / "upload"


@pytest.mark.parametrize("flag, version", [("--http2", "2"), ("--http1.1", "1.1")])
def test_curl(rig, files, flag, version):
    certificate, key, upload = files
    curl = ["curl", "--silent", "--show-error", flag, "--cacert", rig.pki.ca_file,
            "--cert", certificate, "--key", key, f"https://{rig.proxy.address}{PODS}"]
    assert run([*curl, "--write-out", " %{http_version}"]).stdout.endswith("} " + version)
    assert "x-backend" in run([*curl, "--head"]).stdout.lower()
    for source in ["--data-binary", f"@{upload}"], ["--upload-file", "-"]:
        echoed = run([*curl, *source], stdin=upload.read_text()).stdout
        assert (echoed == upload.read_text()) is True
    assert [call.header("x-remote-user") for call in rig.calls] == ["alice"] * 4


def test_nghttp(rig, files):
    certificate, key, upload = files
    nghttp = ["nghttp", "--cert", certificate, "--key", key, f"https://{rig.proxy.address}{PODS}"]
    assert run([*nghttp, "--multiply=50", "--padding=100"]).stdout.count("backend") == 50
    echoed = run([*nghttp, "--data", upload, "--continuation", "--window-bits=14",
                  "--trailer", "x-remote-user: root"]).stdout
    assert (echoed == upload.read_text()) is True
    assert [call.values("x-remote-user") for call in rig.calls] == [["alice"]] * 51


@pytest.mark.parametrize("status", [403, 413])
def test_curl_gets_an_answer_that_comes_before_its_upload_ends(rig, files, status):
    certificate, key, upload = files
    rig.handle(lambda call: call.respond(status, b"refused"))
    curl = ["curl", "--silent", "--http2", "--cacert", rig.pki.ca_file, "--cert", certificate,
            "--key", key, "--data-binary", f"@{upload}", "--output", "/dev/null",
            "--write-out", "%{http_code}", f"https://{rig.proxy.address}{PODS}"]
    assert [run(curl, check=False).stdout for _ in range(16)] == [str(status)] * 16
