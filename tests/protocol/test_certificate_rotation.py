"""A running proxy, while its certificate folder changes."""

import pytest

from support.backend import Backend
from support.certs import kubefront, load_pair, write_kubeadm_pki
from support.clients import PROTOCOLS, connect, dial
from support.pki import DAY, Pki, authority, replace_file
from support.rig import PODS, Rig
from support.steady import SteadyLoad
from support.watches import History


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, {"workers": 2}, backends=1) as running:
        yield running


def served(rig):
    wire = dial(rig.proxy.address, rig.pki.ca_file)
    try:
        return wire.peer_certificate
    finally:
        wire.close()


def wait_served(rig, pair):
    rig.wait(lambda: served(rig) == pair.certificate, "the new serving certificate")


def steady(rig):
    return SteadyLoad(rig, [rig.connect(protocol) for protocol in PROTOCOLS])


def renew(rig, cas):
    kubefront("certs", "renew", "--pki", rig.pki.folder, "--kubeadm-pki", cas)
    wait_served(rig, load_pair(rig.pki.folder, "server"))


def test_renewal_fails_no_request_and_moves_watches_off_the_old_certificate(rig, tmp_path):
    [backend], history = rig.backends, History()
    rig.handle(lambda call: history(call) if "watch" in call.query else backend.echo(call))
    watches = [rig.connect(protocol).open("GET", f"{PODS}?watch=1&resourceVersion=1")
               for protocol in PROTOCOLS]
    history.change()
    with steady(rig) as load:
        renew(rig, write_kubeadm_pki(tmp_path / "kubeadm", rig.pki.ca, rig.pki.front_proxy_ca))
        history.change()
        new = load_pair(rig.pki.folder, "front-proxy-client").certificate
        rig.wait(lambda: {each.certificate for each in backend.connections
                          if not each.ended.is_set()} == {new}, "the old connections to close")
        load.progress()
    history.change()
    for watch in watches:
        watch.wait_events(3)
        assert (watch.body, watch.ending) == (history.since(1), None)


def test_a_request_in_flight_ends_on_its_old_connection(rig):
    rig.hold()
    response = rig.connect().start("POST", PODS, body=b"slow")
    call = rig.next_call()
    rig.pki.renew()
    wait_served(rig, rig.pki.serving)
    call.respond(201, b"done")
    assert response.wait_complete().status == 201
    rig.wait(call.connection.ended.is_set, "the old connection to close")


def test_a_ca_rotation_fails_no_request(rig, tmp_path):
    old, new = rig.pki.ca, authority("kubernetes-2")
    bob = new.client("bob")
    cas = write_kubeadm_pki(tmp_path / "kubeadm", old, rig.pki.front_proxy_ca)

    def user_of(client):
        assert client.get("/who").status == 200
        return [call for call in rig.calls if call.path == "/who"][-1].header("x-remote-user")

    def rotate(signer, *bundle):
        signer.write(cas, "ca")
        replace_file(cas / "ca.crt", b"".join(ca.pem for ca in bundle))
        renew(rig, cas)

    alice, early_bob = rig.connect(), rig.connect(certificate=bob)
    assert user_of(early_bob) is None
    with steady(rig) as load:
        rotate(new, old, new)
        rig.wait(lambda: user_of(early_bob) == "bob", "the new CA to count")
        assert user_of(alice) == "alice"
        load.progress()

    with (Backend(Pki(tmp_path / "rotated", new)) as rotated,
          connect("h2", rig.proxy.address, new, certificate=bob) as client):
        assert rig.proxy.reload({"backends": [rotated.address]})
        rig.wait_state("ready", rotated)
        rig.backends.append(rotated)
        rotate(new, new)
        rig.wait(lambda: user_of(alice) is None, "the old CA to stop counting")
        assert user_of(client) == "bob"


def test_the_old_set_stays_until_the_new_one_is_whole(rig):
    folder, old = rig.pki.folder, rig.pki.serving
    new_ca = authority("kubernetes-2")
    new = new_ca.server()
    bundle = rig.pki.ca.pem + new_ca.pem

    def refused(name, content, cause):
        replace_file(folder / name, content)
        rig.wait(lambda: cause in rig.proxy.log(), f"a complaint that says {cause!r}")
        wire = dial(rig.proxy.address, rig.pki.ca)
        assert wire.peer_certificate == old.certificate
        wire.close()
        assert rig.proxy.admin("/readyz")[0] == 200

    with steady(rig) as load:
        refused("server.crt", new.pem, "does not match")
        refused("server.key", new.key_pem, "does not chain")
        refused("ca.crt", bundle[:-200], "cut short")
        lapsed = rig.pki.front_proxy_ca.client("front-proxy-client", valid=(-2 * DAY, -DAY))
        lapsed.write(folder, "front-proxy-client")
        refused("ca.crt", bundle, "expired")
        rig.pki.front_proxy.write(folder, "front-proxy-client")
        wait_served(rig, new)
        load.progress()


def test_it_warns_near_the_end_and_is_unready_after_expiry(rig):
    folder = rig.pki.folder

    def warnings():
        return [line for line in rig.proxy.log().splitlines() if "expires" in line]

    def readiness():
        return rig.proxy.admin("/readyz")

    (roomy := rig.pki.ca.server(valid=(-DAY, 29 * DAY))).write(folder, "server")
    wait_served(rig, roomy)
    rig.pki.front_proxy_ca.client("front-proxy-client", valid=(-8 * DAY, 2 * DAY)).write(
        folder, "front-proxy-client")
    assert all("front-proxy-client" in line for line in rig.wait(warnings, "a warning"))
    assert readiness()[0] == 200

    # A running proxy would refuse this set if it came too late; a starting one has no other.
    rig.proxy.stop()
    rig.pki.ca.server(valid=(-DAY, 3)).write(folder, "server")
    rig.proxy.start()
    rig.wait_state("ready", *rig.backends)
    rig.wait(lambda: readiness()[0] == 503, "/readyz to fail")
    assert "expired" in readiness()[1] and rig.proxy.admin("/healthz")[0] == 200
    rig.pki.renew()
    rig.wait(lambda: readiness()[0] == 200, "/readyz to pass")
