"""Blocks by name, where it is hard to learn from real apiservers whose a token is."""

import base64
import contextlib
import json

import pytest

from support.clients import connect
from support.cluster import Cluster
from support.control import command
from support.issuer import Issuer
from support.pki import Pki
from support.ports import free_address
from support.proxy import front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for

MAPS = "/api/v1/namespaces/default/configmaps"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
ACCOUNT = "system:serviceaccount:default:"


def deny(call):
    uid = call.wait_complete().json()["request"]["uid"]
    call.respond(200, json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
                                  "response": {"uid": uid, "allowed": False}}).encode())


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def server(pki):
    """Issues another cluster's tokens, and denies whatever it is asked to admit."""
    with Issuer(pki) as running:
        running.handler = lambda call: (deny if call.method == "POST" else running.publish)(call)
        yield running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, pki, server):
    """Only the second apiserver knows the tokens `late-N`, which are bob's."""
    folder = tmp_path_factory.mktemp("cluster")
    known = "bob,bob,1,readers\ncarol,carol,2,readers\nroot,root,3,system:masters\n"
    (folder / "first.csv").write_text(known)
    (folder / "second.csv").write_text(
        known + "".join(f"late-{n},bob,1,readers\n" for n in range(30)))
    made = Cluster(folder, 2, flags=server.flags(folder, "other:"))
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
    foreign = server.token(ACCOUNT + "twin")
    local = cluster.token("twin")

    for token in foreign, local:
        wait_until_served(cluster, token)
    for user, statuses in (ACCOUNT + "twin", [403, 200]), (f"other:{ACCOUNT}twin", [200, 403]):
        command(proxy, "block", "--user", user)
        assert [ask(cluster, proxy.address, token).status for token in (local, foreign)] == statuses
        command(proxy, "unblock", "--user", user)
