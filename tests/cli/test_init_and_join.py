"""What `init` and `join` write, before there is a cluster."""

import json
import stat
from datetime import datetime, timedelta

import pytest
import yaml

from support.certs import kubefront, load_pair, sans, snapshot
from support.pki import DAY
from support.process import SOURCE_DIR

ENDPOINT = "api.example.com:6443"
CONFIG = "etc/kubefront/kubefront.yaml"


def init(root, *arguments, **options):
    return kubefront("init", "--root", root, "--backend", "127.0.0.1:1", *arguments, **options)


def join(file, root, *arguments, **options):
    return json.loads(kubefront("join", file, "--root", root, "-o", "json", *arguments,
                                **options).stdout)


@pytest.fixture
def file(tmp_path):
    init(tmp_path / "cp", "--endpoint", ENDPOINT, "--out", tmp_path / "join.yaml")
    return tmp_path / "join.yaml"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "lb"


def test_the_file_is_private_holds_no_ca_key_and_lasts_a_day(file, root, tmp_path):
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for name in "ca", "front-proxy-ca":
        key = (tmp_path / f"cp/etc/kubernetes/pki/{name}.key").read_text()
        assert key.splitlines()[2] not in file.read_text()
    join(file, root)
    pki = root / "etc/kubefront/pki"
    for name in "server", "front-proxy-client":
        end = load_pair(pki, name).certificate.not_valid_after
        assert timedelta(hours=23) < end - datetime.utcnow() <= timedelta(days=1)
    assert {"api.example.com", "10.96.0.1"} <= sans(load_pair(pki, "server").certificate)
    config = yaml.safe_load((root / CONFIG).read_text())
    assert (config["endpoint"], config["backends"]) == (ENDPOINT, ["127.0.0.1:1"])
    kubefront("check", "--config", root / CONFIG)


def test_both_can_be_repeated_and_keep_edits(file, root, tmp_path):
    assert not json.loads(init(tmp_path / "cp", "-o", "json").stdout)["changed"]
    assert join(file, root)["changed"] and not join(file, root)["changed"]

    init(tmp_path / "cp", "--peer", "lb2", "--out", file)
    join(file, root)
    assert yaml.safe_load((root / CONFIG).read_text())["peers"] == ["lb2:6443"]

    edited = (root / CONFIG).read_text() + "workers: 3  # mine\n"
    (root / CONFIG).write_text(edited)
    init(tmp_path / "cp", "--peer", "lb3", "--out", file)
    assert "add lb3:6443 to its `peers`" in str(join(file, root)["left"])
    assert "set `listen: 0.0.0.0:7443`" in str(join(file, root, "--listen", "0.0.0.0:7443")["left"])
    assert (root / CONFIG).read_text() == edited


@pytest.mark.parametrize("listen", [None, "0.0.0.0:7443"])
@pytest.mark.parametrize("edit", ["", "workers: 3\n"])
def test_the_packages_file_is_replaced_or_filled_in(file, root, edit, listen):
    (root / CONFIG).parent.mkdir(parents=True)
    (root / CONFIG).write_text((SOURCE_DIR / "packaging/kubefront.yaml").read_text() + edit)
    join(file, root, *(["--listen", listen] if listen else []))
    config = yaml.safe_load((root / CONFIG).read_text())
    assert config["listen"] == (listen or "0.0.0.0:6443")
    assert config["backends"] == ["127.0.0.1:1"] and config.get("workers") == (3 if edit else None)
    assert (root / "etc/kubefront/pki/server.key").exists()


def test_a_pipe_carries_the_file(root, tmp_path):
    done = init(tmp_path / "cp", "--endpoint", ENDPOINT, "--out", "-")
    assert "kubefront join -" in done.stderr and "PRIVATE" not in done.stderr
    assert join("-", root, stdin=done.stdout)["changed"]


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.rstrip().encode(),
    lambda text: text.replace("\n", "  \n").encode(),
    lambda text: yaml.safe_dump(yaml.safe_load(text)).encode()])
def test_a_file_as_people_save_it(file, root, tmp_path, save):
    join(file, root)
    file.write_bytes(save(file.read_text()))
    join(file, tmp_path / "other")
    assert (tmp_path / "other" / CONFIG).read_text() == (root / CONFIG).read_text()
    assert (load_pair(tmp_path / "other/etc/kubefront/pki", "server").pem
            == load_pair(root / "etc/kubefront/pki", "server").pem)


@pytest.mark.parametrize("damage, message", [
    (lambda text: text[:text.index("front_proxy_client")], "copy the whole file again"),
    (lambda text: text[:-100], "front_proxy_client"),
    (lambda text: "backends: [a]\n", "is not a file that `kubefront init --out` has written"),
    (lambda text: text.replace("kubefront_join: 1", "kubefront_join: 2"), "upgrade kubefront"),
    (lambda text: text.replace(f'"{ENDPOINT}"', r'"a\nmode: passthrough"'), "passthrough")])
def test_a_damaged_file_changes_nothing(file, root, damage, message):
    file.write_text(damage(file.read_text()))
    error = kubefront("join", file, "--root", root, code=1).stderr
    assert message in error and not root.exists()


def test_an_expired_file_is_refused(file, root, tmp_path):
    old = load_pair(tmp_path / "cp/etc/kubernetes/pki", "front-proxy-ca").client(
        "front-proxy-client", valid=(-2 * DAY, -DAY))
    file.write_text(yaml.safe_dump({**yaml.safe_load(file.read_text()),
                                    "front_proxy_client": (old.pem + old.key_pem).decode()}))
    assert "`kubefront init --out FILE` again" in kubefront(
        "join", file, "--root", root, code=1).stderr
    assert not root.exists()


