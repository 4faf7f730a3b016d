"""The admin listener, the commands that use it, and the logs."""

import contextlib
import http.client
import json
import re
import signal
from types import SimpleNamespace

import pytest

from support.backend import ETCD_FAILED, Backend, hold
from support.clients import connect
from support.pki import Pki
from support.ports import accepts, free_address, split_address
from support.process import SOURCE_DIR, Daemon, run
from support.proxy import Proxy, binary
from support.rig import HEALTH
from support.wait import wait_for

PODS = "/api/v1/namespaces/default/pods"


@pytest.fixture
def site(tmp_path):
    """Two backends behind a proxy, and alice connected to it."""
    pki = Pki(tmp_path / "pki")
    with Backend(pki) as first, Backend(pki) as second:
        config = {"backends": [first.address, second.address], "pki": pki.folder,
                  "metrics": free_address(), "health": HEALTH,
                  "log": {"format": "json", "access": tmp_path / "access.log"}}
        with Proxy(tmp_path, config) as proxy:
            proxy.wait_state("ready")
            with connect("h2", proxy.address, pki.ca, certificate=pki.ca.client("alice")) as alice:
                yield SimpleNamespace(pki=pki, first=first, second=second, proxy=proxy, alice=alice)


def command(proxy, *arguments):
    return [binary(), *arguments, "--admin", proxy.admin_address]


def kubefront(proxy, *arguments):
    return run(command(proxy, *arguments), check=False)


def ask(address, method, path, headers=None):
    peer = http.client.HTTPConnection(*split_address(address), timeout=30)
    with contextlib.closing(peer):
        peer.request(method, path, headers=headers or {})
        response = peer.getresponse()
        return response.status, response.read().decode()


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_metrics_pass_promtool_and_clients_cannot_grow_them(site):
    for n in range(20):
        site.alice.get(PODS)
        site.alice.request(f"ODD{n}", f"/apis/marker{n}.example.com/v1/things")
    text = site.proxy.admin("/metrics")[1]
    checked = run(["promtool", "check", "metrics"], stdin=text)
    assert checked.stdout + checked.stderr == ""
    assert all(line.startswith(("# ", "kubefront_")) for line in text.splitlines())
    assert not re.search("alice|marker|ODD", text)
    lists = re.findall(r'^kubefront_requests_total\{.*verb="list",code="200"\} (\d+)', text, re.M)
    assert sum(map(int, lists)) == 20
    assert f'kubefront_backend_state{{backend="{site.first.address}",state="ready"}} 1\n' in text


def test_alerts_dashboard_and_manual_name_real_metrics(site, tmp_path):
    served = set(re.findall(r"^# TYPE (\w+)", site.proxy.admin("/metrics")[1], re.M))

    def named_in(path):
        found = re.findall(r"kubefront_\w+", (SOURCE_DIR / path).read_text())
        return {name.removesuffix("_bucket") for name in found}

    assert named_in("docs/operations.md") == served
    assert set() < named_in("examples/monitoring/alerts.yaml") <= served | named_in(
        "docs/clusters.md")
    assert set() < named_in("examples/monitoring/dashboard.json") <= served

    panels = json.loads((SOURCE_DIR / "examples/monitoring/dashboard.json").read_text())["panels"]
    rules = [{"record": "query", "expr": target["expr"].replace("$__rate_interval", "1m")}
             for panel in panels for target in panel["targets"]]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    run(["promtool", "check", "rules", "--lint=none", tmp_path / "rules"])


def test_status_shows_a_failure_and_the_log_says_it_once(site):
    with connect("h2", site.proxy.address, site.pki.ca,
                 certificate=site.pki.ca.client("eve\u009b2J")) as eve:
        eve.get(PODS)
    site.first.health["/readyz"] = ETCD_FAILED
    site.proxy.wait_state("unready", site.first.address)

    shown = kubefront(site.proxy, "status")
    assert shown.returncode == 0
    assert re.search(rf"^{site.first.address} +unready .* v1.34.3 .*etcd", shown.stdout, re.M)
    assert re.search(rf"^{site.second.address} +ready ", shown.stdout, re.M)
    assert re.search(rf"ago +{site.first.address} +ready +unready +.*etcd", shown.stdout)
    assert "100%   eve\\u009b2J\n" in shown.stdout
    assert re.search(r"^server +in \d+[dh]$", shown.stdout, re.M)
    assert json.loads(kubefront(site.proxy, "status", "-o", "json").stdout)["pid"] == site.proxy.pid

    def lines_about_etcd():
        return [line for line in json_lines(site.proxy.log()) if "etcd" in json.dumps(line)]

    probes = len(site.first.probes)
    wait_for(lambda: len(site.first.probes) > probes + 3, "more failed checks")
    (line,) = wait_for(lines_about_etcd)
    assert line["backend"] == site.first.address

    site.first.kill()
    site.second.kill()
    site.proxy.wait_state("down")
    shown = kubefront(site.proxy, "status")
    assert shown.returncode == 1 and "NOT READY: " in shown.stdout


