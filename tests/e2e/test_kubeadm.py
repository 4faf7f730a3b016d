"""Real kubeadm through kubefront, with each node in a network namespace of its own."""

import base64
import contextlib
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from support import netns
from support.cluster import Cluster
from support.kubeadm import TOKEN, Kubeadm
from support.kubectl import Login
from support.pki import KeyPair
from support.process import run
from support.proxy import Proxy, binary

ENDPOINT = "10.0.0.10:6443"
BACKENDS = [f"10.0.{n}.2:6443" for n in (1, 2, 3)]


@dataclass
class Site:
    """The tests run on the balancer, which also routes between the nodes."""

    balancer: netns.Namespace
    nodes: list[netns.Namespace]
    cluster: Cluster
    kubeadm: Kubeadm
    pki: Path

    def kubefront(self, mode="terminate", **options):
        config = {"listen": ENDPOINT, "mode": mode, "backends": BACKENDS, "pki": self.pki}
        return Proxy(self.cluster.directory, config, **options)


def add_node(stack, balancer, n):
    node = stack.enter_context(netns.Namespace())
    balancer.connect(f"10.0.{n}.1/24", node, f"10.0.{n}.2/24")
    node.ip(f"route add default via 10.0.{n}.1")
    return node


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A cluster that was founded through a kubefront that came first."""
    folder = tmp_path_factory.mktemp("site")
    with contextlib.ExitStack() as stack:
        balancer = stack.enter_context(netns.isolated("10.0.0.10"))
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")  # of that namespace alone
        nodes = [add_node(stack, balancer, n) for n in (1, 2, 3)]
        run([binary(), "certs", "issue", "--create-ca", "--kubeadm-pki", folder / "pki",
             "--endpoint", ENDPOINT, "--out", folder / "ours"])
        config = {"listen": ENDPOINT, "backends": BACKENDS, "pki": folder / "ours"}
        with Proxy(folder, config, ready=False) as proxy:
            proxy.wait_state("down")
            cluster = stack.enter_context(Cluster(folder, BACKENDS, endpoint=ENDPOINT, start=False,
                                                  namespaces=nodes, etcd_host="10.0.0.10"))
            cluster.apiservers[0].start()
            proxy.wait_state("ready", BACKENDS[0])
            kubeadm = Kubeadm(cluster)
            with nodes[0].entered():
                kubeadm.init()
        yield Site(balancer, nodes, cluster, kubeadm, folder / "ours")


def test_init_works_through_a_proxy_that_started_with_no_backend(site):
    assert site.cluster.ca.read_bytes() == (site.pki / "ca.crt").read_bytes()
    system = "/api/v1/namespaces/kube-system"
    uploaded = site.cluster.api("GET", f"{system}/configmaps/kubeadm-config")["data"]
    assert yaml.safe_load(uploaded["ClusterConfiguration"])["controlPlaneEndpoint"] == ENDPOINT
    secrets = site.cluster.api("GET", f"{system}/secrets")["items"]
    assert {"bootstrap-token-abcdef", "kubeadm-certs"} <= {s["metadata"]["name"] for s in secrets}


def test_a_node_reaches_itself_through_kubefront_but_not_through_dnat(site):
    def upload_from(node, **options):
        with site.nodes[node].entered():
            return site.kubeadm.init_phase("upload-config kubeadm", check=False, **options)

    if not site.cluster.apiservers[0].running:
        site.cluster.apiservers[0].start()
    site.balancer.nft("add table ip l4\n"
                      "add chain ip l4 in { type nat hook prerouting priority -100; }\n"
                      f"add rule ip l4 in ip daddr 10.0.0.10 tcp dport 6443 dnat to {BACKENDS[0]}")
    try:
        from_another, from_itself = upload_from(1), upload_from(0, patience="1s")
    finally:
        site.balancer.nft("delete table ip l4")
    assert from_another.returncode == 0, from_another.stderr
    assert from_itself.returncode != 0
    assert "Client.Timeout exceeded" in from_itself.stderr or "deadline" in from_itself.stderr

    with site.kubefront():
        through_kubefront = upload_from(0)
    assert through_kubefront.returncode == 0, through_kubefront.stderr


@pytest.fixture(scope="module")
def controller_manager(site):
    """On the second node, whose apiserver is the only one left."""
    site.cluster.apiservers[1].start()
    site.cluster.apiservers[0].kill()
    site.cluster.apiservers[1].wait_ready()
    local = Kubeadm(site.cluster, site.cluster.kubectl(BACKENDS[1]).kubeconfig)
    with local.controller_manager() as daemon:
        daemon.wait_for(local.signature, "cluster-info to be signed")
        yield daemon


def kubelet_request(name, key):
    subject = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"),
                         x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{name}")])
    request = x509.CertificateSigningRequestBuilder(subject).sign(key, hashes.SHA256())
    return yaml.safe_dump({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"name": name},
        "spec": {"request": base64.b64encode(
                     request.public_bytes(serialization.Encoding.PEM)).decode(),
                 "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                 "usages": ["digital signature", "client auth"]}})


@pytest.mark.parametrize("mode", ["terminate", "passthrough"])
def test_join_works_while_the_first_apiserver_is_down(site, controller_manager, mode, tmp_path):
    name, key = f"node-{mode}", ec.generate_private_key(ec.SECP256R1())
    with site.kubefront(mode), site.nodes[2].entered():
        downloaded = site.kubeadm.download_certs(ENDPOINT, "10.0.3.2")
        assert (downloaded / "ca.key").read_bytes() == (site.cluster.pki / "ca.key").read_bytes()

        bootstrap = site.cluster.kubectl(ENDPOINT, Login(token=TOKEN))
        bootstrap.run("create", "--validate=false", "-f", "-", stdin=kubelet_request(name, key))
        signed = controller_manager.wait_for(
            lambda: bootstrap.json("get", "csr", name)["status"].get("certificate"), "signing")

        pair = KeyPair((x509.load_pem_x509_certificate(base64.b64decode(signed)),), key)
        kubelet = site.cluster.kubectl(ENDPOINT, Login(*pair.write(tmp_path, "kubelet")))
        user = kubelet.json("auth", "whoami")["status"]["userInfo"]
        assert user["username"] == f"system:node:{name}"
        assert user["groups"] == ["system:nodes", "system:authenticated"]

        def register(node):
            manifest = f"{{apiVersion: v1, kind: Node, metadata: {{name: {node}}}}}"
            return kubelet.run("create", "--validate=false", "-f", "-", stdin="---\n" + manifest,
                               check=False)

        assert register(name).returncode == 0
        assert "not allowed to modify" in register("another").stderr
