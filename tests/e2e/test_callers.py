"""Who is calling, as `top`, `status` and the access log tell it, before real apiservers."""

import base64
import json
import time

import pytest

from support import pki
from support.clients import PROTOCOLS, connect
from support.cluster import Cluster
from support.process import run
from support.proxy import binary, front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for
from support.workload import JSON

MAPS = "/api/v1/namespaces/default/configmaps"
ACCOUNT = "system:serviceaccount:default:"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "tokens.csv").write_text('opaque-secret,carol,7,"staff,ops"\n')
    flags = {"token-auth-file": folder / "tokens.csv"}
    with Cluster(folder, 2, audit=True, flags=flags) as running:
        running.api("POST", "/api/v1/namespaces/kube-system/secrets", {
            "metadata": {"name": "bootstrap-token-abcdef"}, "type": "bootstrap.kubernetes.io/token",
            "stringData": {"token-id": "abcdef", "token-secret": "0123456789abcdef",
                           "usage-bootstrap-authentication": "true"}})
        yield running


@pytest.fixture
def proxy(cluster, tmp_path):
    log = {"level": "debug", "format": "json", "access": tmp_path / "access.log"}
    config = {"log": log, "health": PATIENT_HEALTH, "timeouts": {"connect": "60s"}}
    with front(cluster, config) as running:
        running.wait_state("ready")
        yield running


def kubefront(proxy, *arguments):
    return run([binary(), *arguments, "--admin", proxy.admin_address]).stdout


def callers(proxy, *options):
    return json.loads(kubefront(proxy, "top", "-o", "json", *options))["callers"]


def caller(proxy, user, claim=""):
    return wait_for(lambda: next((each for each in callers(proxy) if (
        each["user"], each["claimed_user"]) == (user, claim)), None), f"{user} in top")


def access_lines(proxy, count):
    def read():
        with open(proxy.config["log"]["access"]) as log:
            lines = log.read().split("\n")[:-1]
        return len(lines) >= count and [json.loads(line) for line in lines]
    return wait_for(read, "the access log")


def wait_named(proxy):
    wait_for(lambda: proxy.status()["token_reviews"]["named"], "the review")


def reviews_by(cluster, user):
    return [event for event in cluster.audit_events() if event["user"].get("username") == user
            and event["requestURI"].endswith("/selfsubjectreviews")]


def accepted_everywhere(cluster, token):
    """Each apiserver learns of an account and its rights in its own time."""
    for address in cluster.addresses:
        with connect("http/1.1", address, cluster.ca, token=token) as client:
            wait_for(lambda: client.get(MAPS).status == 200, "the account to have its rights")
    return token


def new_account(cluster, name):
    return accepted_everywhere(cluster, cluster.token(name, "cluster-admin"))


def test_a_flood_of_lists_has_a_name_and_costs_one_review(cluster, proxy):
    token = new_account(cluster, "flood")
    cluster.kubectl(proxy.address).run("get", "namespaces")
    received = 0
    for protocol in PROTOCOLS * 2:
        with connect(protocol, proxy.address, cluster.ca, token=token, source="127.0.0.9") as pod:
            received += pod.get(MAPS, {"user-agent": "agent/1"}).size
            wait_named(proxy)
            received += sum(pod.get(MAPS, {"user-agent": "agent/1"}).size for _ in range(50))

    first = callers(proxy)[0]
    assert first["user"] == ACCOUNT + "flood"
    assert "system:serviceaccounts:default" in first["groups"]
    # The very first request may be counted before the name has come.
    assert first["requests"] in (203, 204)
    assert sum(each["bytes"] for each in callers(proxy) if "flood" in str(each)) == received
    assert first["operations"] == [{"verb": "list", "resource": "configmaps", "share": 1}]
    assert first["addresses"] == [{"address": "127.0.0.9", "share": 1}]
    assert first["agents"] == [{"agent": "agent/1", "share": 1}]
    assert first["apiserver_seconds_per_second"] > 0
    for key, value in ("agent", "agent/1"), ("address", "127.0.0.9"), ("resource", "configmaps"):
        first = callers(proxy, "--by", key)[0]
        assert (first[key], first["users"][0]["user"]) == (value, ACCOUNT + "flood")
    assert ACCOUNT + "flood" in kubefront(proxy, "status")
    assert kubefront(proxy, "top").splitlines()[1].endswith(ACCOUNT + "flood")

    (review,) = reviews_by(cluster, ACCOUNT + "flood")
    assert review["userAgent"].startswith("kubefront/") and review["sourceIPs"][0] == "127.0.0.9"
    everything = proxy.log() + str(access_lines(proxy, 204)) + kubefront(proxy, "top", "-o", "json")
    assert not any(part in everything for part in token.split("."))


@pytest.mark.parametrize("token, user", [("abcdef.0123456789abcdef", "system:bootstrap:abcdef"),
                                         ("opaque-secret", "carol")])
def test_a_token_with_no_rights_is_named_too(cluster, proxy, token, user):
    with connect("h2", proxy.address, cluster.ca, token=token) as client:
        wait_for(lambda: client.get(MAPS).status == 403, "the token to be known")
        wait_named(proxy)
        client.get(MAPS)
    wait_for(lambda: access_lines(proxy, 1)[-1]["user"] == user, "the name in the access log")
    assert "system:authenticated" in caller(proxy, user)["groups"]


