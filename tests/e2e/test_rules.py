"""Rules and the commands that set them, before real apiservers."""

import base64
import random
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import utils
from cryptography.hazmat.primitives.serialization import Encoding

from support import pki, release
from support.clients import connect
from support.cluster import Cluster
from support.control import command, rules
from support.kubectl import Login
from support.proxy import binary, front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for

MAPS = "/api/v1/namespaces/default/configmaps"
ACCOUNT = "system:serviceaccount:default:"
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
             "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Origin": "https://localhost"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "tokens.csv").write_text('opaque,carol,7,"batch,system:masters"\n')
    # With an ECDSA CA, a certificate's signature can be altered and stay valid.
    with Cluster(folder, 2, audit=True, flags={"token-auth-file": folder / "tokens.csv"},
                 kubeadm=release.ecdsa_keys()) as running:
        yield running


@pytest.fixture
def proxy(cluster, tmp_path):
    """With ThreadSanitizer, since the workers share each rule."""
    config = {"state_dir": tmp_path / "state", "health": PATIENT_HEALTH, "workers": 4,
              "timeouts": {"connect": "60s"}}
    with front(cluster, config, executable=binary("KUBEFRONT_TSAN")) as running:
        running.wait_state("ready")
        yield running


@pytest.fixture(scope="module")
def ca(cluster):
    return pki.KeyPair.load(cluster.ca, cluster.pki / "ca.key")


def account(cluster, name):
    token = cluster.token(name, "cluster-admin")
    for address in cluster.addresses:
        with connect("http/1.1", address, cluster.ca, token=token) as client:
            wait_for(lambda: client.get(MAPS).status == 200, "the account to have its rights")
    return token


def another_token(cluster, name):
    path = f"/api/v1/namespaces/default/serviceaccounts/{name}/token"
    return cluster.api("POST", path, {"spec": {}})["status"]["token"]


def status(cluster, proxy, target=MAPS, headers=(), **credential):
    with connect("http/1.1", proxy.address, cluster.ca, **credential) as client:
        return client.open("GET", target, headers).status


def test_a_block_stops_an_account_while_every_apiserver_is_frozen(cluster, proxy, ca):
    token = account(cluster, "agent")
    unseen = another_token(cluster, "agent")
    with (connect("h2", proxy.address, cluster.ca, token=token) as pod,
          connect("http/1.1", proxy.address, cluster.ca, token=token) as shell,
          connect("h2", proxy.address, cluster.ca,
                  certificate=ca.client("root", ["system:masters"])) as bystander):
        watch = pod.open("GET", MAPS + "?watch=1")
        tunnel = shell.open("GET", MAPS + "?watch=1", WEBSOCKET)
        others = bystander.open("GET", MAPS + "?watch=1")
        assert (watch.status, tunnel.status) == (200, 101)
        wait_for(lambda: proxy.status()["token_reviews"]["named"], "the cluster's signer")
        with cluster.apiservers[0].daemon.frozen(), cluster.apiservers[1].daemon.frozen():
            assert "2 of " in command(proxy, "block", "--user", ACCOUNT + "agent").stdout
            watch.wait_complete()
            tunnel.wait_end()
            assert pod.get(MAPS, {"impersonate-user": "root"}).status == 403
            assert status(cluster, proxy, token=unseen) == 403
            command(proxy, "unblock", "--user", ACCOUNT + "agent")
        assert pod.get(MAPS).status == 200
        assert others.ending is None


def test_no_spelling_of_a_token_gets_round_a_block(cluster, proxy):
    token = account(cluster, "speller")
    head, payload, signature = token.split(".")

    def offer(text):
        encoded = base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")
        return {**WEBSOCKET, "Sec-WebSocket-Protocol":
                f"base64url.bearer.authorization.k8s.io.{encoded}, base64.binary.k8s.io"}

    spellings = [{"Authorization": f"bearer {token} more"}, offer(token), offer(token + "\n"),
                 offer(f"{head}.\n{payload}.{signature}"),
                 {"Authorization": f"Bearer {head}.{payload}.\t{signature}"},
                 {**offer(token), "Authorization": "Bearer rejected"}]

    def accepted():
        return [status(cluster, proxy, MAPS + "?watch=1", each) < 300 for each in spellings]

    assert accepted() == [True] * len(spellings)
    command(proxy, "block", "--user", ACCOUNT + "speller")
    assert accepted() == [False] * len(spellings)


def test_a_group_rule_binds_the_first_request_of_an_opaque_token(cluster, proxy):
    assert proxy.reload({"rules": [
        {"name": "no-secrets", "match": {"group": "batch", "resource": "secrets"}, "block": True}]})
    kubectl = cluster.kubectl(proxy.address, Login(token="opaque"))
    assert status(cluster, proxy, "/api/v1/secrets", token="opaque") == 403
    refused = kubectl.run("get", "secrets", check=False).stderr
    assert 'Error from server (Forbidden)' in refused and 'rule "no-secrets"' in refused
    kubectl.run("get", "configmaps")


def with_other_signature(pair):
    """The same certificate, with (r, n - s) in place of (r, s)."""
    order = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
    old = pair.certificate.signature
    r, s = utils.decode_dss_signature(old)
    new = utils.encode_dss_signature(r, order - s)
    body = pair.certificate.public_bytes(Encoding.DER)[4:-len(old) - 3]
    body += bytes([3, len(new) + 1, 0]) + new
    der = b"\x30\x82" + len(body).to_bytes(2, "big") + body
    return pki.KeyPair((x509.load_der_x509_certificate(der),), pair.key)