def test_another_clusters_file_needs_force(file, root, tmp_path):
    join(file, root)
    before = snapshot(root / "etc/kubefront/pki"), (root / CONFIG).read_text()
    init(tmp_path / "other", "--endpoint", "other.test", "--out", file)
    assert "--force" in kubefront("join", file, "--root", root, code=1).stderr
    assert (snapshot(root / "etc/kubefront/pki"), (root / CONFIG).read_text()) == before
    join(file, root, "--force")
    assert "other.test" in sans(load_pair(root / "etc/kubefront/pki", "server").certificate)


def test_init_overwrites_no_other_file_and_makes_no_ca_beside_half_a_one(tmp_path):
    (tmp_path / "notes.yaml").write_text("mine\n")
    assert "is no join file" in init(tmp_path / "cp", "--endpoint", ENDPOINT, "--out",
                                     tmp_path / "notes.yaml", code=1).stderr
    assert (tmp_path / "notes.yaml").read_text() == "mine\n"

    init(tmp_path / "cp", "--endpoint", ENDPOINT)
    worker = tmp_path / "worker/etc/kubernetes/pki"
    worker.mkdir(parents=True)
    (worker / "ca.crt").write_bytes((tmp_path / "cp/etc/kubernetes/pki/ca.crt").read_bytes())
    assert "ca.key" in init(tmp_path / "worker", "--endpoint", ENDPOINT, code=1).stderr
    assert list(snapshot(worker)) == ["ca.crt"]


@pytest.mark.parametrize("address, endpoint, listen, has_redirect", [
    ("10.0.0.10", [], "0.0.0.0:8443", True),
    ("10.0.0.10", ["--endpoint", "api.test:7443"], "0.0.0.0:7443", False),
    ("fd00::10", [], "[::]:8443", True)])
def test_a_virtual_address(root, tmp_path, address, endpoint, listen, has_redirect):
    file = tmp_path / "join.yaml"
    init(tmp_path / "cp", "--virtual-ip", address, *endpoint, "--out", file)
    join(file, root, "--interface", "ens3")
    assert yaml.safe_load((root / CONFIG).read_text())["listen"] == listen
    keepalived = (root / "etc/kubefront/keepalived.conf").read_text()
    assert "interface ens3" in keepalived and f" {address}/" in keepalived
    assert (root / "etc/kubefront/redirect.nft").exists() == has_redirect
    assert address in sans(load_pair(root / "etc/kubefront/pki", "server").certificate)
    assert not join(file, root)["changed"]


def test_signing_needs_a_signer(tmp_path):
    assert "after `kubefront init`" in kubefront("certs", "sign", "--root", tmp_path, code=1).stderr


def file_for(tmp_path, name, *arguments):
    init(tmp_path / f"cp-{name}", "--endpoint", f"{name}.test:6443", "--out", tmp_path / name,
         *arguments)
    return tmp_path / name


def test_clusters_share_a_host_with_no_port_to_choose(root, tmp_path):
    address = ["--virtual-ip", "10.0.0.10"]
    join(file_for(tmp_path, "a", *address), root, "--cluster", "a", "--interface", "eth0")
    joined = join(file_for(tmp_path, "b"), root, "--cluster", "b")
    assert joined["cluster"] == "b" and "kubefront@b.service kubefront-router" in joined["left"][-1]
    assert not join(tmp_path / "b", root, "--cluster", "b")["changed"]
    paths = [root / f"etc/kubefront/clusters/{name}.yaml" for name in "ab"]
    a, b = (yaml.safe_load(path.read_text()) for path in paths)
    assert all(a[key] == b[key] for key in ("routed", "listen", "metrics")) and a["routed"]
    assert all(a[key] != b[key] for key in ("endpoint", "pki", "state_dir"))
    assert "u kubefront-b " in (root / "etc/sysusers.d/kubefront-b.conf").read_text()
    for path in paths:
        kubefront("check", "--config", path)


@pytest.mark.parametrize("name, init_flags, join_flags, complaint", [
    ("a", [], ["--cluster", "b"], "the cluster a has the endpoint a.test:6443 already"),
    ("b", [], ["--cluster", "a"], "cluster"),
    ("b", [], [], "say which this is, with --cluster NAME"),
    ("b", [], ["--cluster", "../B"], "cannot name a cluster"),
    ("b", ["--virtual-ip", "10.0.0.11"], ["--cluster", "b", "--interface", "eth0"],
     "a virtual address that is not 10.0.0.11")])
def test_a_join_that_would_harm_a_neighbour_changes_nothing(root, tmp_path, name, init_flags,
                                                            join_flags, complaint):
    def files():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    join(file_for(tmp_path, "a", "--virtual-ip", "10.0.0.10"), root, "--cluster", "a",
         "--interface", "eth0")
    before = files()
    file = file_for(tmp_path, name, *init_flags)
    assert complaint in kubefront("join", file, "--root", root, *join_flags, code=1).stderr
    assert files() == before


def test_a_cluster_does_not_take_the_single_instances_port(file, root, tmp_path):
    join(file, root)
    refused = kubefront("join", file_for(tmp_path, "b"), "--root", root, "--cluster", "b", code=1)
    assert "has port 6443, which the router needs" in refused.stderr
