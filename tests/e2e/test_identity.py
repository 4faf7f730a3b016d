"""Who a client is. The oracle is a real apiserver, asked directly."""

import collections
import json
from types import SimpleNamespace

import pytest

from support import pki, release
from support.clients import PROTOCOLS, connect
from support.cluster import Cluster
from support.kubectl import Login
from support.proxy import front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, connect_admin

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
ROBOT = "system:serviceaccount:default:robot"
PAST, FUTURE = (-2 * pki.DAY, -pki.DAY), (pki.DAY, 2 * pki.DAY)
CLAIMS = [("X-Remote-User", "mallory"), ("x-remote-group", "system:masters"),
          ("X_Remote_User", "mallory"), ("X-Remote-Uid", "0"), ("X-Remote-Extra-Scope", "all")]
AS_BOB = [("Impersonate-User", "bob"), ("Impersonate-Group", "b"), ("Impersonate-Group", "a"),
          ("Impersonate-Uid", "7"), ("Impersonate-Extra-Reason", "testing")]
NEEDS_UID = pytest.mark.needs("certificate_uid")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The first apiserver has kubeadm's flags, and the second is stricter."""
    with Cluster(tmp_path_factory.mktemp("cluster"), 2, audit=True, start=False) as running:
        uid_header = "X-Remote-Uid" if release.has("certificate_uid") else None
        running.apiservers[1].start({"anonymous-auth": "false",
                                     "requestheader-uid-headers": uid_header}, wait=False)
        running.heal()
        yield running


@pytest.fixture(scope="module")
def proxy(cluster):
    with front(cluster, {"backends": cluster.addresses[:1]}) as running:
        yield running


@pytest.fixture(scope="module")
def strict_proxy(cluster):
    with front(cluster, {"backends": cluster.addresses[1:]}) as running:
        yield running


@pytest.fixture(scope="module")
def keys(cluster):
    cluster.api("POST", "/api/v1/namespaces/kube-system/secrets", {
        "metadata": {"name": "bootstrap-token-abcdef"}, "type": "bootstrap.kubernetes.io/token",
        "stringData": {"token-id": "abcdef", "token-secret": "0123456789abcdef",
                       "usage-bootstrap-authentication": "true"}})
    ca, front_proxy_ca = (pki.KeyPair.load(cluster.pki / f"{name}.crt", cluster.pki / f"{name}.key")
                          for name in ("ca", "front-proxy-ca"))
    return SimpleNamespace(ca=ca, front_proxy_ca=front_proxy_ca, foreign=pki.authority(),
                           token=cluster.token("robot", "cluster-admin"))


def review(cluster, address, protocol, certificate=None, token="", headers=(), **options):
    """The status, and the user or the error message."""
    with connect(protocol, address, cluster.ca, certificate=certificate, token=token,
                 **options) as client:
        reply = client.request("POST", REVIEWS, [*JSON.items(), *headers], REVIEW.encode())
    body = reply.json()
    return reply.status, user_in(body) if reply.status == 201 else body["message"]


def user_in(answer):
    """kubefront gives a certificate's fingerprint to older apiservers too."""
    user = answer["status"]["userInfo"]
    if not release.has("certificate_fingerprint"):
        user.setdefault("extra", {}).pop("authentication.kubernetes.io/credential-id", None)
    return user


def leaf_only(pair):
    return pki.KeyPair(pair.chain[:1], pair.key)


