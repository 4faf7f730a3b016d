"""The scrape example under a real Prometheus, beside a real controller manager."""

import json
import urllib.request

from support import dist
from support.ports import free_address
from support.process import SOURCE_DIR, Daemon, program

# As in a pod.
WITH_ACCOUNT = ('mount -t tmpfs none /run; mkdir -p /run/secrets/kubernetes.io; '
                'ln -s "$0" /run/secrets/kubernetes.io/serviceaccount; exec "$@"')


def test_the_example_scrapes_each_apiserver_and_nothing_else(cluster, tmp_path):
    def targets():
        with urllib.request.urlopen(f"http://{address}/api/v1/targets", timeout=10) as answer:
            return {each["labels"]["instance"]: each["health"]
                    for each in json.load(answer)["data"]["activeTargets"]}

    cluster.kubectl().run("apply", "-f", SOURCE_DIR / "examples/discovery/apiservers.yaml")
    for n, apiserver in enumerate(cluster.apiservers):
        pods = "/api/v1/namespaces/kube-system/pods"
        cluster.api("POST", pods, {
            "metadata": {"name": f"kube-apiserver-cp{n}",
                         "annotations": {"kubernetes.io/config.mirror": "test"},
                         "labels": {"component": "kube-apiserver", "tier": "control-plane"}},
            "spec": {"nodeName": f"cp{n}", "containers": [{"name": "main", "image": "none"}]}})
        cluster.api("PATCH", f"{pods}/kube-apiserver-cp{n}/status",
                    {"status": {"podIPs": [{"ip": apiserver.host}], "podIP": apiserver.host}})
    (tmp_path / "token").write_text(cluster.token("prometheus", "cluster-admin"))
    (tmp_path / "ca.crt").write_bytes(cluster.ca.read_bytes())
    config = tmp_path / "prometheus.yaml"
    config.write_text((SOURCE_DIR / "examples/pods/prometheus.yaml").read_text()
                      + "global: {scrape_interval: 5s}\n")
    address = free_address()
    with (Daemon([program("kube-controller-manager"), "--controllers=endpoint", "--secure-port=0",
                  f"--kubeconfig={cluster.kubectl().kubeconfig}", "--leader-elect=false"],
                 tmp_path / "manager.log"),
          Daemon(["unshare", "--mount", "sh", "-ec", WITH_ACCOUNT, tmp_path,
                  dist.CACHE / "prometheus/bin/prometheus", f"--config.file={config}",
                  f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={address}"],
                 tmp_path / "prometheus.log",
                 {"KUBERNETES_SERVICE_HOST": cluster.apiservers[0].host,
                  "KUBERNETES_SERVICE_PORT": "6443"}) as prometheus):
        prometheus.wait_for(lambda: targets() == dict.fromkeys(cluster.addresses, "up"), "both", 40)
