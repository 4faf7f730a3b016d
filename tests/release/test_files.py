"""What a release holds, and that each package's program works on the oldest glibc."""

import json
import re

import pytest

from support import dist
from support.process import run
from support.proxy import Proxy

KINDS = ["tar.gz", "deb", "rpm"]
each_architecture = pytest.mark.parametrize("architecture", dist.ARCHITECTURES, ids=str)


def test_the_checksums_cover_every_file():
    checked = run(["sha256sum", "--check", "SHA256SUMS"], cwd=dist.FOLDER).stdout
    packages = {each.file(kind).name for each in dist.ARCHITECTURES for kind in [*KINDS, "oci.tar"]}
    assert (set(re.findall(r"(.*): OK", checked))
            == packages | {"sbom.cdx.json", "THIRD-PARTY-NOTICES.txt"}
            == {path.name for path in dist.FOLDER.iterdir()} - {"SHA256SUMS"})


@each_architecture
def test_the_binary_needs_only_glibc_2_28_and_is_hardened(architecture, tmp_path):
    program = architecture.unpack("tar.gz", tmp_path) / "bin/kubefront"
    elf = run(["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", program]).stdout
    assert {name.split(".")[0] for name in re.findall(r"NEEDED.*\[(.*)\]", elf)} <= {
        "libc", "libm", "libdl", "libpthread", "librt", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", elf))) <= 28
    for present in "Flags: NOW PIE", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail", "_chk@":
        assert re.search(present, elf), present
    assert not re.search("RPATH|RUNPATH|TEXTREL", elf)
    landing_pad = {"amd64": "f30f1efa", "arm64": "3f2303d5"}[architecture.name]  # endbr64, paciasp
    assert program.read_bytes().count(bytes.fromhex(landing_pad)) > 5000
    assert str(dist.CACHE).encode() not in program.read_bytes()


@each_architecture
def test_the_inventory_agrees_with_the_binary(architecture, tmp_path):
    prefix = architecture.unpack("deb", tmp_path)
    line = run([*architecture.on_oldest_glibc(), prefix / "bin/kubefront", "--version"]).stdout
    inside = dict(re.findall(r"([\w/-]+) (\d+\.\d+\.\d+)", line))
    assert inside.pop("kubefront") == dist.VERSION
    assert tuple(map(int, inside["OpenSSL"].split("."))) >= (3, 5)
    folder = prefix / "share/doc/kubefront"
    listed = json.loads((folder / "sbom.cdx.json").read_text())["components"]
    inside["fmt"] = inside["fmt"].rpartition(".")[0]  # its 10.1.1 calls itself 10.1.0
    for name, version in inside.items():
        assert any(each["name"].startswith(name.lower().replace("/", "-"))
                   and re.sub(r"^\d+:(.*really)?", "", each["version"]).startswith(version)
                   for each in listed), name
    notices = (folder / "THIRD-PARTY-NOTICES.txt").read_text()
    assert all(f"\n{each['name']} {each['version']} (" in notices for each in listed)
    assert "TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION" in notices


@each_architecture
def test_the_packages_name_their_architecture(architecture):
    deb = run(["dpkg-deb", "--field", architecture.file("deb"), "Architecture"]).stdout
    rpm = run(["rpm", "--query", "--queryformat=%{ARCH}", architecture.file("rpm")]).stdout
    assert (deb.strip(), rpm) == (architecture.name, architecture.processor)


@each_architecture
@pytest.mark.parametrize("kind", KINDS)
def test_each_package_carries_kubectl_through_a_crash(cluster, architecture, kind, tmp_path):
    program = architecture.unpack(kind, tmp_path) / "bin/kubefront"
    wrapper = architecture.on_oldest_glibc()
    run([*wrapper, program, "certs", "issue", "--kubeadm-pki", cluster.pki,
         "--endpoint", "127.0.0.1:6443", "--out", tmp_path / "pki"])
    with Proxy(tmp_path, {"backends": cluster.addresses, "pki": tmp_path / "pki"},
               executable=program, wrapper=wrapper) as proxy:
        proxy.wait_state("ready")
        dist.assert_carries_kubectl_through_a_crash(cluster, proxy.address)
