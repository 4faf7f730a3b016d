"""Following the apiservers' client CAs while they are in trouble, and trying a new set."""

import pytest

from support.certs import kubefront, write_kubeadm_pki
from support.control import command
from support.pki import common_name, replace_file
from support.rig import PODS


def renew(rig, tmp_path, *options):
    cas = write_kubeadm_pki(tmp_path / "kubeadm", rig.pki.ca, rig.pki.front_proxy_ca)
    kubefront("certs", "renew", "--pki", rig.pki.folder, "--kubeadm-pki", cas, *options)


def name_on(call):
    return common_name(call.connection.certificate) if call.connection.certificate else ""


def refuse(backend, *names, status=401):
    backend.probe_handler = lambda call: (
        call.respond(status) if name_on(call) in names else backend.answer_probe(call))


def wait_surveys(rig, backend, count=1):
    """A survey begins when the one before has been taken in."""
    def surveys():
        return sum(call.path == "/version" and call.connection.protocol != "h2"
                   and name_on(call) == "front-proxy-client" for call in backend.probes)
    goal = surveys() + count
    rig.proxy.daemon.wait_for(lambda: surveys() >= goal, "a survey")


@pytest.fixture
def rig(new_rig, tmp_path):
    """Each answer tells whom the backend was told of."""
    rig = new_rig()
    renew(rig, tmp_path)
    rig.wait(lambda: all(any(name_on(call) == "kubefront:witness" for call in backend.probes)
                         for backend in rig.backends), "the witness to be used")
    rig.handle(lambda call: call.respond(200, (call.header("x-remote-user") or "").encode()))
    return rig


def user(rig):
    with rig.connect() as client:
        return client.get(PODS).body


def test_trouble_drops_no_ca(rig):
    first, second = rig.backends
    refuse(first, "kubefront:witness", "front-proxy-client")  # as with a wrong clock
    refuse(second, "kubefront:witness", status=503)
    wait_surveys(rig, second, 2)
    assert user(rig) == b"alice" and rig.proxy.status()["warnings"] == []


def test_a_dead_apiserver_keeps_a_ca_for_a_while_and_a_restart_of_ours_opens_nothing(rig):
    first, second = rig.backends
    refuse(first, "kubefront:witness")
    second.kill()
    wait_surveys(rig, first)
    assert user(rig) == b"alice"
    rig.proxy.daemon.wait_for(lambda: user(rig) == b"", "the CA to be dropped", 60)
    assert 'kubefront_client_ca_mismatches{kind="dropped"} 1' in rig.proxy.admin("/metrics")[1]

    # The first request that a backend can be found for is already refused.
    rig.close_clients()
    rig.proxy.stop()
    first.kill()
    rig.proxy.start()
    first.start()
    with rig.connect() as client:
        assert rig.wait(lambda: (reply := client.get(PODS)).status == 200 and reply,
                        "a backend").body == b""

    # And one that trusts it is used only once we know that.
    first.kill()
    second.start()
    rig.wait_state("ready", second)
    assert user(rig) == b"alice" and "match the apiservers' again" in rig.proxy.log()


def test_a_new_set_waits_for_its_login_through_a_reload_and_an_outage(rig, tmp_path):
    def front_proxy_name():
        rig.handle(lambda call: call.respond(200, name_on(call).encode()))
        return user(rig).decode()

    first, second = rig.backends
    refuse(second, "stranger")
    renew(rig, tmp_path, "--front-proxy-name", "stranger")
    rig.wait(lambda: f"do not log in to {second.address}" in command(rig.proxy, "status").stdout,
             "the refusal")
    assert rig.proxy.reload()
    assert "\nkubefront_certificates_refused 1" in rig.proxy.admin("/metrics")[1]
    assert front_proxy_name() == "front-proxy-client"

    for backend in rig.backends:
        backend.kill()
    rig.wait(lambda: "no apiserver answers" in str(rig.proxy.status()["warnings"]), "the outage")
    first.start()
    rig.wait(lambda: front_proxy_name() == "stranger", "the new set")
    assert rig.proxy.status()["warnings"] == []


def test_a_witness_that_cannot_be_read_keeps_nobody_out(rig):
    rig.proxy.stop()
    replace_file(rig.pki.folder / "witness.key", b"-----BEGIN CERTIFICATE-----\n")
    rig.proxy.start()
    rig.wait_state("ready", *rig.backends)
    rig.wait(lambda: "witnesses cannot be used" in rig.proxy.log(), "a warning")
    assert user(rig) == b"alice"
    assert "witness.key" in kubefront("check", "--config", rig.proxy.config_path).stderr


def test_the_keys_narrow_tls_and_connections_that_they_rule_out_end(rig):
    old, modern = rig.connect(tls12=True), rig.connect()
    assert old.get(PODS).status == 200
    assert rig.proxy.reload({"tls": {"min_version": "VersionTLS13"}})
    old.wait_ended()
    with pytest.raises(OSError):
        rig.connect(tls12=True)
    assert modern.get(PODS).status == 200 and not modern.session.goaway
