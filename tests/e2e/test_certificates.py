"""Our certificates, and our verdict on unusual chains, against a real apiserver."""

import dataclasses
import json
import shutil
from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.name import _ASN1Type

from support import pki
from support.certs import kubefront, load_pair
from support.clients import connect
from support.cluster import Cluster
from support.proxy import front, issue_pki
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, Traffic, connect_admin

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
CA = x509.BasicConstraints(True, None)
UNKNOWN = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3.4"), b"\x05\x00")
POLICY = x509.CertificatePolicies([x509.PolicyInformation(x509.ObjectIdentifier("1.2.3.4"), None)])
DEMAND_POLICY = x509.PolicyConstraints(0, None)
FENCE = x509.NameConstraints([x509.DNSName("example.com")], None)
DIRECTORY_FENCE = x509.NameConstraints(
    [x509.DirectoryName(x509.Name.from_rfc4514_string("O=corp"))], None)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    flags = {"requestheader-allowed-names": "front-proxy-client,kubefront"}
    with Cluster(tmp_path_factory.mktemp("cluster"), 1, flags=flags) as running:
        yield running


@pytest.fixture(scope="module")
def proxy(cluster):
    with front(cluster) as running:
        yield running


@pytest.fixture(scope="module")
def ca(cluster):
    return load_pair(cluster.pki, "ca")


def sign(issuer, *extensions, name="alice", encoding=_ASN1Type.UTF8String, critical=True,
         digest=hashes.SHA256()):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.utcnow()
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name, encoding)])
    builder = x509.CertificateBuilder(issuer.certificate.subject, subject, key.public_key(), 7,
                                      now - timedelta(days=1), now + timedelta(days=1))
    for extension in extensions:
        builder = builder.add_extension(extension, critical)
    return pki.KeyPair((builder.sign(issuer.key, digest), *issuer.chain), key)


def sub(issuer, *extensions, **options):
    return sign(issuer, *extensions, name=f"sub {len(issuer.chain)}", **options)


def key_usage(only):
    names = ("digital_signature content_commitment key_encipherment data_encipherment "
             "key_agreement key_cert_sign crl_sign encipher_only decipher_only")
    return x509.KeyUsage(**{name: name == only for name in names.split()})


def usage(oid):
    return x509.ExtendedKeyUsage([oid])


def named(host):
    return x509.SubjectAlternativeName([x509.DNSName(host)])


def disordered(pair):
    leaf, *rest = pair.chain
    return dataclasses.replace(pair, chain=(leaf, *pki.authority().chain, *reversed(rest)))


CHAINS = {
    "leaf may not sign": ("alice", lambda ca: sign(ca, key_usage("key_encipherment"))),
    "leaf is a CA": ("alice", lambda ca: sign(ca, CA)),
    "SHA-512": ("alice", lambda ca: sign(ca, digest=hashes.SHA512())),
    "unknown extension": ("alice", lambda ca: sign(ca, UNKNOWN, critical=False)),
    "unknown critical extension": (401, lambda ca: sign(ca, UNKNOWN)),
    "BMPString": ("Jürg", lambda ca: sign(ca, name="Jürg", encoding=_ASN1Type.BMPString)),
    "T61String": ("JÃ¼rg", lambda ca: sign(ca, name="Jürg", encoding=_ASN1Type.T61String)),
    "issuer for any usage": ("alice", lambda ca: sign(sub(ca, CA, usage(pki.ANY_USAGE)))),
    "issuer for servers": (401, lambda ca: sign(sub(ca, CA, usage(pki.SERVER_AUTH)))),
    "issuer may not sign": (401, lambda ca: sign(sub(ca, CA, key_usage("crl_sign")))),
    "path fits": ("alice", lambda ca: sign(sub(sub(ca, x509.BasicConstraints(True, 1)), CA))),
    "path too long": (401, lambda ca: sign(sub(sub(ca, x509.BasicConstraints(True, 0)), CA))),
    "out of order": ("alice", lambda ca: disordered(sign(sub(sub(ca, CA), CA)))),
    "SAN inside": ("alice", lambda ca: sign(sub(ca, CA, FENCE), named("a.example.com"))),
    "SAN outside": (401, lambda ca: sign(sub(ca, CA, FENCE), named("example.org"))),
    "CN outside": ("example.org", lambda ca: sign(sub(ca, CA, FENCE), name="example.org")),
    "directory constraint": ("alice", lambda ca: sign(
        sub(ca, CA, DIRECTORY_FENCE, critical=False), named("example.org"))),
    "critical directory constraint": (401, lambda ca: sign(sub(ca, CA, DIRECTORY_FENCE))),
    "policy met": ("alice", lambda ca: sign(sub(ca, CA, DEMAND_POLICY, POLICY), POLICY)),
    "policy missing": (401, lambda ca: sign(sub(ca, CA, DEMAND_POLICY, POLICY))),
}
NEEDS = {"T61String": pytest.mark.needs("t61_as_latin1"),
         "policy met": pytest.mark.needs("certificate_policies")}


