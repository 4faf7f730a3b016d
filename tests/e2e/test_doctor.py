"""Each of doctor's findings, caused on a real cluster."""

import json
import shutil

import pytest
import yaml

from support import netns
from support.backend import Backend
from support.cluster import Cluster
from support.kubeadm import Kubeadm
from support.kubectl import Login
from support.pki import DAY, KeyPair, Pki, authority
from support.process import run
from support.proxy import binary, front
from support.wait import wait_for

FIRST, SECOND = "127.0.1.1:6443", "127.0.1.2:6443"
ENDPOINT = "127.0.0.1:7443"
RECORDS = ["kube-system/kubeadm-config", "kube-public/cluster-info", "kube-system/kube-proxy"]
FOLLOWING = ("kubeconfig", "client_ca", "tls_policy", "all_listed")
AUTHENTICATION = "kube-system/extension-apiserver-authentication"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # With no network beyond loopback, no name resolves.
    with netns.isolated(), Cluster(tmp_path_factory.mktemp("cluster"), [FIRST, SECOND],
                                   endpoint=ENDPOINT, etcd_links=True, audit=True) as made:
        Kubeadm(made, made.kubectl().kubeconfig).init()
        # kubeadm took this address from the kubeconfig.
        info = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
        text = made.api("GET", info)["data"]["kubeconfig"].replace(FIRST, ENDPOINT)
        made.api("PATCH", info, {"data": {"kubeconfig": text}})
        yield made


def ca_of(cluster, name="ca"):
    return KeyPair.load(cluster.pki / f"{name}.crt", cluster.pki / f"{name}.key")


class Doctor:
    def __init__(self, cluster, folder):
        self.pki = Pki(folder / "pki", ca_of(cluster), ca_of(cluster, "front-proxy-ca"))
        self.pki.add_witness()
        self.admin = ["--kubeconfig", cluster.kubectl().kubeconfig]
        self._path = folder / "kubefront.yaml"

    def run(self, *arguments, program=None, **changes):
        config = {"backends": [FIRST, SECOND], "pki": str(self.pki.folder), "endpoint": ENDPOINT,
                  **changes}
        self._path.write_text(yaml.safe_dump({k: v for k, v in config.items() if v is not None}))
        return run([*(program or [binary()]), "doctor", "--config", self._path, *arguments],
                   check=False)

    def findings(self, *arguments, **options):
        done = self.run("-o", "json", *arguments, **options)
        assert done.stderr == ""
        report = json.loads(done.stdout)
        healthy = all(each["status"] != "error" for each in report["findings"])
        assert (report["healthy"], done.returncode) == (healthy, 0 if healthy else 1)
        assert all(bool(each["fix"]) == (each["status"] != "ok") for each in report["findings"])
        return report["findings"]

    def problems(self, *arguments, **options):
        """Messages by (status, check, subject), but for those that follow from there being no
        kubefront and no kubeconfig."""
        return {(each["status"], each["check"], each["subject"]): each["message"]
                for each in self.findings(*arguments, **options)
                if each["status"] != "ok" and each["check"] not in ("endpoint", "process")
                and not (each["status"] == "skipped" and each["check"] in FOLLOWING)}


@pytest.fixture
def doctor(cluster, tmp_path):
    return Doctor(cluster, tmp_path)


def expect(problems, *wanted):
    """Each of `wanted` is a status, a check, a subject and a part of the message."""
    assert set(problems) == {each[:3] for each in wanted}, problems
    for *key, part in wanted:
        assert part in problems[tuple(key)]


def test_a_healthy_cluster_passes_and_nothing_is_written(cluster, doctor):
    with front(cluster, {"listen": ENDPOINT}) as proxy:
        here = {"listen": ENDPOINT, "admin": proxy.admin_address}
        findings = doctor.findings(*doctor.admin, **here)
        assert doctor.run(**here).stdout.endswith("Healthy: 0 errors, 0 warnings, 1 not checked\n")
    assert {each["status"] for each in findings} == {"ok"}
    assert {each["check"] for each in findings} == {
        "expiry", "endpoint_name", "tls", "clock", "front_proxy", "ready", "version", "one_cluster",
        "endpoint", "endpoint_record", "client_ca", "identity_headers", "tls_policy", "files",
        "process"}
    assert {(event["verb"], event["requestURI"].split("/")[-1]) for event in cluster.audit_events()
            if event.get("userAgent", "").startswith("kubefront/")
            and event["verb"] not in ("get", "list")} == {("create", "selfsubjectreviews")}


