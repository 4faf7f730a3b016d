"""Which connection a request travels on, and whom it claims to come from."""

import uuid

import pytest

from support import http1, http2, pki
from support.checks import identity
from support.rig import PODS
from support.watches import begin, event

BACKENDS = 1
CONFIG = {"identity_headers": {"strip": ["x-auth-user", "x-sso-*"]}}
FRONT_PROXY = "front-proxy-client"
CREDENTIAL_ID = "x-remote-extra-authentication.kubernetes.io%2fcredential-id"
FORGED = [("X-Remote-User", "root"), ("x-remote-group", "system:masters"), ("X-REMOTE-UID", "0"),
          ("X_Remote_User", "root"), ("x-remote_group", "system:masters"),
          ("X-Remote-Extra-Scopes", "all"), ("x_remote_extra_scopes", "all"),
          ("X-Remote-Anything", "else")]


def lane(call):
    return call.connection.protocol, call.connection.client


def alice(rig):
    return sorted([("x-remote-user", "alice"), ("x-remote-group", "developers"),
                   (CREDENTIAL_ID, rig.alice.credential_id)])


def assert_foreign(call):
    """The apiserver must see a certificate that it rejects, so that it answers 401."""
    assert call.connection.protocol == "http/1.1"
    assert call.connection.client not in (None, FRONT_PROXY)
    assert identity(call) == []


def test_a_certificate_becomes_headers_and_outranks_a_token(rig, protocol):
    holder = rig.pki.ca.intermediate().client(["first", "zoë"], ["a,b", "ops"], uids=["42"])
    rig.connect(protocol, certificate=holder, token="secret").get(PODS)
    call, = rig.calls
    assert lane(call) == ("h2", FRONT_PROXY)
    assert call.connection.certificate == rig.pki.front_proxy.certificate
    assert sorted(identity(call)) == [
        (CREDENTIAL_ID, holder.credential_id), ("x-remote-group", "a,b"), ("x-remote-group", "ops"),
        ("x-remote-uid", "42"), ("x-remote-user", "zoë")]
    assert call.header("authorization") is None


def test_users_who_share_a_connection_keep_their_own_names(rig):
    clients = {name: rig.connect(certificate=rig.pki.ca.client(name)) for name in "abcdef"}
    pending = [client.start("GET", f"/{name}") for _ in range(10)
               for name, client in clients.items()]
    assert {response.wait_complete().status for response in pending} == {200}
    assert len({call.connection for call in rig.calls}) < len(clients)
    assert all(call.values("x-remote-user") == [call.path[1:]] for call in rig.calls)


@pytest.mark.parametrize("user, groups", [("system:anonymous", []),
                                          ("bob", ["system:unauthenticated"])])
def test_anonymous_certificates_stay_off_shared_connections(rig, user, groups):
    rig.connect(certificate=rig.pki.ca.client(user, groups)).get(PODS)
    assert lane(rig.calls[0]) == ("http/1.1", FRONT_PROXY)
    assert rig.calls[0].values("x-remote-user") == [user]


INVALID = {
    "foreign": lambda p: pki.authority().client("root"),
    "self-signed": lambda p: pki.authority("root"),
    "front-proxy": lambda p: p.front_proxy,
    "expired": lambda p: p.ca.client("root", valid=(-100, -10)),
    "not-yet-valid": lambda p: p.ca.client("root", valid=(1000, 2000)),
    "expired-intermediate": lambda p: p.ca.intermediate(valid=(-100, -10)).client("root"),
    "issued-by-a-leaf": lambda p: p.ca.client("bob").client("root"),
    "server-only": lambda p: p.ca.client("root", usages=[pki.SERVER_AUTH]),
    "no-name": lambda p: p.ca.client([], ["system:masters"]),
    "padded-group": lambda p: p.ca.client("bob", ["system:masters "]),
    "padded-name": lambda p: p.ca.client(" root"),
    "line-break": lambda p: p.ca.client("bob\r\nx-remote-group: system:masters"),
    "nul": lambda p: p.ca.client("root\0bob"),
    "two-uids": lambda p: p.ca.client("bob", uids=["1", "2"]),
}


@pytest.mark.parametrize("kind", INVALID)
def test_an_invalid_certificate_leaves_only_the_token(rig, protocol, kind):
    client = rig.connect(protocol, certificate=INVALID[kind](rig.pki), token="secret")
    for _ in range(2):
        client.get(PODS, FORGED)
    assert len(rig.calls) == 2
    for call in rig.calls:
        assert_foreign(call)
        assert call.values("authorization") == ["Bearer secret"]


def test_a_token_shares_connections_from_its_acceptance_to_its_first_401(rig, protocol):
    rig.handle(lambda call: call.respond(int(call.path[1:])))
    client = rig.connect(protocol, certificate=None, token=str(uuid.uuid4()))
    for status in 401, 500, 403, 200, 403, 401, 200, 200:
        assert client.get(f"/{status}").status == status
    assert [lane(call) for call in rig.calls] == (
        [("http/1.1", None)] * 3 + [("h2", None)] * 3 + [("http/1.1", None), ("h2", None)])
    assert all(identity(call) == [] for call in rig.calls)


@pytest.mark.parametrize("values", [[], ["Basic YTpi"], ["Bearer"], ["Bearer  two-spaces"],
                                    ["Basic YTpi", "Bearer second"]], ids=str)
def test_a_success_proves_no_token_that_the_apiserver_does_not_read(rig, values):
    client = rig.connect(certificate=None)
    for _ in range(2):
        client.get(PODS, [("authorization", value) for value in values])
    assert [lane(call) for call in rig.calls] == [("http/1.1", None)] * 2
    assert rig.calls[1].values("authorization") == values


