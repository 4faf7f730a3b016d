"""Whichever versions, cipher suites and curves the apiservers refuse, kubefront refuses."""

import json
import socket
import ssl

import pytest

from support.certs import kubefront
from support.cluster import Cluster
from support.ports import split_address
from support.proxy import front
from support.wait import wait_for

OFFERS = {"TLS 1.3": {}, "P-384": {"curve": "secp384r1"}, "AES-128": {"suite": "AES128+AESGCM"},
          "AES-256": {"suite": "AES256+AESGCM"}, "ChaCha20": {"suite": "CHACHA20"}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


def shake_hands(cluster, address, suite=None, curve=None):
    context = cluster.tls()
    if suite:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(f"ECDHE+{suite}")
    if curve:
        context.set_ecdh_curve(curve)
    try:
        with context.wrap_socket(socket.create_connection(split_address(address)),
                                 server_hostname="kubernetes"):
            return True
    except ssl.SSLError:
        return False


def accepted(cluster, address):
    return {name for name, offer in OFFERS.items() if shake_hands(cluster, address, **offer)}


def doctor(proxy):
    report = json.loads(kubefront("doctor", "--config", proxy.config_path, "-o", "json").stdout)
    return [(each["status"], each["message"]) for each in report["findings"]
            if each["check"] == "tls_policy"]


def test_it_follows_the_most_lenient_apiserver_both_ways(cluster):
    def restart(apiserver, flags):
        apiserver.kill()
        apiserver.start(flags)
        proxy.wait_state("ready")

    def wait_same(expected):
        assert set.union(*(accepted(cluster, each) for each in cluster.addresses)) == expected
        wait_for(lambda: accepted(cluster, proxy.address) == expected, "kubefront to follow")

    first, second = cluster.apiservers
    with front(cluster) as proxy:
        restart(first, {"tls-min-version": "VersionTLS13"})
        wait_same(set(OFFERS))
        assert doctor(proxy)[0] == ("warning", f"{first.address} refuses TLS 1.2. kubefront "
                                               "accepts that while any apiserver does")
        restart(second, {"tls-min-version": "VersionTLS13"})
        wait_same({"TLS 1.3", "P-384"})
        assert [status for status, _ in doctor(proxy)] == ["ok"]
        assert "default" in cluster.kubectl(proxy.address).run("get", "namespaces").stdout

        # The apiserver's key is RSA, and ours ECDSA.
        restart(first, {"tls-cipher-suites": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"})
        wait_same({"TLS 1.3", "P-384", "AES-128"})

        assert proxy.reload({"tls": {"curves": ["X25519", "P-256"]}})
        wait_for(lambda: accepted(cluster, proxy.address) == {"TLS 1.3", "AES-128"}, "the keys")
        verdict, message = doctor(proxy)[-1]
        # Only OpenSSL 3.5 has that curve.
        assert (verdict, message.replace("X25519MLKEM768, ", "")) == (
            "ok", "the `tls` keys refuse P-384, P-521, which the apiservers accept")