def test_a_finding_is_one_line_and_its_fix(doctor):
    done = doctor.run(backends=["127.0.1.3:6443"])
    assert done.returncode == 1
    assert ("\nerror    127.0.1.3:6443: cannot connect: connection refused"
            "\n         fix: on that node, run `crictl") in done.stdout
    assert f"\nerror    {ENDPOINT}: the endpoint does not answer" in done.stdout


def test_it_is_not_healthy_while_kubefront_is_stopped(cluster, doctor):
    assert doctor.run(endpoint=None).stdout.splitlines()[-1].startswith("Not healthy: 1 error")
    # Another instance answers at the endpoint.
    with front(cluster, {"listen": ENDPOINT}):
        assert doctor.run().stdout.splitlines()[-1].startswith("Not healthy: 1 error")
        assert doctor.run("--endpoint", ENDPOINT).returncode == 0


def test_apiservers_that_are_not_listed(cluster, doctor):
    slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
    cluster.api("POST", slices, {
        "metadata": {"name": "kubernetes"}, "addressType": "IPv4", "ports": [{"port": 6443}],
        "endpoints": [{"addresses": [f"192.0.2.{n}"]} for n in (11, 12)]})
    try:
        for arguments in [], doctor.admin:
            expect(doctor.problems(*arguments))
            expect(doctor.problems(*arguments, backends=[FIRST]),
                   ("warning", "all_listed", "backends", "only 1 of the cluster's 2"))
    finally:
        cluster.api("DELETE", slices + "/kubernetes")


@pytest.mark.needs("certificate_uid")
def test_a_dropped_uid_and_a_public_certificate(cluster, doctor, tmp_path):
    """Both depend on an apiserver's flags, so they share one restart."""
    with_uid = ca_of(cluster).client("alice", ["system:masters"], uids=["1"]).write(tmp_path, "a")
    kubeconfig = ["--kubeconfig", cluster.kubectl(login=Login(*with_uid)).kubeconfig]
    assert "drops the UID" in doctor.run().stdout
    public = authority("public").server(["api.invalid"])
    apiserver = cluster.apiservers[1]
    apiserver.kill()
    apiserver.start({"requestheader-uid-headers": "X-Remote-Uid",
                     "tls-sni-cert-key": ",".join(map(str, public.write(tmp_path, "public")))})
    try:
        expect(doctor.problems(*kubeconfig), ("warning", "front_proxy", FIRST, "drops the UID"))
        expect(doctor.problems(endpoint="api.invalid"),
               ("error", "endpoint_name", "server.crt", "does not name"),
               ("error", "sni", SECOND, "serves api.invalid with a certificate from CN=public"))
        (doctor.pki.folder / "sni").mkdir()
        public.write(doctor.pki.folder / "sni", "api")
        expect(doctor.problems(endpoint="api.invalid"))
    finally:
        apiserver.kill()
        cluster.heal()


def test_an_etcd_that_rarely_reports_progress(cluster, tmp_path):
    with Cluster(tmp_path / "external", ["127.0.1.5:6443"], etcd_progress="10m") as external:
        lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
        wait_for(lambda: external.api("GET", lease + "?resourceVersion=0")["items"], "a lease")
        other = Doctor(external, tmp_path)
        assert ("warning", "etcd_progress", "etcd") in other.problems(
            *other.admin, backends=external.addresses)


def test_wrong_backends(cluster, doctor):
    etcd = cluster.apiservers[0].flags["etcd-servers"].removeprefix("http://")
    expect(doctor.problems(backends=[FIRST, "typo.invalid:6443", "10.0.0.1:6443", etcd]),
           ("error", "resolve", "typo.invalid:6443", "does not resolve"),
           ("error", "reachable", "10.0.0.1:6443", "network is unreachable"),
           ("error", "tls", etcd, "accepts connections, but"))
    expect(doctor.problems(backends=[FIRST], backend_server_name="other"),
           ("error", "name", FIRST, "does not name other, only cp1, kubernetes"))


def test_a_frozen_backend(cluster, doctor):
    cluster.apiservers[1].freeze()
    try:
        problems = doctor.problems(backends=[SECOND], timeouts={"connect": "500ms"},
                                   health={"timeout": "500ms"})
    finally:
        cluster.heal()
    expect(problems, ("error", "tls", SECOND, "no answer within 1s"))


