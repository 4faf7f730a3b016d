"""What changes in a head on its way through, and what must not."""

BACKENDS = 1


def test_targets_are_never_normalised(rig, pairing):
    targets = ["/", "//api//v1/", "/api/../apis/./x", "/api/v1/pods/a%2Fb%2f%41", "/a?", "/a?%zz",
               "/api/v1/pods?labelSelector=a%3Db+c,d&x=1&x=2;y", "/a?b=%00&c=[]{}|^"]
    client = rig.paired(pairing)
    for target in targets:
        client.get(target)
    assert [call.target for call in rig.calls] == targets


def test_request_headers_keep_their_values_and_order(rig, pairing):
    headers = [("impersonate-user", "bob"), ("impersonate-group", "b"), ("accept", "a/b, */*"),
               ("impersonate-group", "a,c"), ("impersonate-extra-a%2fb", "é"), ("audit-id", "7"),
               ("accept-encoding", "gzip"), ("user-agent", "kubectl/v1"), ("x-empty", "")]
    rig.paired(pairing).get("/api", headers)
    assert [header for header in rig.calls[0].headers if header[0] in dict(headers)] == headers


def test_response_headers_keep_their_values_and_order(rig, pairing):
    headers = [("warning", '299 - "b"'), ("warning", '299 - "a"'), ("retry-after", "7"),
               ("audit-id", "1"), ("x-kubernetes-pf-flowschema-uid", "2"),
               ("content-encoding", "gzip"), ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    rig.handle(lambda call: call.respond(409, b"not really gzip", headers))
    response = rig.paired(pairing).get("/api")
    assert (response.status, response.body) == (409, b"not really gzip")
    assert [header for header in response.headers if header[0] in dict(headers)] == headers


def test_the_authority_is_kept(rig, pairing):
    rig.paired(pairing).get("/api")
    name = ":authority" if pairing.upstream == "h2" else "host"
    assert rig.calls[0].values(name) == ["kubernetes"]


def test_the_client_cannot_choose_its_address(rig, protocol):
    forged = [("X-Forwarded-For", "192.0.2.1"), ("x-forwarded-for", "192.0.2.2"),
              ("X-Real-Ip", "192.0.2.3")]
    for certificate in rig.alice, None:
        rig.connect(protocol, certificate=certificate, source="127.0.0.9").get("/api", forged)
    assert [call.values("x-forwarded-for") for call in rig.calls] == [["127.0.0.9"]] * 2
    assert [call.values("x-real-ip") for call in rig.calls] == [[], []]


def test_hop_by_hop_request_headers_stop_here(rig):
    headers = [("Connection", "keep-alive, X-One"), ("Connection", "x-TWO"), ("X-One", "1"),
               ("X-Two", "2"), ("Keep-Alive", "timeout=5"), ("Proxy-Connection", "keep-alive"),
               ("TE", "gzip"), ("Upgrade", "h2c")]
    for certificate in rig.alice, None:
        assert rig.connect("http/1.1", certificate=certificate).get("/api", headers).status == 200
    assert len(rig.calls) == 2
    for call in rig.calls:
        assert not dict(call.headers).keys() & {name.lower() for name, _ in headers}


def test_hop_by_hop_response_headers_stop_here(rig, protocol):
    headers = {"connection": "x-private", "x-private": "1", "keep-alive": "timeout=5"}
    rig.handle(lambda call: call.respond(200, b"ok", headers))
    response = rig.connect(protocol, certificate=None).get("/api")
    assert response.body == b"ok"
    assert not dict(response.headers).keys() & headers.keys()


def test_split_cookies_are_joined_for_http1(rig):
    rig.connect("h2", certificate=None).get("/api", [("cookie", "a=1"), ("cookie", "b=2")])
    assert rig.calls[0].values("cookie") == ["a=1; b=2"]


def test_a_64_kb_token_passes(rig, protocol):
    token = protocol[:2] + "x" * 64_000
    client = rig.connect(protocol, certificate=None, token=token)
    assert [client.get("/api").status for _ in range(2)] == [200, 200]
    assert [call.connection.protocol for call in rig.calls] == ["http/1.1", "h2"]
    assert all(call.header("authorization") == f"Bearer {token}" for call in rig.calls)


def test_200_groups_pass(rig, protocol):
    groups = [f"team-{number:03}-of-a-large-organisation" for number in range(200)]
    client = rig.connect(protocol, certificate=rig.pki.ca.client("bob", groups))
    assert client.get("/api").status == 200
    assert rig.calls[0].values("x-remote-group") == groups


def test_a_head_of_many_fields_never_shares_a_connection(rig):
    many_groups = rig.pki.ca.client("bob", [f"g{n}" for n in range(500)])
    rig.connect().get("/version", [(f"a{n}", "b") for n in range(500)])
    rig.connect(certificate=many_groups).get("/version")
    assert [call.connection.protocol for call in rig.calls] == ["http/1.1"] * 2
