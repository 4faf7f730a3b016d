"""`doctor`, `check` and `status` on a host whose own kubefront is in trouble."""

import json
import os
import socket

import pytest
import yaml

from support.backend import Backend
from support.control import command, command_json
from support.fleet import Fleet
from support.pki import DAY
from support.ports import free_address, split_address
from support.rig import PODS
from support.wait import wait_for
from support.watches import begin

HOST_CHECKS = {"process", "files", "listen", "reload", "peer", "instance"}


def problems(proxy, *arguments):
    """The scripted backends fail the checks that need a real apiserver."""
    report = json.loads(command(proxy, "doctor", "-o", "json", *arguments, check=False).stdout)
    return {(each["status"], each["check"]): each["message"] for each in report["findings"]
            if each["status"] != "ok" and each["check"] in HOST_CHECKS}


def test_the_second_instance_is_examined_although_the_endpoint_answers(tmp_path):
    with Fleet(tmp_path) as fleet:
        first, second = fleet.proxies
        endpoint = ["--endpoint", first.address]
        assert problems(first, *endpoint) == problems(second, *endpoint) == {}

        second.configure({"log": {"level": "debug"}})
        assert set(problems(second)) == {("warning", "reload")}
        second.configure({"listen": free_address()})
        assert "and the file says" in problems(second)["error", "listen"]
        command(second, "reload")
        wrong_port = problems(second, *endpoint)
        assert "but the endpoint has port" in wrong_port["warning", "listen"]
        assert "refused" in wrong_port["error", "peer"]
        (second.directory / "redirect.nft").touch()  # as on a node with a virtual address
        assert ("warning", "listen") not in problems(second, *endpoint)

        second.stop()
        assert "does not run" in problems(second, *endpoint)["error", "process"]
        assert ("error", "peer") in problems(first)
        second.start()
        for backend in fleet.rig.backends:
            backend.faults.clear()


def test_an_endpoint_that_drops_only_this_hosts_packets_is_no_error(new_rig):
    """A listener with a full queue stands for a balancer that allows no hairpin traffic."""
    def verdict(endpoint):
        done = command(rig.proxy, "doctor", "-o", "json", "--endpoint", endpoint, check=False)
        return next(each["status"] for each in json.loads(done.stdout)["findings"]
                    if each["check"] == "endpoint")

    rig, silent = new_rig({}), free_address()
    with (socket.create_server(split_address(silent), backlog=0),
          socket.create_connection(split_address(silent))):
        with rig.connect() as client:
            assert client.get(PODS).status == 200
            assert verdict(silent) == "error", "a mere connection may be anybody's"
            rig.handle(lambda call: begin(call) if "watch" in call.query else call.respond(200))
            assert client.open("GET", PODS + "?watch=1&resourceVersion=1").status == 200
            assert (verdict(silent), verdict(free_address())) == ("skipped", "error")


def test_files_are_judged_as_the_services_user(new_rig, tmp_path):
    """Only root can look as another user; for anyone else, the service's user is oneself."""
    rig = new_rig({"state_dir": tmp_path / "state"})
    rig.proxy.stop()
    key = rig.pki.folder / "server.key"
    os.chown(tmp_path / "state", 65534, 65534) if os.geteuid() == 0 else key.chmod(0)
    assert "may not" in problems(rig.proxy)["error", "files"]
    checked = command(rig.proxy, "check", check=False)
    assert checked.returncode == 1 and str(key) in checked.stderr
    key.chmod(0o600)
    rig.proxy.start()
    rig.backends[0].faults.clear()


def test_what_cannot_be_read_is_not_passed_over(new_rig, tmp_path):
    rig = new_rig()
    rig.proxy.configure({"discovery": {"kubeconfig": tmp_path / "absent.conf"}})
    said = command(rig.proxy, "doctor", check=False).stdout
    assert "error    discovery.kubeconfig: cannot follow the apiservers" in said
    assert "skipped  the cluster's records: not checked: they need an administrator's" in said
    assert said.endswith("not checked\n")


