"""Clients' certificates stay visible, although the apiserver no longer sees them."""

import json
import re

import pytest

from support import pki
from support.clients import connect
from support.cluster import Cluster
from support.process import run
from support.proxy import binary, front
from support.wait import wait_for

HOUR = 3600


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 1) as running:
        yield running


@pytest.fixture
def proxy(cluster):
    with front(cluster, {"log": {"format": "json"}}) as running:
        yield running


@pytest.fixture
def ca(cluster):
    return pki.KeyPair.load(cluster.pki / "ca.crt", cluster.pki / "ca.key")


def call(cluster, address, certificate, times=1):
    """Each time on a new connection, since a 401 may end one."""
    def once():
        with connect("h2", address, cluster.ca, certificate=certificate, source="127.0.0.7") as one:
            return one.get("/api").status
    return {once() for _ in range(times)}


def buckets(metrics, owner):
    pattern = rf'^{owner}_client_certificate_expiration_seconds_bucket{{le="(.*)"}} (\d+)$'
    return {bound: int(count) for bound, count in re.findall(pattern, metrics, re.M)}


def listed(proxy, *options):
    return run([binary(), "certs", "clients", "--admin", proxy.admin_address, *options]).stdout


def test_the_histogram_counts_as_the_apiservers_does(cluster, proxy, ca):
    for hours, times in (23, 10), (-1, 2), (100, 3):
        certificate = ca.client("alice", valid=(-pki.DAY, hours * HOUR))
        for address in cluster.addresses[0], proxy.address:
            call(cluster, address, certificate, times)
    theirs = buckets(cluster.apiservers[0].request("GET", "/metrics")[1].decode(), "apiserver")
    ours = buckets(proxy.admin("/metrics")[1], "kubefront")
    assert list(ours) == list(theirs)
    assert (ours["0"], ours["86400"], ours["604800"], ours["+Inf"]) == (2, 12, 15, 15)
    # Further up, the apiserver also counts the administrator's certificate, and kubefront's.
    assert list(ours.items())[:11] == list(theirs.items())[:11]


@pytest.mark.parametrize("reason, make", [
    ("expired", lambda ca, name: ca.client(name, valid=(-2 * pki.DAY, -pki.DAY))),
    ("expired", lambda ca, name: ca.intermediate(valid=(-2 * pki.DAY, -pki.DAY)).client(name)),
    ("not_yet_valid", lambda ca, name: ca.client(name, valid=(pki.DAY, 2 * pki.DAY))),
    ("unknown_authority", lambda ca, name: pki.authority().client(name)),
    ("wrong_usage", lambda ca, name: ca.client(name, usages=[pki.SERVER_AUTH])),
    ("invalid_subject", lambda ca, name: ca.client(name, uids=["1", "2"])),
])
def test_a_rejection_is_logged_once_with_its_true_reason(cluster, proxy, ca, reason, make):
    certificate = make(ca, "system:node:n1")
    for _ in range(3):
        assert call(cluster, proxy.address, certificate, 2) == {401}
    assert f'certificates_rejected_total{{reason="{reason}"}} 6\n' in proxy.admin("/metrics")[1]

    (line,) = wait_for(lambda: [json.loads(line) for line in proxy.log().split("\n")[:-1]
                                if "rejected a client certificate" in line], "the log line")
    assert (line["reason"], line["client"]) == (reason, "127.0.0.7")
    assert "CN=system:node:n1" in line["subject"].replace(" = ", "=")
    (seen,) = json.loads(listed(proxy, "-o", "json"))["certificates"]
    assert (seen["rejected"], seen["sha256"]) == (reason, line["sha256"])
    (caller,) = proxy.control("/callers")["callers"]
    assert (caller["user"], caller["claimed_user"]) == ("(invalid certificate)", "system:node:n1")


def test_the_list_begins_with_the_soonest_to_expire(cluster, proxy, ca):
    assert listed(proxy) == "No client has used a certificate lately.\n"
    certificates = {hours: ca.client(f"in{hours}", valid=(-pki.DAY, (hours + 0.5) * HOUR))
                    for hours in (30, -4, 900, 5)}
    for certificate in certificates.values():
        call(cluster, proxy.address, certificate)
    rows = listed(proxy).splitlines()[1:]
    expected = {-4: "EXPIRED 3h ago", 5: "in 5h", 30: "in 30h", 900: "in 37d"}
    for row, (hours, left) in zip(rows, expected.items(), strict=True):
        assert row.startswith(left) and row.endswith(f"in{hours}") and " 127.0.0.7 " in row
        assert certificates[hours].credential_id.removeprefix("X509SHA256=") in row