# A name; the user or status to expect; and the certificate, token and headers to present.
CASES = [
    ("valid", "alice", lambda k: [k.ca.client("alice")]),
    ("several groups", "alice", lambda k: [k.ca.client("alice", ["z", "a, b", "dev ops", "z"])]),
    ("non-ASCII", "Zoë 李", lambda k: [k.ca.client("Zoë 李", ["équipe", "开发"])]),
    ("node", "system:node:n1", lambda k: [k.ca.client("system:node:n1", ["system:nodes"])]),
    ("two CNs", "last", lambda k: [k.ca.client(["first", "last"])]),
    ("no CN", 401, lambda k: [k.ca.client([], ["system:masters"])]),
    ("no CN, token", ROBOT, lambda k: [k.ca.client([], ["system:masters"]), k.token]),
    ("two UIDs", 401, lambda k: [k.ca.client("alice", uids=["1", "2"])]),
    ("named anonymous", 403, lambda k: [k.ca.client("system:anonymous")]),
    ("unauthenticated group", 403, lambda k: [k.ca.client("alice", ["system:unauthenticated"])]),
    ("no key usage", "alice", lambda k: [k.ca.client("alice", usages=[])]),
    ("any key usage", "alice", lambda k: [k.ca.client("alice", usages=[pki.ANY_USAGE])]),
    ("server key usage", 401, lambda k: [k.ca.client("alice", usages=[pki.SERVER_AUTH])]),
    ("expired", 401, lambda k: [k.ca.client("alice", valid=PAST)]),
    ("not yet valid", 401, lambda k: [k.ca.client("alice", valid=FUTURE)]),
    ("foreign", 401, lambda k: [k.foreign.client("alice", ["system:masters"])]),
    ("intermediate", "alice", lambda k: [k.ca.intermediate().client("alice", ["dev"])]),
    ("intermediate left out", 401, lambda k: [leaf_only(k.ca.intermediate().client("alice"))]),
    ("intermediate expired", 401, lambda k: [k.ca.intermediate(valid=PAST).client("alice")]),
    ("signed by a user", 401, lambda k: [k.ca.client("alice").client("root")]),
    ("token", ROBOT, lambda k: [None, k.token]),
    ("bootstrap token", "system:bootstrap:abcdef", lambda k: [None, "abcdef.0123456789abcdef"]),
    ("bad token", 401, lambda k: [None, "nonsense"]),
    ("basic auth", 403, lambda k: [None, "", [("Authorization", "Basic YTpi")]]),
    ("valid, token", "alice", lambda k: [k.ca.client("alice"), k.token]),
    ("valid, bad token", "alice", lambda k: [k.ca.client("alice"), "nonsense"]),
    ("expired, token", ROBOT, lambda k: [k.ca.client("alice", valid=PAST), k.token]),
    ("foreign, token", ROBOT, lambda k: [k.foreign.client("alice"), k.token]),
    ("neither", 403, lambda k: []),
    ("impersonating", "bob", lambda k: [k.ca.client("root", ["system:masters"]), "", AS_BOB]),
    ("impersonating by token", "bob", lambda k: [None, k.token, AS_BOB]),
    ("impersonating unasked", 403, lambda k: [k.ca.client("alice"), "", AS_BOB]),
    ("claims, valid", "alice", lambda k: [k.ca.client("alice"), "", CLAIMS]),
    ("claims, token", ROBOT, lambda k: [None, k.token, CLAIMS]),
    ("claims, foreign", 401, lambda k: [k.foreign.client("front-proxy-client"), "", CLAIMS]),
    ("claims, neither", 403, lambda k: [None, "", CLAIMS]),
]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("expected, credential", [
    pytest.param(*case, id=name, marks=[NEEDS_UID] * ("UID" in name)) for name, *case in CASES])
def test_same_answer_as_directly(cluster, proxy, keys, protocol, expected, credential):
    presented = credential(keys)
    status, user = direct = review(cluster, cluster.addresses[0], protocol, *presented)
    assert (user["username"] if status == 201 else status) == expected
    # A token takes another path once it has been seen to work.
    for tls12 in False, True:
        assert review(cluster, proxy.address, protocol, *presented, tls12=tls12) == direct


def test_another_front_proxy_is_not_believed(cluster, proxy, keys):
    other = keys.front_proxy_ca.client("front-proxy-client")
    assert review(cluster, cluster.addresses[0], "h2", other, "", CLAIMS)[0] == 201
    assert review(cluster, proxy.address, "h2", other, "", CLAIMS)[0] == 401


def test_kubectl_whoami_and_as(cluster, proxy, keys):
    alice = cluster.user("alice", "dev", "ops")
    for login, flags in (alice, []), (Login(token=keys.token), ["--as=bob", "--as-group=qa"]):
        direct, proxied = (user_in(cluster.kubectl(address, login).json("auth", "whoami", *flags))
                           for address in (cluster.addresses[0], proxy.address))
        assert proxied == direct


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_audit_log_has_the_clients_address(cluster, proxy, keys, protocol):
    with connect(protocol, proxy.address, cluster.ca, certificate=keys.ca.client("alice"),
                 source="127.0.2.7") as client:
        reply = client.get("/api", {"X-Forwarded-For": "192.0.2.66", "X-Real-Ip": "192.0.2.67"})
    [event] = wait_for(lambda: [each for each in cluster.audit_events()
                                if each["auditID"] == reply.header("audit-id")])
    assert event["user"]["username"] == "alice"
    assert event["sourceIPs"] == ["127.0.2.7", "127.0.0.1"]


