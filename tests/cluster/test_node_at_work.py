"""A real kubelet and its pod, through kubefront and directly."""

import base64
import contextlib
import json
import random
import re
import subprocess
import time
import urllib.request

import pytest

from cluster.api import eventually, ready_condition
from cluster.network import ENDPOINT
from support.pki import KeyPair
from support.process import spawn

TOKEN = "/short/token"
DATA = random.Random(1).randbytes(2 << 20)


@pytest.fixture(scope="module")
def first_token(cluster):
    """Starts the pod, which serves /tmp and echoes its input."""
    cluster.run_pod(
        "echo", stdin=True, command=["sh", "-c", "httpd -p 8080 -h /tmp; exec cat"],
        volumeMounts=[{"name": "short", "mountPath": "/short"}],
        volumes=[{"name": "short", "projected": {"sources": [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 600}}]}}])
    return cluster.kubectl().run("exec", "echo", "--", "cat", TOKEN).stdout


@contextlib.contextmanager
def talking_to(kubectl, *arguments):
    with spawn(kubectl.command(*arguments), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
               text=True, bufsize=1) as process:
        try:
            yield process
        finally:
            process.kill()


def use_exec(kubectl, _):
    done = kubectl.run("exec", "-i", "echo", "--", "sh", "-c", "cat; echo err >&2; exit 7",
                       stdin="in\n", check=False)
    return done.returncode, done.stdout, done.stderr.splitlines()[0]


def use_attach(kubectl, _):
    with talking_to(kubectl, "attach", "--stdin", "--quiet", "echo") as attached:
        attached.stdin.write("hello\n")
        return attached.stdout.readline()


def use_cp(kubectl, folder):
    (folder / "up").write_bytes(DATA)
    kubectl.run("cp", folder / "up", f"echo:/tmp/{folder.name}", timeout=600)
    kubectl.run("cp", f"echo:/tmp/{folder.name}", folder / "down", timeout=600)
    return (folder / "down").read_bytes() == DATA


def use_port_forward(kubectl, _):
    kubectl.run("exec", "echo", "--", "sh", "-c", "seq 50000 >/tmp/page")
    with talking_to(kubectl, "port-forward", "echo", ":8080") as forward:
        address = re.search(r"from (\S+)", forward.stdout.readline())[1]
        with urllib.request.urlopen(f"http://{address}/page", timeout=300) as page:
            return page.read().split() == [b"%d" % n for n in range(1, 50001)]


def use_logs(kubectl, _):
    def write(line):
        kubectl.run("exec", "echo", "--", "sh", "-c", f"echo {line} >/proc/1/fd/1")

    write("before")
    eventually(lambda: kubectl.run("logs", "--tail=1", "echo").stdout == "before\n", "the line")
    with talking_to(kubectl, "logs", "--follow", "--tail=1", "echo") as logs:
        first = logs.stdout.readline()
        write("after")
        return first, logs.stdout.readline()


@pytest.mark.parametrize("websockets", ["true", "false"])
@pytest.mark.parametrize("use, expected", [
    (use_exec, (7, "in\n", "err")), (use_attach, "hello\n"), (use_cp, True),
    (use_port_forward, True), (use_logs, ("before\n", "after\n"))],
    ids=["exec", "attach", "cp", "port-forward", "logs"])
def test_kubectl_matches_a_direct_connection(cluster, first_token, tmp_path_factory, monkeypatch,
                                             use, expected, websockets):
    for kind in "REMOTE_COMMAND", "PORT_FORWARD":
        monkeypatch.setenv(f"KUBECTL_{kind}_WEBSOCKETS", websockets)
    assert [use(cluster.kubectl(address), tmp_path_factory.mktemp("files"))
            for address in (cluster.addresses[0], ENDPOINT)] == [expected] * 2


def test_the_kubelet_rotates_its_certificate(site, cluster):
    """It gets one that is about due, and must go on after that one has expired."""
    worker, current = site["worker"], "/var/lib/kubelet/pki/kubelet-client-current.pem"
    before = ready_condition(cluster.nodes()["worker"])["lastTransitionTime"]
    end = time.time() + 300
    short = KeyPair.load(cluster.ca, cluster.pki / "ca.key").client(
        "system:node:worker", ["system:nodes"], valid=(-600, 300))
    pem = "".join(each.read_text() for each in short.write(cluster.directory, "short"))
    worker.write("/var/lib/kubelet/pki/short.pem", pem, "600")
    worker.run(f"ln -sf /var/lib/kubelet/pki/short.pem {current}; systemctl restart kubelet")

    eventually(lambda: "short" not in worker.output(f"readlink {current}"), "a new certificate")
    requests = cluster.api("GET", "/apis/certificates.k8s.io/v1/certificatesigningrequests")
    assert "system:node:worker" in [each["spec"]["username"] for each in requests["items"]]
    eventually(lambda: time.time() > end, "the old one's end")
    cluster.wait_heartbeat("worker")
    cluster.run_pod("after-rotation")
    assert ready_condition(cluster.nodes()["worker"])["lastTransitionTime"] == before
    assert "Unauthorized" not in worker.output("journalctl --unit kubelet")


def test_a_pod_rotates_its_token(cluster, first_token):
    def in_pod(script):
        return cluster.kubectl().run("exec", "echo", "--", "sh", "-c", script).stdout

    def whoami(address, token):
        return in_pod(
            "curl --silent --cacert /var/run/secrets/kubernetes.io/serviceaccount/ca.crt "
            f"--oauth2-bearer {token} --json {{}} "
            f"https://{address}/apis/authentication.k8s.io/v1/selfsubjectreviews")

    token = eventually(lambda: {in_pod(f"cat {TOKEN}")} - {first_token}, "a new token").pop()
    through, direct = (json.loads(whoami(address, token))["status"]
                       for address in (ENDPOINT, cluster.addresses[0]))
    assert through == direct
    assert through["userInfo"]["username"] == "system:serviceaccount:default:default"

    claims = json.loads(base64.urlsafe_b64decode(first_token.split(".")[1] + "=="))
    assert claims["exp"] - claims["iat"] == 600
    for address in cluster.addresses[0], ENDPOINT:
        eventually(lambda: json.loads(whoami(address, first_token)).get("code") == 401,
                   "the old token to be refused")
