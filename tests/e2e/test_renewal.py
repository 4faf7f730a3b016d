"""Instances that `join` has set up renew by themselves, under traffic.

KUBEFRONT_LIFETIMES says for how many lifetimes of a minute they are watched.
"""

import contextlib
import math
import os

import pytest

from support import netns
from support.certs import kubefront, load_pair, sans
from support.clients import connect
from support.cluster import Cluster
from support.pki import authority, replace_file
from support.setup import JoinedHost, SignerNode
from support.wait import wait_for
from support.workload import Traffic

APISERVERS = ["192.0.2.11:6443", "192.0.2.12:6443"]
FRONTS = ["192.0.2.21:6443", "192.0.2.22:6443"]
HOSTS = [each.split(":")[0] for each in APISERVERS + FRONTS]


class Site:
    def __init__(self, folder, stack, lifetime):
        stack.enter_context(netns.isolated(*HOSTS))
        self.cluster = stack.enter_context(Cluster(
            folder / "cluster", APISERVERS, endpoint=FRONTS[0], start=False,
            flags={"endpoint-reconciler-type": "lease"}))
        self.nodes = [SignerNode(folder / f"cp{n}", self.cluster.pki) for n in (1, 2)]
        self.nodes[0].init("--endpoint", FRONTS[0], "--san", HOSTS[-1], "--lifetime", lifetime,
                           "--backend", APISERVERS[0])
        self.fronts = [
            stack.enter_context(JoinedHost(folder / f"lb{n}", self.nodes[0].join_file, address,
                                           ready=False)) for n, address in enumerate(FRONTS)]
        self.borrowed = self.fronts[0].pair("front-proxy-client").certificate
        self.cluster.heal()

    def wait_current(self, node=0):
        """Until both have taken a set of the newest terms."""
        def are_current():
            instances = self.nodes[node].sign()["instances"]
            return [each["current"] for each in instances] == [True] * 2 and all(
                each["not_after"] in [one["not_after"] for one in front.status()["certificates"]]
                for front in self.fronts for each in instances if each["address"] == front.address)

        wait_for(are_current, "both instances to renew", interval=0.5)

    def wait_renewals(self, count):
        for _ in range(count):
            before = {each: each.renewal["due"] for each in self.fronts}
            wait_for(lambda: all(each.renewal["due"] > due for each, due in before.items()),
                     "both instances to renew", 90, 0.2)

    @contextlib.contextmanager
    def without_loss(self):
        with (Traffic(self.cluster, FRONTS[0], 1, 1) as first,
              Traffic(self.cluster, FRONTS[1], 1, 1) as second):
            yield
            first.carry_on(10)
        for each in first, second:
            assert each.reads.failures + each.writes.failures == [] and each.writes.done > 10


@pytest.fixture
def site(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Site(tmp_path, stack, "1m")


def test_two_instances_outlive_their_certificates_and_a_signer(site):
    def serial_numbers():
        return {each.pair("server").certificate.serial_number for each in site.fronts}

    with site.nodes[0].timer():
        site.wait_current()
        keys = [each.pair("front-proxy-client").key.public_key().public_numbers()
                for each in site.fronts]
        assert len({*keys, site.borrowed.public_key().public_numbers()}) == 3
        for each in site.fronts:
            wait_for(lambda: each.each_backend("state") == ["ready"] * 2, "both apiservers")
            wait_for(lambda: len(each.control("/status")["instances"]) == 2, "the other instance")
        assert site.nodes[1].run("init", "--backend", APISERVERS[1])["endpoint"] == FRONTS[0]

    with site.without_loss(), site.nodes[1].timer():
        with site.nodes[0].timer():
            site.wait_renewals(1)
        # A write inside a dying apiserver is lost whoever renews.
        kubefront("drain", APISERVERS[0], "--config", site.fronts[0].config_path)
        site.cluster.apiservers[0].kill()
        before = serial_numbers()
        site.wait_renewals(math.ceil(3 * float(os.environ.get("KUBEFRONT_LIFETIMES", "0.6"))))
    assert not before & serial_numbers()
    assert not any(each.renewal["overdue"] for each in site.fronts)


def test_both_cas_are_rotated_with_no_step_on_the_instances(site):
    def trust(name, *cas):
        replace_file(pki / name, b"".join(each.pem for each in cas))

    def restart_apiservers():
        for apiserver in site.cluster.apiservers:
            kubefront("drain", apiserver.address, "--config", site.fronts[0].config_path)
            apiserver.kill()
            apiserver.start({"client-ca-file": pki / "ca-bundle.crt"})
            kubefront("undrain", apiserver.address, "--config", site.fronts[0].config_path)
            for each in site.fronts:
                each.wait_state("ready")

    def status(front, ca):
        with connect("h2", front.address, site.cluster.ca, certificate=ca.client("al")) as client:
            return client.get("/api").status

    pki = site.cluster.pki
    old, old_proxy_ca = load_pair(pki, "ca"), load_pair(pki, "front-proxy-ca")
    new, new_proxy_ca = authority("kubernetes"), authority("front-proxy-ca")
    site.cluster.ca = replace_file(pki.parent / "both.crt", old.pem + new.pem)
    for apiserver in site.cluster.apiservers:
        apiserver.admin.load_verify_locations(site.cluster.ca)

    with site.nodes[0].timer():
        site.wait_current()
        for each in site.fronts:
            wait_for(lambda: each.each_backend("state") == ["ready"] * 2, "both apiservers")
        with site.without_loss():
            trust("ca-bundle.crt", old, new)
            trust("front-proxy-ca.crt", old_proxy_ca, new_proxy_ca)
            site.wait_current()
            restart_apiservers()

            new.write(pki, "ca")
            new.server(["kubernetes", *HOSTS]).write(pki, "apiserver")
            replace_file(pki / "front-proxy-ca.key", new_proxy_ca.key_pem)
            trust("front-proxy-ca.crt", new_proxy_ca, old_proxy_ca)
            site.wait_current()
            restart_apiservers()

        trust("ca-bundle.crt", new)
        trust("front-proxy-ca.crt", new_proxy_ca)
        site.wait_current()
        for each in site.fronts:
            assert (each.pki / "ca.crt").read_bytes() == new.pem
            assert (each.pki / "front-proxy-ca.crt").read_bytes() == new_proxy_ca.pem
            assert (status(each, old), status(each, new)) == (401, 200)
            assert set(HOSTS[2:]) <= sans(each.pair("server").certificate)
        site.wait_renewals(1)