def test_a_backend_without_etcd(cluster, doctor):
    cluster.apiservers[1].etcd_link.freeze()
    try:
        wait_for(lambda: not cluster.apiservers[1].ready(), "the apiserver to miss etcd")
        problems = doctor.problems(backends=[SECOND], health={"timeout": "30s"})
    finally:
        cluster.heal()
    expect(problems, ("error", "ready", SECOND, "failing: etcd"))


def test_clock_skew(doctor):
    # libfaketime cannot be loaded before the sanitizers' runtime.
    late = ["faketime", "--exclude-monotonic", "-f", "+10m", binary("KUBEFRONT_RELEASE")]
    expect(doctor.problems(program=late, backends=[FIRST]),
           ("error", "clock", FIRST, "behind ours"))


@pytest.mark.parametrize("valid, status, part", [
    ((-2 * DAY, -DAY), "error", "expired"), ((DAY, 90 * DAY), "error", "not valid"),
    ((-8 * DAY, 2 * DAY), "warning", "expires in")])
def test_our_dates(doctor, valid, status, part):
    doctor.pki.ca.server(valid=valid).write(doctor.pki.folder, "server")
    expect(doctor.problems(), (status, "expiry", "server.crt", part))


def test_a_broken_or_foreign_pki(doctor):
    (doctor.pki.folder / "server.key").unlink()
    expect(doctor.problems(), ("error", "pki", "pki", "server.key"))
    (fix,) = [each["fix"] for each in doctor.findings() if each["check"] == "pki"]
    assert "kubefront init" in fix and "kubefront join" in fix
    Pki(doctor.pki.folder)
    expect(doctor.problems(backends=[FIRST]), ("error", "tls", FIRST, "is not trusted"))


def test_a_certificate_that_does_not_name_the_endpoint(doctor):
    expect(doctor.problems("--endpoint", "api.invalid"),
           ("error", "endpoint_name", "server.crt", "does not name api.invalid"))
    expect(doctor.problems(mode="passthrough", endpoint="api.invalid"),
           *[("error", "endpoint_name", each, "api.invalid") for each in (FIRST, SECOND)])
    expect(doctor.problems(mode="passthrough", pki=None), ("warning", "pki", "pki", "not set"))


def test_where_the_endpoint_comes_from(cluster, doctor):
    def subject(*arguments):
        findings = doctor.findings(*arguments, endpoint=None)
        return next(each["subject"] for each in findings if each["check"] == "endpoint")

    assert subject("--kubeconfig", cluster.directory / "super-admin.conf") == ENDPOINT
    assert subject(*doctor.admin) == "endpoint"  # a backend is no endpoint


def test_an_endpoint_with_a_certificate_that_clients_refuse(cluster, doctor):
    with front(cluster, {"listen": "127.0.0.9:7443"}):
        findings = doctor.findings(endpoint="127.0.0.9:7443")
    assert [each["status"] for each in findings if each["check"] == "endpoint"] == ["error"]


def test_records_that_point_elsewhere(doctor):
    expect(doctor.problems(*doctor.admin, endpoint="127.0.0.1:8443"),
           *[("error", "endpoint_record", each, f"points at {ENDPOINT}, not") for each in RECORDS])


def test_a_kubeconfig_without_rights(cluster, doctor):
    weak = cluster.kubectl(login=Login(token=cluster.token("weak"))).kubeconfig
    expect(doctor.problems("--kubeconfig", weak), ("error", "kubeconfig", "kubeconfig", "403"))


def test_front_proxy_certificates_that_do_not_work(doctor):
    def problems_with(issuer, name):
        issuer.client(name, valid=(-DAY, 90 * DAY)).write(doctor.pki.folder, "front-proxy-client")
        return doctor.problems(*doctor.admin, backends=[FIRST])

    refused = ("error", "front_proxy", FIRST, "refuses")
    foreign = ("error", "front_proxy", AUTHENTICATION, "not from the cluster's front-proxy CA")
    expect(problems_with(doctor.pki.front_proxy_ca, "ours"), refused,
           ("error", "front_proxy", AUTHENTICATION, "front-proxy-client, and we are ours"))
    expect(problems_with(authority(), "front-proxy-client"), refused, foreign)
    expect(problems_with(doctor.pki.ca, "front-proxy-client"), foreign,
           ("error", "front_proxy", FIRST, "not as themselves"))


@pytest.mark.parametrize("key, status, part", [
    ("user", "error", "refuses"), ("group", "error", "ignores the groups"),
    ("extra_prefix", "warning", "ignores the extras")])