def test_a_watch_is_counted_while_it_is_open(cluster, proxy):
    with connect("h2", proxy.address, cluster.ca, token=new_account(cluster, "watcher")) as client:
        for _ in range(3):
            client.open("GET", MAPS + "?watch=1")
        wait_for(lambda: caller(proxy, ACCOUNT + "watcher")["open_watches"] == 3, "the watches")
        assert callers(proxy, "--sort", "watches")[0]["user"] == ACCOUNT + "watcher"
    wait_for(lambda: not any(each["open_watches"] for each in callers(proxy)), "none to be left")


def test_a_forged_token_is_only_a_claim(cluster, proxy):
    head, payload, _ = new_account(cluster, "victim").split(".")
    forged = f"{head}.{payload}.{base64.urlsafe_b64encode(b'x' * 255).decode()}"
    with connect("h2", proxy.address, cluster.ca, token=forged) as client:
        assert [client.get(MAPS).status for _ in range(5)] == [401] * 5
    (only,) = callers(proxy)
    assert (only["user"], only["claimed_user"]) == ("(token)", ACCOUNT + "victim")
    assert f"(token) claims to be {ACCOUNT}victim" in kubefront(proxy, "top")
    assert not any(proxy.status()["token_reviews"].values())


def test_a_deleted_account_loses_its_name(cluster, proxy):
    with connect("http/1.1", proxy.address, cluster.ca, token=new_account(cluster, "gone")) as pod:
        pod.get(MAPS)
        wait_named(proxy)
        cluster.api("DELETE", "/api/v1/namespaces/default/serviceaccounts/gone")
        wait_for(lambda: pod.get(MAPS).status == 401, "the token to lapse", interval=0.5)
    assert caller(proxy, "(token)", ACCOUNT + "gone")["errors"] == 1
    assert "\nkubefront_known_tokens 0\n" in proxy.admin("/metrics")[1]


def test_callers_show_while_every_apiserver_is_frozen(cluster, proxy):
    known, unknown = new_account(cluster, "known"), new_account(cluster, "unknown")
    with (connect("h2", proxy.address, cluster.ca, token=known) as first,
          connect("h2", proxy.address, cluster.ca, token=unknown) as second):
        first.get(MAPS)
        wait_named(proxy)
        with cluster.apiservers[0].daemon.frozen(), cluster.apiservers[1].daemon.frozen():
            waiting = [client.start("GET", MAPS) for client in (first, second) * 3]
            wait_for(lambda: caller(proxy, ACCOUNT + "known")["open_requests"] == 3, "the named")
            wait_for(lambda: caller(proxy, "(token)", ACCOUNT + "unknown")["open_requests"] == 3,
                     "the claim")
        assert [each.wait_complete().status for each in waiting] == [200] * 6


def test_reviews_can_be_turned_off(cluster, proxy):
    assert proxy.reload({"review_tokens": False})
    with connect("h2", proxy.address, cluster.ca, token=new_account(cluster, "private")) as client:
        assert [client.get(MAPS).status for _ in range(20)] == [200] * 20
    assert caller(proxy, "(token)", ACCOUNT + "private")["requests"] == 20
    assert reviews_by(cluster, ACCOUNT + "private") == []


def test_the_access_log_agrees_with_the_audit_log(cluster, proxy):
    ca = pki.KeyPair.load(cluster.pki / "ca.crt", cluster.pki / "ca.key")
    root = ca.client("root", ["system:masters"])
    body = json.dumps({"metadata": {"name": f"made-{time.time_ns()}"}}).encode()
    with connect("h2", proxy.address, cluster.ca, certificate=root) as client:
        reply = client.request("POST", MAPS, {
            **JSON, "user-agent": 'odd "agent"', "impersonate-user": "bob",
            "impersonate-group": "system:masters"}, body)
    (line,) = access_lines(proxy, 1)
    (event,) = wait_for(lambda: [each for each in cluster.audit_events()
                                 if each["auditID"] == line["audit_id"]], "the audit event")
    assert line["audit_id"] == reply.header("audit-id")
    assert line["user"] == event["user"]["username"] == "root"
    assert line["impersonated_user"] == event["impersonatedUser"]["username"] == "bob"
    assert line["user_agent"] == event["userAgent"]
    assert line["namespace"] == event["objectRef"]["namespace"]
    assert "X509SHA256=" + line["certificate_sha256"] == root.credential_id
    assert (line["request_bytes"], line["response_bytes"]) == (str(len(body)), str(reply.size))


def test_a_write_of_unknown_fate_names_its_backend_and_audit_id(cluster, proxy):
    victim, other = cluster.apiservers
    kubefront(proxy, "drain", other.address)
    with connect("h2", proxy.address, cluster.ca, token=new_account(cluster, "writer")) as client:
        assert client.get(MAPS).status == 200
        wait_named(proxy)
        assert client.get(MAPS).status == 200  # on the connection that the write will take
        wait_for(lambda: not proxy.backend(victim.address)["open_requests"], "the reads' end")
        victim.freeze()
        write = client.start("POST", MAPS, JSON, b'{"metadata":{"name":"lost"}}')
        wait_for(lambda: proxy.backend(victim.address)["open_requests"], "the write to be sent")
        victim.kill()
        assert write.wait_complete().status == 502
    (line,) = [each for each in access_lines(proxy, 3) if each["method"] == "POST"]
    assert (line["status"], line["backend"]) == ("502", victim.address)
    assert line["audit_id"] == write.header("audit-id") != ""
    cluster.heal()