def test_commands_explain_a_wrong_address(site):
    for address, advice in [(free_address(), "Is kubefront running?"),
                            (site.proxy.config["metrics"], "does not answer as the admin listener"),
                            (site.proxy.address, "does not answer as the admin listener")]:
        failed = run([binary(), "status", "--admin", address], check=False)
        assert failed.returncode == 1 and advice in failed.stderr
    for address in f"http://{site.proxy.admin_address}/", site.proxy.link:
        run([binary(), "status", "--admin", address])


def test_the_metrics_listener_serves_nothing_else(site):
    paths = "/healthz", "/readyz", "/metrics", "/status", "/history", "/control", "/"
    bearer = {"Authorization": "Bearer " + site.proxy.link.split("=")[1]}
    assert [ask(site.proxy.config["metrics"], "GET", path, bearer)[0]
            for path in paths] == [200, 200, 200, 404, 404, 404, 404]


def test_drain_waits_for_work_and_spares_the_last_backend(site, tmp_path):
    proxy, first, second = site.proxy, site.first, site.second
    assert kubefront(proxy, "drain", second.address).returncode == 0
    first.handler = hold
    slow = site.alice.start("POST", PODS, body=b"{}")
    call = first.next_call()

    refused = kubefront(proxy, "drain", first.address)
    assert refused.returncode == 1 and "--force" in refused.stderr
    assert not proxy.backend(first.address)["draining"]
    assert "which is ready" in kubefront(proxy, "undrain", second.address).stdout

    impatient = kubefront(proxy, "drain", first.address, "--timeout", "100ms")
    assert impatient.returncode == 1 and "still has 1 request" in impatient.stderr
    with Daemon(command(proxy, "drain", first.address), tmp_path / "drain") as draining:
        draining.wait_for(lambda: "waiting for 1 request\n" in draining.log(), "progress")
        assert proxy.reload()
        assert {site.alice.get(PODS).header("x-backend") for _ in range(20)} == {second.address}
        assert draining.running
        call.respond(201)
        assert slow.wait_complete().status == 201
        assert draining.wait() == 0
        assert draining.log().endswith(f"idle: {first.address}\n")

    assert kubefront(proxy, "drain", second.address, "--force").returncode == 0
    assert proxy.admin("/readyz")[0] == 503
    unknown = kubefront(proxy, "undrain", "cp9")
    assert unknown.returncode == 1 and first.address in unknown.stderr


def test_the_access_log_has_the_request_and_no_credential(site, tmp_path):
    def answer(call):
        call.respond(201, b"{}", {"set-cookie": "id=SECRET"})

    site.first.handler = site.second.handler = answer
    site.alice.request("POST", f"{PODS}?token=SECRET",
                       {"cookie": "SECRET", "audit-id": "1234-abcd"}, b"SECRET")
    for protocol in "h2", "http/1.1":
        with connect(protocol, site.proxy.address, site.pki.ca, token="SECRET") as client:
            client.get("/version?access_token=SECRET",
                       {"sec-websocket-protocol": "base64url.bearer.authorization.k8s.io.SECRET"})

    log = tmp_path / "access.log"
    wait_for(lambda: len(json_lines(log.read_text())) == 3, "three lines")
    (line,) = [each for each in json_lines(log.read_text()) if each["user"] == "alice"]
    (served,) = [backend for backend in (site.first, site.second)
                 if any(call.method == "POST" for call in backend.calls)]
    expected = {"verb": "create", "resource": "pods", "status": "201", "backend": served.address,
                "audit_id": "1234-abcd", "client": "127.0.0.1"}
    assert {key: line[key] for key in expected} == expected
    assert float(line["duration_ms"]) >= 0
    public = site.proxy.admin("/status")[1] + site.proxy.admin("/metrics")[1]
    assert "SECRET" not in log.read_text() + site.proxy.log() + public

    log.rename(tmp_path / "rotated")
    assert site.proxy.reload()
    site.alice.get(PODS)
    wait_for(lambda: '"verb":"list"' in log.read_text(), "a line in the new file")


def test_readyz_fails_before_we_stop_accepting(site):
    proxy = site.proxy
    assert proxy.reload({"timeouts": {"shutdown_delay": "10m"}})
    proxy.signal(signal.SIGTERM)
    wait_for(lambda: ask(proxy.config["metrics"], "GET", "/readyz")[0] == 503, "/readyz to fail")
    with connect("h2", proxy.address, site.pki.ca) as latecomer:
        assert latecomer.get("/version").status == 200
    assert proxy.admin("/healthz")[0] == 200
    proxy.signal(signal.SIGTERM)  # a second one cuts the delay short
    assert proxy.daemon.wait() == 0


def test_we_stop_accepting_after_the_delay_and_finish_open_requests(site):
    proxy = site.proxy
    assert proxy.reload({"timeouts": {"shutdown_delay": "200ms"}})
    site.first.handler = site.second.handler = hold
    write = site.alice.start("POST", PODS, body=b"{}")
    (call,) = wait_for(lambda: site.first.calls + site.second.calls, "the request")
    proxy.signal(signal.SIGTERM)
    wait_for(lambda: not accepts(proxy.address), "the listener to close")
    call.respond(201)
    assert write.wait_complete().status == 201
    assert proxy.daemon.wait() == 0