def test_health_checks_pass_without_anonymous_access(cluster, strict_proxy):
    assert review(cluster, strict_proxy.address, "h2")[0] == 401
    backend = wait_for(lambda: [b for b in strict_proxy.status()["backends"] if b["version"]])[0]
    assert backend["state"] == "ready"
    assert backend["version"].startswith(cluster.version)


@NEEDS_UID
def test_a_uid_arrives_where_the_apiserver_reads_the_header(cluster, strict_proxy, keys):
    alice = keys.ca.client("alice", uids=["1234"])
    direct = review(cluster, cluster.addresses[1], "h2", alice)
    assert direct[1]["uid"] == "1234"
    assert review(cluster, strict_proxy.address, "h2", alice) == direct


def test_a_refused_probe_removes_no_backend(cluster):
    with front(cluster, {"backends": cluster.addresses[1:], "mode": "passthrough",
                         "pki": None}) as proxy:
        assert "401" in proxy.backend(cluster.addresses[1])["reason"]
        with connect_admin(cluster, proxy.address) as client:
            assert client.get("/api").status == 200


def assert_undisturbed(proxy, maps, watches):
    maps.churn()
    assert maps.intact(watches) == len(watches)
    assert sum(proxy.status()["watch_resumptions"].values()) == 0


def test_a_flood_of_refused_requests_disturbs_nobody(cluster, keys):
    maps = ConfigMaps(cluster.apiservers[0])
    with (front(cluster, {"backends": cluster.addresses[:1], "health": PATIENT_HEALTH}) as proxy,
          connect_admin(cluster, proxy.address) as admin,
          connect("h2", proxy.address, cluster.ca, token=keys.token) as robot,
          connect("h2", proxy.address, cluster.ca) as stranger):
        assert robot.get(maps.path).status == 200
        watches = [client.open("GET", maps.watch) for client in (admin, robot) for _ in range(5)]
        [before] = proxy.each_backend("connections_opened")
        answers = collections.Counter()
        for batch in range(100):
            tokens = [{"Authorization": f"Bearer bad-{batch}-{n}"} for n in range(10)]
            for reply in [stranger.start("GET", maps.path, each) for each in tokens + [{}] * 10]:
                reply.wait_complete()
                answers[reply.status, reply.json()["reason"], bool(reply.header("audit-id"))] += 1
        assert answers == {(401, "Unauthorized", True): 1000, (403, "Forbidden", True): 1000}
        assert proxy.each_backend("connections_opened")[0] - before < 100
        assert_undisturbed(proxy, maps, watches)


def test_a_token_that_stops_being_valid_disturbs_nobody(cluster, keys):
    maps = ConfigMaps(cluster.apiservers[0])
    token = cluster.token("leaver", "cluster-admin")
    config = {"backends": cluster.addresses[:1], "workers": 1, "health": PATIENT_HEALTH}
    with (front(cluster, config) as proxy,
          connect("h2", proxy.address, cluster.ca, token=token) as leaver,
          connect("h2", proxy.address, cluster.ca, token=keys.token) as robot):
        for client in leaver, robot:
            wait_for(lambda: client.get(maps.path).status == 200, "the role to count")
        watches = [client.open("GET", maps.watch) for client in (leaver, robot) for _ in range(5)]
        cluster.api("DELETE", "/api/v1/namespaces/default/serviceaccounts/leaver")
        wait_for(lambda: leaver.get(maps.path).status == 401, "the apiserver to forget the token")
        [before] = proxy.each_backend("connections_opened")
        for _ in range(100):
            assert (leaver.get(maps.path).status, robot.get(maps.path).status) == (401, 200)
        assert proxy.each_backend("connections_opened")[0] - before < 10
        assert_undisturbed(proxy, maps, watches)
