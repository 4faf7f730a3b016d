"""Whom the signer answers, and what an instance takes from the API."""

import base64
import hashlib
import json
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.certs import kubefront, load_pair, sans, snapshot
from support.cluster import Cluster
from support.pki import DAY, KeyPair, common_name
from support.ports import free_address
from support.proxy import Proxy
from support.setup import JoinedHost, SignerNode
from support.wait import wait_for

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
RECORD = "/api/v1/namespaces/kube-system/configmaps/kubefront-renewal"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 1, flags={
            "requestheader-allowed-names": "front-proxy-client,own-name"}) as made:
        yield made


@pytest.fixture
def cluster(running):
    yield running
    running.api("DELETE", REQUESTS)
    running.apiservers[0].request("DELETE", RECORD)


@pytest.fixture
def node(cluster, tmp_path):
    made = SignerNode(tmp_path / "cp", cluster.pki)
    made.init("--endpoint", cluster.endpoint, "--backend", cluster.addresses[0])
    return made


@pytest.fixture
def host(node, tmp_path):
    with JoinedHost(tmp_path / "lb", node.join_file, free_address()) as made:
        yield made


def renew(node, host):
    before = host.pair("server").certificate
    wait_for(lambda: node.sign() and host.pair("server").certificate != before, "a renewal")
    wait_for(lambda: not host.renewal["problem"] and host.renewal["instance"], "its end")


def waiting(cluster):
    return [each for each in cluster.api("GET", REQUESTS)["items"] if not each["status"]]