def test_a_leaked_certificate_is_revoked_and_its_user_is_not(cluster, proxy, ca, tmp_path):
    leaked, renewed = (ca.client("jane", ["system:masters"]) for _ in range(2))
    presented = leaked, with_other_signature(leaked), renewed
    assert [status(cluster, proxy, certificate=each) for each in presented] == [200] * 3
    command(proxy, "block", "--certificate", leaked.write(tmp_path, "leaked")[0])
    assert [status(cluster, proxy, certificate=each) for each in presented] == [403, 403, 200]
    command(proxy, "unblock", "--certificate", leaked.credential_id)
    assert status(cluster, proxy, certificate=leaked) == 200


def test_a_rate_holds_over_all_workers_and_a_forger_uses_none_of_it(cluster, proxy):
    token = account(cluster, "victim")
    forged = token.rpartition(".")[0] + ".Zm9yZ2Vk"
    command(proxy, "throttle", "--user", ACCOUNT + "victim", "--rate", "0.001")
    assert status(cluster, proxy, token=forged) == 401
    clients = [connect("h2", proxy.address, cluster.ca, token=token) for _ in range(8)]
    replies = [each.wait_complete() for each in [client.start("GET", MAPS) for client in clients]]
    assert sorted(each.status for each in replies) == [200] + [429] * 7
    assert {each.header("retry-after") for each in replies} == {None, "1"}

    command(proxy, "throttle", "--user", ACCOUNT + "victim", "--concurrent", "3")
    for _ in range(5):
        for each in [client.start("GET", MAPS) for client in clients]:
            each.wait_complete()
    watches = [client.start("GET", MAPS + "?watch=1") for client in clients]
    assert sorted(each.wait_head().status for each in watches) == [200] * 3 + [429] * 5
    for client in clients:
        client.close()


def test_kubectl_waits_a_throttle_out(cluster, proxy):
    jane = cluster.kubectl(proxy.address, cluster.user("jane", "system:masters"))
    command(proxy, "throttle", "--user", "jane", "--resource", "configmaps", "--rate", "0.3")
    for _ in range(2):
        jane.run("get", "configmaps")
    assert rules(proxy)[0]["matched"] >= 2


def test_backends_are_preferred_while_they_are_usable(cluster, proxy, ca):
    chosen, other = cluster.apiservers
    assert proxy.reload({"rules": [{"match": {"user": "heavy"}, "backends": [chosen.address]}]})
    heavy = ca.client("heavy", ["system:masters"])
    assert [status(cluster, proxy, certificate=heavy) for _ in range(6)] == [200] * 6
    assert [proxy.backend(each.address)["requests"] for each in (chosen, other)] == [6, 0]
    chosen.kill()
    assert status(cluster, proxy, certificate=heavy) == 200
    cluster.heal()


def random_request(dice):
    def spell(word):
        return "".join(f"%{ord(c):02x}" if dice.random() < 0.1 else c for c in word)

    words = ["pods", "secrets", "namespaces", "ns", "a", "watch", "proxy", "status", "finalize",
             "exec", "log", "", ".."]
    root = dice.choice(["api/v1", "api/v1", "apis/apps/v1", "apis/apps", "api", "version", "apis/"])
    start = dice.choice([[], ["namespaces", "ns"], ["watch"], ["watch", "namespaces", "ns"]])
    path = "/".join([root, *start, *dice.choices(words, k=dice.randrange(4))])
    query = dice.choice(["", "", "watch=1", "watch=FALSE", "watch", "watch=0&watch=1",
                         "a=b;watch=1",
                         "w%61tch=true", "watch=1&limit=x", "watch=%zz", "watch=fal%C5%BFe",
                         "fieldSelector=metadata.name%3Da"])
    method = dice.choice(["GET"] * 4 + ["HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "get"])
    return method, "/" * dice.choice([1, 1, 1, 2]) + spell(path) + dice.choice(["", "/"]) + (
        "?" + query if query else "")


def facts_in(event):
    facts = {("verb", event["verb"])}
    if (asked := event.get("objectRef")) is not None:
        resource = "/".join([asked.get("resource", ""), *filter(None, [asked.get("subresource")])])
        facts |= {("resource", resource), ("namespace", asked.get("namespace", "")),
                  ("api_group", asked.get("apiGroup", "core"))}
    return {fact for fact in facts if fact[1]}


def test_rules_read_a_request_as_the_audit_log_does(cluster, ca):
    """Each value that the apiserver found has a rule that only counts. The same ones must count."""
    dice, nobody = random.Random(1), ca.client("nobody")
    requests = [random_request(dice) for _ in range(600)]
    mark = f"reading-{time.time_ns()}-"
    with connect("h2", cluster.addresses[0], cluster.ca, certificate=nobody) as direct:
        for n, request in enumerate(requests):
            direct.request(*request, {"audit-id": f"{mark}{n}"})
        direct.get("/version", {"audit-id": f"{mark}last"})

    def audited():
        events = {each["auditID"]: each for each in cluster.audit_events()}
        return f"{mark}last" in events and {
            request: facts_in(events[f"{mark}{n}"]) for n, request in enumerate(requests)
            if f"{mark}{n}" in events}

    expected = wait_for(audited, "the audit log")
    assert len(expected) > 400
    facts = sorted(set().union(*expected.values()))
    trials = [{"match": {key: value}, "count_only": True} for key, value in facts]
    with (front(cluster, {"rules": trials}, executable=binary("KUBEFRONT_RELEASE")) as proxy,
          connect("h2", proxy.address, cluster.ca, certificate=nobody) as client):
        before, wrong = [0] * len(facts), {}
        for request in expected:
            client.request(*request)
            after = [rule["matched"] for rule in proxy.status()["rules"]]
            counted = {fact for fact, old, new in zip(facts, before, after) if new > old}
            if counted != expected[request]:
                wrong[request] = counted ^ expected[request]
            before = after
    assert wrong == {}
