"""docs/pods.md, with a real kube-proxy."""

import re

from cluster.api import eventually
from cluster.network import INSTANCES
from cluster.site import CONFIG
from support import manual

ASK = """cd /var/run/secrets/kubernetes.io/serviceaccount
for n in $(seq 8); do
  curl --silent --show-error --fail --max-time 120 --cacert ca.crt --oauth2-bearer $(cat token) \\
    --output /dev/null --write-out '%{certs}' https://$KUBERNETES_SERVICE_HOST/api || exit
done"""


def servers_seen(cluster):
    """By a pod that dials the Service. Each of its requests must succeed."""
    printed = cluster.kubectl().run("exec", "client", "--", "sh", "-c", ASK, timeout=1200).stdout
    return set(re.findall(r"Subject:.*CN ?= ?(\S+)", printed)) - {"kubernetes"}


def wait_servers(cluster, *names):
    for _ in range(30):
        if (seen := servers_seen(cluster)) == set(names):
            return
    raise AssertionError(f"the pod reaches {seen}")


def run_on_each_node(site, cluster, printed):
    (command,) = [line for line in printed.splitlines() if "manifests/kube-apiserver" in line]
    for name in "cp1", "cp2":
        with cluster.restart_of(site[name]):
            site.run(name, command)
        cluster.wait_settled(["cp1", "cp2", "worker"])
        assert servers_seen(cluster)


def test_the_move_and_the_way_back(site, cluster):
    rights, owner, doctor, reload, adopt = manual.blocks("pods.md", "All pods")
    (keys,) = manual.blocks("pods.md", "All pods", "yaml")
    cluster.run_pod("client")
    assert servers_seen(cluster) == {"kube-apiserver"}

    site.follow(rights, owner)
    for name, address in INSTANCES.items():
        site[name].run(f"cp {CONFIG} before.yaml; cat >>{CONFIG}",
                       stdin=re.sub(r"advertise: [\d.]+", f"advertise: {address}", keys.text))
    site.follow(doctor, reload)
    wait_servers(cluster, "kube-apiserver", "kubefront")
    run_on_each_node(site, cluster, site.follow(adopt))
    site.follow(adopt)
    wait_servers(cluster, "kubefront")
    assert "0 errors, 0 warnings" in site.follow(doctor)

    (restore,) = manual.blocks("pods.md", "Going back")
    run_on_each_node(site, cluster, site.follow(restore))
    for name in INSTANCES:
        site[name].run(f"cp before.yaml {CONFIG}; kubefront reload")
    site.follow(restore)
    wait_servers(cluster, "kube-apiserver")
    slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
    eventually(lambda: [each["metadata"]["name"] for each in cluster.api("GET", slices)["items"]]
               == ["kubernetes"], "kubefront's slice to go")