def forge(cluster, holder, signing_key=None, age=0, name=None):
    """A request as an instance makes it, which an administrator has approved. Gives its name."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = key.public_key().public_bytes(serialization.Encoding.DER,
                                           serialization.PublicFormat.SubjectPublicKeyInfo)
    name = name or "kubefront-" + hashlib.sha256(public).hexdigest()[:16]
    request = x509.CertificateSigningRequestBuilder(
        x509.Name.from_rfc4514_string("CN=kubefront,O=system:masters")).add_extension(
        x509.SubjectAlternativeName([x509.DNSName("evil.test")]), False).sign(
        key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    annotations = {}
    if holder:
        text = json.dumps({
            "time": int(time.time()) - age, "host": "lb", "address": "127.0.0.9:1", "revision": 0,
            "presented": holder.pem.decode(),
            **dict.fromkeys(["serving", "front_proxy", "witness"], request.decode())})
        signature = (signing_key or holder.key).sign(
            f"kubefront renewal request 1\n{text}".encode(), ec.ECDSA(hashes.SHA256()))
        annotations = {"kubefront.local/request": text,
                       "kubefront.local/signature": base64.b64encode(signature).decode()}
    cluster.api("POST", REQUESTS, {"metadata": {"name": name, "annotations": annotations}, "spec": {
        "signerName": "kubefront.local/instance", "usages": ["client auth"],
        "request": base64.b64encode(request).decode()}})
    cluster.kubectl().run("certificate", "approve", name)
    return name


def test_only_the_holder_of_a_front_proxy_key_gets_the_recorded_names(cluster, node):
    ca, proxy_ca = load_pair(cluster.pki, "ca"), load_pair(cluster.pki, "front-proxy-ca")
    holder = proxy_ca.client("front-proxy-client")
    expired = proxy_ca.client("front-proxy-client", valid=(-2 * DAY, -DAY))
    unfit = {forge(cluster, None): "does not prove",
             forge(cluster, ca.client("front-proxy-client")): "no valid certificate",
             forge(cluster, holder, ec.generate_private_key(ec.SECP256R1())): "does not prove",
             forge(cluster, expired): "no valid certificate",
             forge(cluster, proxy_ca.client("metrics-server")): "no front proxy",
             forge(cluster, holder, age=3700): "an hour old",
             forge(cluster, holder, name="copy"): "a copy"}
    fit = forge(cluster, holder)

    refusals = {each["name"]: each["refusal"] for each in node.sign()["requests"]}
    for name, part in unfit.items():
        assert part in refusals[name]
        assert "certificate" not in cluster.api("GET", f"{REQUESTS}/{name}")["status"]
    answer = base64.b64decode(cluster.api("GET", f"{REQUESTS}/{fit}")["status"]["certificate"])
    assert b"PRIVATE" not in answer
    serving, *others = [x509.load_pem_x509_certificate(b"-----BEGIN" + each)
                        for each in answer.split(b"-----BEGIN")[1:]]
    assert "evil.test" not in sans(serving) and "kubernetes.default" in sans(serving)
    assert [common_name(each) for each in others] == ["front-proxy-client", "kubefront:witness"]
    assert not any("system:masters" in each.subject.rfc4514_string() for each in others)
    assert node.sign()["requests"] == []


def test_an_instance_takes_no_answer_and_no_record_from_an_administrator(cluster, node, host):
    before = snapshot(host.pki)
    (request,) = wait_for(lambda: waiting(cluster), "a request")
    name = request["metadata"]["name"]
    cluster.kubectl().run("certificate", "approve", name)
    cluster.api("PATCH", f"{REQUESTS}/{name}/status", {"status": {"certificate": base64.b64encode(
        load_pair(cluster.pki, "ca").client("front-proxy-client").pem).decode()}})
    wait_for(lambda: "lacks a certificate" in host.log(), "the answer to be dropped")
    assert snapshot(host.pki)["server.crt"] == before["server.crt"]

    text = cluster.api("GET", RECORD)["data"]["text"]
    cluster.api("PATCH", RECORD, {"data": {"text": text.replace("kubernetes.default", "evil")}})
    wait_for(lambda: "has signed the signers' record" in host.renewal["problem"], "its objection")
    node.sign()
    assert "evil" not in cluster.api("GET", RECORD)["data"]["text"]


def test_a_new_name_reaches_the_instance_and_an_old_record_takes_nothing_back(cluster, node, host):
    renew(node, host)
    old, name = cluster.api("GET", RECORD)["data"], host.renewal["instance"]
    assert node.run("init", "--san", "api.new.test")["changed"]
    renew(node, host)
    assert "api.new.test" in sans(host.pair("server").certificate)
    assert host.renewal["instance"] == name

    cluster.api("PATCH", RECORD, {"data": old})
    node.sign()
    assert "api.new.test" in cluster.api("GET", RECORD)["data"]["text"]
    cluster.api("DELETE", RECORD)
    assert [each["name"] for each in node.sign()["instances"]] == [name]
    assert not node.run("init")["changed"]


def test_the_record_follows_an_instance_to_another_port(node, host):
    renew(node, host)
    moved = free_address()
    host.config_path.write_text(host.config_path.read_text().replace(host.address, moved))
    kubefront("reload", "--config", host.config_path)
    renew(node, host)
    assert [each["address"] for each in node.sign()["instances"]] == [moved]


def test_a_retired_instance_renews_no_more_and_says_so_everywhere(cluster, node, host):
    renew(node, host)
    assert node.run("certs", "retire", host.address)["instance"] == host.renewal["instance"]
    node.run("init", "--san", "api.new.test")
    wait_for(lambda: node.sign() and host.renewal["overdue"], "the refusal")
    assert "api.new.test" not in sans(host.pair("server").certificate)
    assert "\nkubefront_renewal_overdue 1\n" in host.admin("/metrics")[1]
    for command, code in ("status", 0), ("doctor", 1):
        assert "retired" in kubefront(command, "--config", host.config_path, code=code).stdout

    node.init()
    kubefront("join", node.join_file, "--root", host.root, "--force")
    renew(node, host)
    wait_for(lambda: not host.renewal["overdue"], "the warning to go")


def test_a_replaced_instance_stays_listed_until_it_is_retired_and_nobody_waits_for_it(node, host):
    def listed(*flags):
        return [(each["name"], each["replaced"])
                for each in node.run("certs", "sign", *flags)["instances"]]

    renew(node, host)
    old = host.renewal["instance"]
    node.init()
    kubefront("join", node.join_file, "--root", host.root, "--force")
    wait_for(lambda: len(listed()) == 2 and host.renewal["instance"] not in ("", old), "a renewal")
    new = host.renewal["instance"]
    node.run("init", "--san", "api.new.test")
    assert listed("--wait") == [(old, True), (new, False)]
    node.run("certs", "retire", old)
    assert listed() == [(new, False)]


def test_a_new_front_proxy_name_comes_with_the_step_that_instances_need(node, host):
    renew(node, host)
    assert "join --force" in str(node.run("init", "--front-proxy-name", "own-name")["left"])


def test_an_instance_that_was_set_up_by_hand_renews_once_there_is_a_signer(cluster, tmp_path):
    def certificate(name):
        return KeyPair.load(pki / f"{name}.crt", pki / f"{name}.key").certificate

    pki = tmp_path / "pki"
    kubefront("certs", "issue", "--kubeadm-pki", cluster.pki, "--endpoint", cluster.endpoint,
              "--san", "by.hand.test", "--front-proxy-name", "own-name", "--lifetime", "1m",
              "--out", pki)
    with Proxy(tmp_path, {"backends": cluster.addresses, "pki": pki}) as proxy:
        def renewal():
            return proxy.control("/status")["renewal"]

        wait_for(lambda: renewal()["overdue"], "a third of the lifetime, and some more")
        assert "kubefront init" in str(proxy.status()["warnings"])
        node = SignerNode(tmp_path / "cp", cluster.pki)
        node.init("--endpoint", cluster.endpoint, "--backend", cluster.addresses[0])
        wait_for(lambda: "init --san by.hand.test" in renewal()["problem"], "its objection")
        node.init("--san", "by.hand.test")
        wait_for(lambda: node.sign() and renewal()["instance"], "the renewal")
        assert common_name(certificate("front-proxy-client")) == "own-name"
        assert "by.hand.test" in sans(certificate("server"))
        wait_for(lambda: proxy.status()["warnings"] == [], "the warning to go")
        cluster.kubectl(proxy.address).run("get", "namespaces")


def test_the_instances_own_login_can_do_nothing_else(cluster, node):
    def may(*what):
        return cluster.kubectl().run("auth", "can-i", "--as=kubefront:instance", *what,
                                     check=False).returncode == 0

    assert may("create", "certificatesigningrequests")
    assert not may("update", "certificatesigningrequests", "--subresource=approval")
    assert not may("get", "configmaps", "--namespace=kube-system")
    assert not may("get", "secrets", "--all-namespaces")
