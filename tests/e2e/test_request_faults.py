"""A request's own fault stays its own: it ends no shared connection, and is never retried."""

import contextlib
import json
import string

import pytest

from support import http1, http2
from support.clients import PROTOCOLS, Http2Client, connect
from support.cluster import Cluster
from support.message import to_text
from support.pki import KeyPair
from support.proxy import front
from support.rig import PATIENT_HEALTH
from support.workload import JSON, ConfigMaps

KIB = 1024
# After a fault, Go ends the connection instead of the stream if a CONTINUATION frame follows.
PADDING = [("x-padding", "x" * 20 * KIB)]
REFUSALS = {400, "reset"}

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


class Sender:
    """Sends exactly what it is given, and reconnects when a request has cost it its connection."""

    def __init__(self, protocol, address, ca, **credential):
        self._connect = lambda: connect(protocol, address, ca, **credential)
        self._client = None

    def send(self, method="GET", target="/version", authority="kubernetes", fields=()):
        client = self._client = self._client or self._connect()
        if isinstance(client, Http2Client):
            response = client.start_raw([(":method", method), (":scheme", "https"),
                                         (":authority", authority), (":path", target), *fields])
        else:
            response = client.start_raw(
                http1.head(f"{method} {target} HTTP/1.1", [("Host", authority), *fields]))
        if not self._survives(response.wait_end()):
            self.close()
        return response

    def answer(self, **request):
        """The status, "reset" for a stream that HTTP/2 calls malformed, or else what went wrong."""
        response = self.send(**request)
        if response.ending == "complete":
            return response.status
        return "reset" if response.reset_code == http2.PROTOCOL_ERROR else repr(response)

    def close(self):
        if client := self._client:
            self._client = None
            client.close()

    def _survives(self, response):
        if not isinstance(self._client, Http2Client):
            return response.ending == "complete" and response.header("connection") != "close"
        if response.ending != "complete":
            with contextlib.suppress(ConnectionError):
                self._client.session.ping()
        return not self._client.session.ended and not self._client.session.goaway


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 1) as running:
        yield running


@pytest.fixture(scope="module")
def administrator(cluster):
    ca = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
    return lambda name: ca.client(name, ["system:masters"])


@pytest.fixture(scope="module")
def proxy(cluster):
    """With one worker and one apiserver, all users of a kind share one connection."""
    limits = {"resets_per_second": 100000}  # a fast machine sends malformed streams quickly
    with front(cluster, {"workers": 1, "health": PATIENT_HEALTH, "limits": limits}) as running:
        yield running


@pytest.fixture
def through(cluster, proxy, administrator, protocol):
    sender = Sender(protocol, proxy.address, cluster.ca, certificate=administrator("sender"))
    with undisturbed(cluster, proxy, certificate=administrator("neighbour")):
        with contextlib.closing(sender):
            yield sender


@pytest.fixture
def direct(cluster, administrator, protocol):
    sender = Sender(protocol, cluster.addresses[0], cluster.ca, certificate=administrator("sender"))
    with contextlib.closing(sender):
        yield sender


@contextlib.contextmanager
def undisturbed(cluster, proxy, **credential):
    """Another user's watch and unfinished write outlast the block, and nothing is sent again."""
    def repeats():
        status = proxy.status()
        return status["retries"], status["watch_resumptions"]

    maps = ConfigMaps(cluster.apiservers[0])
    with connect("h2", proxy.address, cluster.ca, **credential) as client:
        assert client.get(maps.path).status == 200
        watch = client.open("GET", maps.watch)
        write = client.start("POST", maps.path, JSON, end=False)
        assert client.get(maps.path).status == 200
        before = repeats()
        yield
        write.send(json.dumps({"metadata": {"name": "written"}}).encode(), end=True)
        assert write.wait_complete().status == 201
        assert watch.wait_events(1)[0]["object"]["metadata"]["name"] == "written"
        assert client.get(maps.path).status == 200
        assert repeats() == before


