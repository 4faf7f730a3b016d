"""An apiserver dies in the middle of `helm upgrade`, with a server-side apply in flight."""

import base64
import json
import threading

import pytest

from support.backend import Backend
from support.cluster import Cluster
from support.pki import Pki
from support.process import program, run
from support.proxy import front
from support.wait import wait_for
from support.workload import ConfigMaps

TEMPLATE = """apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
"""
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("apiVersion: v2\nname: example\nversion: 1.0.0\n")
    (tmp_path / "chart/templates/settings.yaml").write_text(TEMPLATE)
    return tmp_path / "chart"


def kill_at_next_update(victim, maps, webhook, pki):
    """An admission webhook is the one place where a test can catch a write inside an apiserver."""
    killed = threading.Event()

    def review(call):
        request = json.loads(call.wait_complete().body)["request"]
        if not request["dryRun"] and not killed.is_set():
            killed.set()
            victim.kill()
        call.respond(200, json.dumps({
            "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
            "response": {"uid": request["uid"], "allowed": True}}).encode(),
            {"content-type": "application/json"})

    webhook.handler = review
    victim.api("POST", WEBHOOKS, {"metadata": {"name": maps.namespace}, "webhooks": [{
        "name": "kill.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": f"https://{webhook.address}/",
                         "caBundle": base64.b64encode(pki.ca.pem).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": maps.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
                   "resources": ["configmaps"]}]}]})
    wait_for(lambda: victim.api("PATCH", f"{maps.path}/settings?dryRun=All", {}) and webhook.calls,
             "the apiserver to call the webhook")


@pytest.mark.parametrize("retry_apply", [False, True])
def test_an_upgrade_outlives_the_crash_only_with_retry_apply(cluster, chart, tmp_path, retry_apply):
    cluster.heal()
    victim, survivor = cluster.apiservers
    maps, pki = ConfigMaps(survivor), Pki(tmp_path / "webhook")
    applies_go_to_victim = {"name": "applies", "match": {"verb": "patch"},
                            "backends": [victim.address]}
    with (front(cluster, {"retry_apply": retry_apply, "rules": [applies_go_to_victim]}) as proxy,
          Backend(pki) as webhook):
        proxy.wait_state("ready")

        def upgrade(colour):
            return run([program("helm"), "upgrade", "--install", "example", chart, "--namespace",
                        maps.namespace, "--set", f"colour={colour}", "--kubeconfig",
                        cluster.kubectl(proxy.address).kubeconfig],
                       check=False, env={"HOME": tmp_path})

        assert (done := upgrade("red")).returncode == 0, done.stderr
        kill_at_next_update(victim, maps, webhook, pki)
        done = upgrade("blue")
        assert not victim.running
        colour = survivor.api("GET", f"{maps.path}/settings")["data"]["colour"]
        expected = (0, "blue") if retry_apply else (1, "red")
        assert (done.returncode, colour) == expected, done.stderr
        assert retry_apply or "kubefront" in done.stderr