def test_other_header_names(doctor, key, status, part):
    expect(doctor.problems(*doctor.admin, backends=[FIRST], identity_headers={key: "x-other-"}),
           (status, "front_proxy", FIRST, part),
           ("error", "identity_headers", AUTHENTICATION, "we send x-other-"))


def test_other_client_cas(doctor):
    doctor.pki.trust_clients_of(doctor.pki.ca, authority("retired"))
    expect(doctor.problems(*doctor.admin),
           ("warning", "client_ca", "client CAs", "no apiserver trusts the client CA CN=retired"))
    doctor.pki.trust_clients_of(authority("kubernetes"))
    expect(doctor.problems(*doctor.admin), ("warning", "client_ca", "client CAs", "has no witness"),
           ("error", "client_ca", AUTHENTICATION, "we admit clients of CN=kubernetes"))
    doctor.pki.trust_clients_of(authority("retired"))
    assert "CN=kubernetes that kubefront lacks" in doctor.problems()[
        "error", "client_ca", "client CAs"]


def test_other_versions_and_other_servers(cluster, doctor):
    """Scripted, since the tests have only one release of Kubernetes."""
    def old_apiserver(call):
        if call.path.endswith("/selfsubjectreviews"):
            call.respond(403, b'{"message": "User \\"kubefront:doctor\\" cannot create it"}')
        else:
            other.answer_probe(call)

    unknown = ("skipped", "one_cluster", "backends", "say which cluster")
    with Backend(doctor.pki) as other:
        other.version = f"v1.{int(cluster.version.split('.')[1]) - 1}.0"
        other.probe_handler = old_apiserver
        expect(doctor.problems(backends=[FIRST, other.address]), unknown,
               ("warning", "version_skew", "backends", other.version),
               ("skipped", "clock", other.address, "has no date"),
               ("skipped", "front_proxy", other.address, ""))
        other.probe_handler = lambda call: call.respond(200, b"<html>")
        expect(doctor.problems(backends=[other.address]),
               ("error", "version", other.address, "is that an apiserver?"),
               ("skipped", "clock", other.address, "has no date"),
               ("warning", "front_proxy", other.address, "does not say which user"))


@pytest.mark.needs("emulation")
def test_a_stray_apiserver(cluster, doctor, tmp_path):
    """It has our CAs, but its own data and flags, and an old API. It stays, so this comes last."""
    for part in "crt", "key":
        shutil.copy(cluster.pki / f"apiserver.{part}", tmp_path)
    minor = int(cluster.version.split(".")[1])
    cluster.apiservers[1].kill()
    cluster.apiservers[1].start({
        "etcd-prefix": "/stray", "emulated-version": f"1.{minor - 2}", "anonymous-auth": "false",
        "requestheader-username-headers": "X-Remote-User,X-Login",
        "tls-cert-file": tmp_path / "apiserver.crt",
        "tls-private-key-file": tmp_path / "apiserver.key"})
    for arguments in [], doctor.admin:
        expect(doctor.problems(*arguments),
               ("error", "one_cluster", "backends", f"[{FIRST}] and [{SECOND}]"),
               ("error", "version_skew", "backends", f"emulating 1.{minor - 2}"))

    absent = [("warning", "endpoint_record", each, "does not exist") for each in RECORDS[:2]]
    wait_for(lambda: cluster.apiservers[1].request(
        "GET", "/api/v1/namespaces/" + AUTHENTICATION.replace("/", "/configmaps/"))[0] == 200)
    expect(doctor.problems(*doctor.admin, backends=[SECOND]), *absent,
           ("error", "identity_headers", AUTHENTICATION, "believe x-login"))
    expect(doctor.problems(*doctor.admin, backends=[SECOND],
                           identity_headers={"strip": ["X-Log*"]}), *absent)

    (doctor.pki.folder / "front-proxy-client.crt").unlink()
    expect(doctor.problems(mode="passthrough"), ("warning", "ready", SECOND, "401"),
           ("skipped", "one_cluster", "backends", "say which cluster"),
           ("skipped", "version", SECOND, "only to a user"))

    doctor.pki.ca.server(valid=(-2 * DAY, -DAY)).write(tmp_path, "apiserver")
    wait_for(lambda: ("error", "expiry", SECOND) in doctor.problems(mode="passthrough"),
             "the apiserver to load an expired certificate", timeout=120)