PLACES = {
    "name": lambda text: {"fields": [(f"x-{text}", "value")]},
    "value": lambda text: {"fields": [("x-name", text)]},
    "method": lambda text: {"method": text},
    "path": lambda text: {"target": f"/{text}"},
    "query": lambda text: {"target": f"/version?{text}"},
    "authority": lambda text: {"authority": text},
}


@each_protocol
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("part", range(4))
def test_every_byte_gets_the_apiservers_answer_or_a_refusal(through, direct, place, part):
    """In parts, since the apiserver gives the neighbour's unfinished write only 34 s."""
    wrong = {}
    for byte in range(part, 256, 4):
        character = to_text(bytes([byte]))
        for padding in [], PADDING:
            request = PLACES[place](f"a{character}z")
            request["fields"] = request.get("fields", []) + padding
            answer = through.answer(**request)
            if answer in REFUSALS and character not in string.ascii_lowercase + string.digits:
                continue
            if answer != (expected := direct.answer(**request)):
                wrong[hex(byte), "large" if padding else "small"] = answer, expected
    assert wrong == {}


@each_protocol
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_bad_percent_escape_gets_400(cluster, administrator, through, method):
    # Over HTTP/2 the apiserver only resets the stream.
    direct = Sender("http/1.1", cluster.addresses[0], cluster.ca, certificate=administrator("x"))
    with contextlib.closing(direct):
        for target in "/a%zz", "/a%", "/a%2", "/a%2?b", "/%%20", "/api/v1/pods/%g0?watch=1":
            for padding in [], PADDING:
                request = {"method": method, "target": target, "fields": padding}
                assert (through.answer(**request), direct.answer(**request)) == (400, 400), target


@each_protocol
def test_an_escape_that_the_apiserver_accepts_passes(through, direct):
    for target in "/version?a=%zz", "/version?%", "/a%00", "/a%2F%ff", "/%76ersion":
        assert through.answer(target=target) == direct.answer(target=target), target


@each_protocol
def test_user_information_in_the_authority_is_refused(through):
    for authority in "user@kubernetes", "user:password@kubernetes:6443", "@":
        for padding in [], PADDING:
            assert through.answer(authority=authority, fields=padding) in REFUSALS, authority


@each_protocol
@pytest.mark.parametrize("size", [20, 60])
def test_a_huge_method(through, direct, size):
    method = "M" * size * KIB
    assert through.answer(method=method) in {direct.answer(method=method), 400, 414, 431}


@pytest.mark.parametrize("protocol", ["http/1.1"])
def test_a_huge_audit_id_that_the_apiserver_echoes(through, direct):
    fields = [("audit-id", "x" * 100 * KIB)]
    assert direct.send(fields=fields).header("audit-id") == fields[0][1]
    assert through.answer(fields=fields) in {200, 431}


@pytest.mark.parametrize("protocol", ["h2"])
def test_one_header_over_64_kib_gets_431(through):
    assert through.answer(fields=[("x-large", "x" * 70 * KIB)]) == 431


@each_protocol
@pytest.mark.parametrize("count", [31_000, 45_000])
def test_tiny_fields_beyond_the_apiservers_limit_get_431(through, count):
    # With no value, 45,000 lines stay below limits.header_bytes in HTTP/1.1 too.
    assert through.answer(fields=[("a", "")] * count) == 431


@each_protocol
def test_a_200_to_options_proves_no_token(cluster, proxy, protocol):
    token = cluster.token(f"neighbour-{PROTOCOLS.index(protocol)}", "cluster-admin")
    with contextlib.closing(Sender(protocol, proxy.address, cluster.ca)) as sender:
        with undisturbed(cluster, proxy, token=token):
            assert sender.answer(target="/api") == 403
            opened = proxy.each_backend("connections_opened")
            for number in range(10):
                fields = [("authorization", f"Bearer made-up-{protocol}-{number}")]
                assert sender.answer(method="OPTIONS", target="*", fields=fields) == 200
                assert sender.answer(target="/api", fields=fields) == 401
            # Each GOAWAY would have cost a new one.
            assert proxy.each_backend("connections_opened") == opened