def user_at(cluster, address, certificate):
    with connect("h2", address, cluster.ca, certificate=certificate) as client:
        reply = client.request("POST", REVIEWS, JSON, REVIEW.encode())
    return reply.json()["status"]["userInfo"]["username"] if reply.status == 201 else reply.status


@pytest.mark.parametrize("case", [pytest.param(case, marks=NEEDS.get(case, ())) for case in CHAINS])
def test_an_unusual_chain_gets_the_apiservers_verdict(cluster, proxy, ca, case):
    expected, make = CHAINS[case]
    certificate = make(ca)
    assert user_at(cluster, cluster.addresses[0], certificate) == expected
    assert user_at(cluster, proxy.address, certificate) == expected


def renew(cluster, proxy, *arguments):
    before = proxy.status()["reloads"]
    kubefront("certs", "renew", "--pki", issue_pki(cluster), "--kubeadm-pki", cluster.pki,
              *arguments)
    wait_for(lambda: proxy.status()["reloads"] > before, "the new certificates to be loaded")


def test_renewal_under_a_name_of_our_own_disturbs_nobody(cluster, proxy):
    maps = ConfigMaps(cluster.apiservers[0])
    with (connect_admin(cluster, proxy.address) as client,
          Traffic(cluster, proxy.address, readers=2, writers=2) as traffic):
        watch = client.open("GET", maps.watch)
        maps.churn()
        renew(cluster, proxy, "--front-proxy-name", "kubefront", "--key-type", "rsa")
        wait_for(lambda: sum(proxy.status()["watch_resumptions"].values()), "the watch to move")
        traffic.carry_on(10)
        maps.churn()
        assert maps.intact([watch]) == 1
    assert traffic.reads.failures == traffic.writes.failures == []
    assert traffic.stored() == (0, 0)
    assert "default" in cluster.kubectl(proxy.address).run("get", "namespaces").stdout


def test_a_set_that_the_apiserver_refuses_is_not_used_until_a_restart(cluster, proxy, ca, tmp_path):
    folder, alice = issue_pki(cluster), ca.client("alice")
    shutil.copytree(folder, tmp_path / "new")
    kubefront("certs", "renew", "--pki", tmp_path / "new", "--kubeadm-pki", cluster.pki,
              "--front-proxy-name", "stranger", "--key-type", "ecdsa")
    kubefront("certs", "install", "--from", tmp_path / "new", "--pki", folder)
    wait_for(lambda: "do not log in" in str(proxy.status()["warnings"]), "the refusal")
    assert user_at(cluster, proxy.address, alice) == "alice"

    # A process that starts has no other set.
    with front(cluster, ready=False) as fresh:
        wait_for(lambda: "front-proxy" in fresh.admin("/readyz")[1], "/readyz to fail")
        renew(cluster, fresh, "--front-proxy-name", "front-proxy-client")
        wait_for(lambda: fresh.admin("/readyz")[0] == 200, "/readyz to pass")
    wait_for(lambda: proxy.status()["warnings"] == [], "the mended set")


def test_a_witness_has_no_rights(cluster):
    file = issue_pki(cluster) / "witness.key"
    with connect("h2", cluster.addresses[0], cluster.ca,
                 certificate=pki.KeyPair.load(file, file)) as client:
        assert client.get("/version").status == 200
    for path in "/api", "/openapi/v2", "/api/v1/namespaces":
        with connect("h2", cluster.addresses[0], cluster.ca,
                     certificate=pki.KeyPair.load(file, file)) as client:
            assert client.get(path).status == 403


def test_the_emergency_route_needs_no_proxy(cluster):
    done = cluster.kubectl(cluster.endpoint).run(
        "--server", f"https://{cluster.addresses[0]}", "--tls-server-name", "kubernetes",
        "get", "namespaces")
    assert "default" in done.stdout