def test_a_name_that_never_resolves_is_a_backend_that_is_down(new_rig):
    rig = new_rig()
    name = "x" * 63 + ".invalid:6443"
    assert rig.proxy.reload({"backends": [rig.backends[0].address, name]})
    wait_for(lambda: name in rig.proxy.each_backend("name"), "the lookup")
    assert rig.proxy.backend(name)["reason"] == "its name does not resolve"
    assert f'backend_state{{backend="{name}",state="down"}} 1' in rig.proxy.admin("/metrics")[1]


def test_certificates_near_their_end_are_warned_of(new_rig):
    rig = new_rig(backends=1)
    rig.pki.apiserver = rig.pki.ca.server(valid=(-360 * DAY, 5 * DAY))
    rig.backends.append(old := Backend(rig.pki))
    rig.pki.ca.server(valid=(-DAY, 600)).write(rig.pki.folder, "server")
    assert rig.proxy.reload({"backends": [each.address for each in rig.backends]})
    wait_for(lambda: len(rig.proxy.status()["warnings"]) == 2, "both warnings")
    own, apiserver = rig.proxy.status()["warnings"]
    assert own.startswith("the server certificate expires at")
    assert apiserver.startswith(f"the certificate of {old.address} expires at")
    assert f'backend_certificate_expiry_timestamp_seconds{{backend="{old.address}"}}' in (
        rig.proxy.admin("/metrics")[1])


def test_a_crash_loop_is_one_outage(new_rig):
    rig = new_rig()
    looping = rig.backends[0]
    looping.kill()
    rig.wait_state("down", looping)
    since = rig.proxy.backend(looping.address)["since"]
    wait_for(lambda: rig.proxy.status()["now"] > since, "a later second")
    looping.health["/readyz"] = (500, "[-]poststarthook/rbac/bootstrap-roles failed")
    looping.start()
    wait_for(lambda: rig.proxy.backend(looping.address)["state"] != "down", "its start")
    looping.kill()
    rig.wait_state("down", looping)
    assert rig.proxy.backend(looping.address)["since"] == since
    metrics = rig.proxy.admin("/metrics")[1]
    assert f'backend_outages_total{{backend="{looping.address}"}} 1' in metrics


def test_blocked_nodes_are_counted(new_rig, tmp_path):
    rig = new_rig({"state_dir": tmp_path / "state"})
    command(rig.proxy, "block", "--user", "system:node:a")
    for name in "abb":
        node = rig.pki.ca.client(f"system:node:{name}", ["system:nodes"])
        rig.connect(certificate=node).get(PODS)
    assert rig.proxy.status()["node_requests"] == {"blocked": 1, "passed": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_kubeconfig_names_its_certificate_and_a_name_its_rule(new_rig, tmp_path, encoding):
    rig = new_rig({"state_dir": tmp_path / "state",
                   "rules": [{"name": "filed", "match": {"user": "x"}, "block": True}]})
    certificate, key = map(str, rig.alice.write(tmp_path, "alice"))
    kubeconfig = tmp_path / "admin.conf"
    kubeconfig.write_text(yaml.safe_dump({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": "https://api.example.com"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": {"client-certificate": certificate, "client-key": key}}],
    }), encoding)
    name = command_json(rig.proxy, "block", "--certificate", kubeconfig)["name"]
    assert rig.connect().get(PODS).status == 403
    for arguments, cause in ((["unthrottle", name], "use `kubefront unblock`"),
                             (["unblock", "filed"], "remove it there"),
                             (["unblock", "alice"], "no rule is called alice"),
                             (["unblock", name, "--user", "a"], "not both")):
        assert cause in command(rig.proxy, *arguments, check=False).stderr
    assert command(rig.proxy, "unblock", name).stdout.startswith(f"Removed rule {name}: --cert")
    assert rig.connect().get(PODS).status == 200
