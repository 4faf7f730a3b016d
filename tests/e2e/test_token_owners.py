"""Blocks by name, where it is hard to learn from real apiservers whose a token is."""

import base64
import contextlib
import json
import time

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from support.backend import Backend
from support.clients import connect
from support.cluster import Cluster
from support.control import command
from support.pki import Pki
from support.ports import free_address
from support.proxy import front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for

MAPS = "/api/v1/namespaces/default/configmaps"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
ACCOUNT = "system:serviceaccount:default:"
KEY = rsa.generate_private_key(65537, 2048)


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def answer_as_other_cluster_and_webhook(call):
    """Publishes the keys of another cluster's tokens, and denies whatever it is asked to admit."""
    if call.method == "POST":
        uid = call.wait_complete().json()["request"]["uid"]
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
                "response": {"uid": uid, "allowed": False}}
    elif call.path == "/keys":
        body = {"keys": [{"kty": "RSA", "alg": "RS256", "use": "sig", "kid": "other", "e": "AQAB",
                          "n": b64(KEY.public_key().public_numbers().n.to_bytes(256, "big"))}]}
    else:
        issuer = "https://" + (call.header(":authority") or call.header("host"))
        body = {"issuer": issuer, "jwks_uri": issuer + "/keys"}
    call.respond(200, json.dumps(body).encode())


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def server(pki):
    with Backend(pki) as running:
        running.handler = answer_as_other_cluster_and_webhook
        yield running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, pki, server):
    """Only the second apiserver knows the tokens `late-N`, which are bob's."""
    folder = tmp_path_factory.mktemp("cluster")
    known = "bob,bob,1,readers\ncarol,carol,2,readers\nroot,root,3,system:masters\n"
    (folder / "first.csv").write_text(known)
    (folder / "second.csv").write_text(
        known + "".join(f"late-{n},bob,1,readers\n" for n in range(30)))
    (folder / "authentication.json").write_text(json.dumps({
        "apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration",
        "jwt": [{"issuer": {"url": f"https://{server.address}", "audiences": ["this"],
                            "certificateAuthority": pki.ca.pem.decode()},
                 "claimMappings": {"username": {"claim": "sub", "prefix": "other:"}}}]}))
    made = Cluster(folder, 2, flags={"authentication-config": folder / "authentication.json"})
    for apiserver, name in zip(made.apiservers, ["first.csv", "second.csv"]):
        apiserver.flags["token-auth-file"] = folder / name
    with made as running:
        running.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
            "metadata": {"name": "readers"},
            "roleRef": {"kind": "ClusterRole", "name": "system:aggregate-to-view"},
            "subjects": [{"kind": "Group", "name": "system:authenticated"}]})
        wait_until_served(running, "bob")
        yield running


@pytest.fixture
def proxy(cluster, tmp_path):
    with front(cluster, {"state_dir": tmp_path / "state", "health": PATIENT_HEALTH}) as running:
        running.wait_state("ready")
        yield running


def ask(cluster, address, token, method="GET", target=MAPS, body=b""):
    with connect("h2", address, cluster.ca, token=token) as client:
        return client.request(method, target, {"content-type": "application/json"}, body)


def wait_until_served(cluster, token):
    for address in cluster.addresses:
        wait_for(lambda: ask(cluster, address, token).status == 200, "the token to work directly")


@contextlib.contextmanager
def webhook_on_reviews(cluster, pki, address):
    def reviews_work():
        body = b'{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}'
        return {ask(cluster, each, "bob", "POST", REVIEWS, body).status == 201
                for each in cluster.addresses}

    cluster.api("POST", WEBHOOKS, {"metadata": {"name": "strict"}, "webhooks": [{
        "name": "strict.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": f"https://{address}/",
                         "caBundle": base64.b64encode(pki.ca.pem).decode()},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"],
                   "resources": ["selfsubjectreviews"]}]}]})
    try:
        wait_for(lambda: reviews_work() == {False}, "the webhook to be called")
        yield
    finally:
        cluster.apiservers[0].request("DELETE", WEBHOOKS + "/strict")
        wait_for(lambda: reviews_work() == {True}, "the webhook to go")


def test_a_webhook_that_denies_reviews_lets_no_blocked_user_through(cluster, proxy, pki, server):
    account = cluster.token("reader")
    wait_until_served(cluster, account)
    with webhook_on_reviews(cluster, pki, server.address):
        command(proxy, "block", "--user", "bob")
        assert [ask(cluster, proxy.address, token).status
                for token in ("bob", "carol", account)] == [403, 200, 200]
        assert not proxy.status()["warnings"]

        # The authorizer refuses an administrator nothing, and so never names one.
        refused = ask(cluster, proxy.address, "root")
        assert refused.status == 429
        for told in (refused.json()["message"], command(proxy, "status").stdout,
                     command(proxy, "doctor", check=False).stdout):
            assert "admission webhook" in told and "exclude selfsubjectreviews" in told


def test_an_administrator_can_delete_a_webhook_that_is_down(cluster, proxy, pki):
    blocked = cluster.token("flooder")
    with webhook_on_reviews(cluster, pki, free_address()):
        command(proxy, "block", "--user", ACCOUNT + "flooder")
        assert ask(cluster, proxy.address, blocked).status == 403
        assert ask(cluster, proxy.address, "root", "DELETE", WEBHOOKS + "/strict").status == 200


def test_an_apiserver_that_does_not_know_a_token_is_no_way_round(cluster, proxy):
    command(proxy, "block", "--user", "bob")
    assert {ask(cluster, proxy.address, f"late-{n}").status for n in range(30)} == {403}
    assert ask(cluster, proxy.address, "wrong").status == 401


def test_another_clusters_account_is_told_from_its_namesake(cluster, proxy, server):
    claims = {"iss": f"https://{server.address}", "aud": "this", "sub": ACCOUNT + "twin",
              "exp": int(time.time()) + 3600}
    signed = ".".join(b64(json.dumps(part).encode())
                      for part in ({"alg": "RS256", "kid": "other"}, claims))
    foreign = signed + "." + b64(KEY.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))
    local = cluster.token("twin")

    for token in foreign, local:
        wait_until_served(cluster, token)
    for user, statuses in (ACCOUNT + "twin", [403, 200]), (f"other:{ACCOUNT}twin", [200, 403]):
        command(proxy, "block", "--user", user)
        assert [ask(cluster, proxy.address, token).status for token in (local, foreign)] == statuses
        command(proxy, "unblock", "--user", user)
