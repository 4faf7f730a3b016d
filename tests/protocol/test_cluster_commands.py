"""Which instance a command means, on a host of several. Each test has a host of its own."""

import pytest

from support import netns
from support.ports import free_address
from support.router import Router

BLOCK = ("block", "--user", "mallory")


@pytest.fixture
def router(tmp_path):
    with netns.isolated(), Router(tmp_path) as router:
        yield router


@pytest.fixture
def add(router, new_rig):
    def add(cluster):
        rig = new_rig({**router.keys_for(cluster), "endpoint": f"localhost:{len(cluster)}"},
                      backends=1)
        router.add(cluster, rig.proxy)
        return rig

    return add


def rules_of(router, cluster):
    return len(router.command_json("rules", "--cluster", cluster)["rules"])


def test_a_change_needs_a_name_and_lands_only_there(router, add):
    backend = add("a").backends[0].address
    add("bb")
    for command in BLOCK, ("drain", backend), ("reload",), ("top",), ("doctor",):
        refused = router.command(*command, code=2)
        assert "--cluster a\n  --cluster bb" in refused.stderr and not refused.stdout
    assert router.command(*BLOCK, "--cluster", "bb").stdout.startswith("Cluster: bb\nSet rule")
    assert (rules_of(router, "a"), rules_of(router, "bb")) == (0, 1)
    assert "choose from a, bb" in router.command(*BLOCK, "--cluster", "../a", code=1).stderr
    router.command(*BLOCK, "--cluster", "a", "--admin", "127.0.0.1:1", code=2)


def test_every_output_names_the_cluster(router, add):
    rig = add("a")
    add("bb")
    for command in (["status"], ["top"], ["rules"], ["reload"], ["certs", "clients"],
                    ["certs", "inspect"], [*BLOCK], ["unblock", *BLOCK[1:]]):
        assert router.command(*command, "--cluster", "a").stdout.startswith("Cluster: a\n")
        assert router.command_json(*command, "--cluster", "a")["cluster"] == "a"
    for command in ["check"], ["undrain", rig.backends[0].address]:
        assert router.command(*command, "--cluster", "a").stdout.startswith("Cluster: a\n")
    assert "cluster a: " in router.command("drain", "nobody", "--cluster", "a", code=1).stderr


def test_the_only_cluster_needs_no_name(router, add):
    add("a")
    assert router.command(*BLOCK).stdout.startswith("Cluster: a\n")


def test_status_has_a_line_for_each(router, add):
    add("a")
    add("bb")
    assert [line.split()[:2] for line in router.command("status").stdout.splitlines()] == [
        ["CLUSTER", "STATE"], ["a", "ready"], ["bb", "ready"]]
    (router.folder / "c.yaml").write_text("bakcends: cp1\n")
    shown = router.command_json("status", code=1)["clusters"]
    assert [(each["cluster"], each["ready"]) for each in shown] == [
        ("a", True), ("bb", True), ("c", False)]
    assert "c.yaml:1" in shown[2]["problem"]


def test_the_usual_admin_port_does_not_decide_among_hand_made_instances(router, new_rig, tmp_path):
    first = new_rig({"admin": "127.0.0.1:9443", "state_dir": tmp_path / "first"})
    router.command(*BLOCK)
    new_rig({"admin": free_address(), "state_dir": tmp_path / "second"})
    refused = router.command("unblock", *BLOCK[1:], code=2).stderr
    assert f"--state-dir {tmp_path}/first" in refused and f"{tmp_path}/second" in refused
    assert len(first.proxy.control("/rules")["rules"]) == 1


def test_doctor_finds_a_router_that_does_not_run(router, add):
    def verdicts():
        findings = router.command_json("doctor", code=1)["findings"]
        return [each["status"] for each in findings if each["check"] == "router"]

    add("a")
    assert verdicts() == ["ok"]
    router.daemon.kill()
    assert verdicts() == ["error"]
    router.start()