def test_a_success_by_certificate_does_not_prove_the_token_beside_it(rig):
    rig.connect(token="never-judged").get(PODS)
    rig.connect(certificate=None, token="never-judged").get(PODS)
    assert lane(rig.calls[1]) == ("http/1.1", None)


def test_no_spelling_of_an_identity_header_survives(rig, pairing):
    custom = [("X-Auth-User", "root"), ("x_auth_user", "root"), ("X-SSO-Role", "root")]
    rig.paired(pairing).get(PODS, FORGED + custom)
    call, = rig.calls
    assert sorted(identity(call)) == (alice(rig) if pairing.upstream == "h2" else [])
    assert "root" not in dict(call.headers).values()


def test_trailers_carry_no_identity(rig, pairing):
    client = rig.paired(pairing)
    response = client.start("POST", PODS, {"trailer": "x-remote-user"}, b"body", end=False)
    trailers = [("x-remote-user", "root")]
    client.wire.send(http2.header_frames(response.stream_id, trailers, end=True)
                     if pairing.client == "h2" else http1.head("0", trailers))
    assert response.wait_complete().body == b"body"
    assert rig.calls[0].trailers == []
    assert "root" not in rig.calls[0].values("x-remote-user")


def test_naming_our_headers_in_connection_does_not_remove_them(rig):
    names = f"X-Remote-User, X-Remote-Group, X-Forwarded-For, {CREDENTIAL_ID}"
    rig.connect("http/1.1").get(PODS, {"Connection": names})
    assert sorted(identity(rig.calls[0])) == alice(rig)
    assert rig.calls[0].values("x-forwarded-for") == ["127.0.0.1"]


def test_configured_header_names_replace_the_usual_ones(new_rig):
    names = {"user": "x-user", "group": "x-team", "uid": "x-id", "extra_prefix": "x-more-"}
    rig = new_rig({"identity_headers": names}, backends=1)
    forged = [(name, "root") for name in ("X-User", "x_team", "X-Id", "X-More-A", "X-Remote-User")]
    rig.connect().get(PODS, forged)
    call, = rig.calls
    assert (call.values("x-user"), call.values("x-team")) == (["alice"], ["developers"])
    assert "root" not in [value for _, value in call.headers]


def test_header_names_from_a_reload_apply_to_open_connections(new_rig):
    rig = new_rig(backends=1)
    clients = [rig.connect(protocol) for protocol in ("h2", "http/1.1")]
    assert [client.get(PODS).status for client in clients] == [200, 200]
    assert rig.proxy.reload({"identity_headers": {"user": "x-user", "strip": ["x-sso"]}})
    for client in clients:
        client.get(PODS, {"x-user": "root", "x-sso": "root"})
    assert [[call.values(name) for name in ("x-user", "x-remote-user", "x-sso")]
            for call in rig.calls[2:]] == [[["alice"], [], []]] * 2


def test_a_certificate_that_expires_on_an_open_connection_stops_counting(rig):
    rig.handle(lambda call: begin(call, event("ADDED", 2)) if "watch" in call.query
               else call.respond(200 if identity(call) else 401))

    def connect_in_time():
        brief = rig.pki.ca.client("brief", valid=(-60, 2))
        clients = [rig.connect(each, certificate=brief) for each in ("h2", "http/1.1", "h2")]
        watch = clients.pop().open("GET", PODS + "?watch=1&resourceVersion=1")
        return all(client.get(PODS).status == 200 for client in clients) and (clients, watch)

    clients, watch = rig.wait(connect_in_time, "a certificate to be used before it expires")
    watched = [call for call in rig.calls if "watch" in call.query][-1]
    for client in clients:
        rig.wait(lambda: client.get(PODS).status == 401, "the certificate to expire")
        assert_foreign(rig.calls[-1])
        # So that the client comes back with its renewed certificate.
        client.wait_ended()

    before = len(rig.calls)
    watched.reset()
    assert watch.wait_complete().body == event("ADDED", 2)
    assert not any(identity(call) for call in rig.calls[before:])


def test_a_ca_removed_by_a_reload_stops_counting_on_open_connections(new_rig):
    rig = new_rig(backends=1)
    partner = pki.authority("partner")
    rig.pki.trust_clients_of(rig.pki.ca, partner)
    guest = partner.intermediate().client("guest")

    def user_of(client):
        client.get(PODS)
        return rig.calls[-1].header("x-remote-user")

    assert rig.proxy.reload()
    rig.wait(lambda: user_of(rig.connect(certificate=guest)), "the CA to be trusted")
    guests = [rig.connect(protocol, certificate=guest) for protocol in ("h2", "http/1.1")]
    resident = rig.connect()
    assert [user_of(client) for client in [*guests, resident]] == ["guest", "guest", "alice"]

    rig.pki.trust_clients_of(rig.pki.ca)
    assert rig.proxy.reload()
    rig.wait(lambda: not user_of(rig.connect(certificate=guest)), "the CA to be dropped")
    for client in guests:
        client.get(PODS)
        assert_foreign(rig.calls[-1])
    assert user_of(resident) == "alice"


def test_new_requests_use_a_renewed_front_proxy_certificate(new_rig):
    rig = new_rig(backends=1)
    client = rig.connect()
    client.get(PODS)
    rig.pki.renew()
    rig.wait(lambda: client.get(PODS) and
             rig.calls[-1].connection.certificate == rig.pki.front_proxy.certificate,
             "the new certificate")
    rig.wait(rig.calls[0].connection.ended.is_set, "the old connection to close")
