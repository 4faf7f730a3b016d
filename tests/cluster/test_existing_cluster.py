"""A cluster that had no endpoint is adopted. Its worker then gets a kubefront of its own."""

import pytest

from cluster import network, site as sites
from cluster.api import eventually
from support import dist, manual

DIRECT = f"{network.NODES['cp1']}:6443"


@pytest.fixture(scope="module")
def site(balancer, tmp_path_factory):
    with sites.new(tmp_path_factory.mktemp("site"), sites.NEWER, *network.INSTANCES, "cp1",
                   "worker") as made:
        made.write_kubeadm_config(sites.NEWER, controlPlaneEndpoint="")
        made.run("cp1", "kubeadm init --config kubeadm.yaml")
        made.run("worker", f"kubeadm join {DIRECT} --token $TOKEN "
                           "--discovery-token-ca-cert-hash $HASH")
        yield made


@pytest.fixture(scope="module")
def cluster(site):
    found = site.cluster()
    found.wait_settled(["cp1", "worker"])
    return found


def wait_dialling(site, **programs):
    """Until each program of the worker is connected to that address, and to no other."""
    def dialled(name):
        lines = site["worker"].output(
            "ss --no-header --numeric --tcp --processes state established "
            "dport = 6443 or dport = 7443").splitlines()
        return {line.split()[3] for line in lines if f'"{name.replace("_", "-")}"' in line}

    eventually(lambda: all(dialled(name) == {address} for name, address in programs.items()),
               str(programs))


def test_the_guide_moves_a_live_cluster_and_back(site, cluster):
    everything = manual.blocks("existing-cluster.md")
    back = manual.blocks("existing-cluster.md", "Going back")
    apiserver = site["cp1"].output("pgrep --exact kube-apiserver")
    wait_dialling(site, kubelet=DIRECT, kube_proxy=DIRECT)

    site.follow(*everything[:everything.index(back[0])])
    wait_dialling(site, kubelet=network.ENDPOINT, kube_proxy=network.ENDPOINT)
    cluster.run_pod("adopted")
    cluster.wait_proxy_follows(site["worker"], "adopted")

    site.variables["OLD"] = DIRECT
    site.follow(*back)
    wait_dialling(site, kubelet=DIRECT, kube_proxy=DIRECT)
    cluster.wait_heartbeat("worker")
    assert network.ENDPOINT not in site["cp1"].output("cat /etc/kubernetes/*.conf")
    assert site["cp1"].output("pgrep --exact kube-apiserver") == apiserver


def test_the_static_pod_serves_its_nodes_kubelet(site, cluster):
    worker, examples = site["worker"], "/usr/share/doc/kubefront/examples"
    # The manual asks for this name in the apiserver's certificate, and for a node with no package.
    site.run("cp1", f"kubectl apply -f {examples}/discovery; rm /etc/kubernetes/pki/apiserver.*; "
                    "sed -i 's/^apiServer:/&\\n  certSANs: [127.0.0.1]/' kubeadm.yaml; "
                    "kubeadm init phase certs apiserver --config kubeadm.yaml")
    worker.run(f"cp -r {examples} .; dpkg --purge kubefront; userdel kubefront; "
               f"sed -i 's/^backends.*/backends: [{DIRECT}]/' examples/node-local/kubefront.yaml")
    image = dist.AMD64.file("oci.tar")
    worker.copy(image, image.name)
    site.run("worker", manual.blocks("deployment.md", "The image")[0].commands[0])

    start, switch = manual.blocks("deployment.md", "As a static pod")
    site.follow(start)
    pod = "/api/v1/namespaces/kube-system/pods/kubefront-worker"
    eventually(lambda: cluster.is_ready(pod), "the pod")
    eventually(lambda: DIRECT in worker.output("cat /var/lib/kubefront/backends.json"), "discovery")
    site.follow(switch)
    wait_dialling(site, kubelet="127.0.0.1:7443")
    cluster.wait_heartbeat("worker")
    cluster.run_pod("through-the-pod")
