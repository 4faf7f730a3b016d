"""The manual's rotation of the cluster CA, with kubeadm's own manifests and renewal."""

import base64
import contextlib
import json
import os
import re

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support import manual
from support.certs import kubefront, load_pair
from support.clients import connect
from support.cluster import Cluster
from support.pki import KeyPair, authority, replace_file
from support.process import Daemon, program, run
from support.proxy import binary, front, issue_pki
from support.setup import SignerNode
from support.wait import wait_for

NAMESPACES = "/api/v1/namespaces"


def manual_steps():
    return [each.text for each in manual.blocks("certificates.md", "Rotating the cluster CA")]


class ControlPlane:
    """The cluster's folder stands for /etc/kubernetes, and this for the kubelet."""

    def __init__(self, cluster, stack):
        self.cluster, self.stack, self.manager = cluster, stack, None
        self.signer = SignerNode(cluster.directory / "signer", cluster.pki)
        self.signer.init("--endpoint", cluster.endpoint, "--backend", cluster.addresses[0])
        self.manifests = cluster.directory / "manifests"
        self.manifests.mkdir()
        for name in "apiserver", "controller-manager":
            run([program("kubeadm"), "init", "phase", "control-plane", name, "--dry-run",
                 "--config", cluster.kubeadm_config],
                env={**os.environ, "KUBEADM_INIT_DRYRUN_DIR": self.manifests})
        for manifest in list(self.manifests.glob("*/*.yaml")):
            manifest.rename(self.manifests / manifest.name)

    def run(self, commands):
        folder = self.cluster.directory
        commands = commands.replace("/etc/kubernetes", str(folder)).replace("/root", str(folder))
        commands = commands.replace("kubefront certs sign",
                                    f"{binary()} certs sign --root {self.signer.root}")
        commands = commands.replace("kubeadm certs renew all", (
            "for each in apiserver super-admin.conf; do kubeadm certs renew $each "
            f"--config {self.cluster.kubeadm_config} --kubeconfig {folder}/super-admin.conf; done"))
        run(["bash", "-ec", commands], cwd=folder, env={
            **os.environ, "PATH": f"{program('kubeadm').parent}:{os.environ['PATH']}"})

    def ca_flags(self, name):
        pod = yaml.safe_load((self.manifests / f"{name}.yaml").read_text())
        flags = dict(each[2:].split("=", 1) for each in pod["spec"]["containers"][0]["command"][1:])
        return {flag: value for flag, value in flags.items() if re.search(r"pki/ca[-.]", value)}

    def restart(self):
        for apiserver in self.cluster.apiservers:
            apiserver.kill()
            apiserver.start(self.ca_flags("kube-apiserver"))
        if self.manager:
            self.manager.kill()
        flags = [f"--{flag}={value}"
                 for flag, value in self.ca_flags("kube-controller-manager").items()]
        self.manager = self.stack.enter_context(Daemon(
            [program("kube-controller-manager"), "--leader-elect=false", "--secure-port=0", *flags,
             f"--kubeconfig={self.cluster.directory}/super-admin.conf",
             "--controllers=csrsigning,root-ca-certificate-publisher-controller"],
            self.cluster.directory / "controller-manager.log"))


def issued_by_the_manager(plane, kubectl, name):
    key = ec.generate_private_key(ec.SECP256R1())
    request = x509.CertificateSigningRequestBuilder(
        x509.Name.from_rfc4514_string(f"CN={name}")).sign(key, hashes.SHA256())
    kubectl("create", "--filename=-", stdin=json.dumps({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"name": name},
        "spec": {"signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"],
                 "request": base64.b64encode(
                     request.public_bytes(serialization.Encoding.PEM)).decode()}}))
    kubectl("certificate", "approve", name)
    issued = plane.manager.wait_for(
        lambda: kubectl("get", "csr", name, "-o", "jsonpath={.status.certificate}"),
        "a certificate")
    return KeyPair((x509.load_pem_x509_certificate(base64.b64decode(issued)),), key)


def findings(proxy, *options):
    done = run([binary(), "doctor", "--config", proxy.config_path, "-o", "json", *options], False)
    return [(each["status"], each["message"]) for each in json.loads(done.stdout)["findings"]
            if each["status"] != "ok" and each["check"] == "client_ca"]


def test_a_leaked_certificate_is_refused_once_the_apiservers_drop_its_ca(tmp_path):
    def status(address, certificate):
        with connect("h2", address, both, certificate=certificate) as client:
            return client.get("/api").status

    def kubectl(*arguments, **options):
        return run([program("kubectl"), f"--kubeconfig={tmp_path}/super-admin.conf",
                    f"--cache-dir={tmp_path}/cache", *arguments], **options).stdout

    def step(commands, restart=True):
        reloads = proxy.status()["reloads"]
        plane.run(commands)
        wait_for(lambda: proxy.status()["reloads"] > reloads, "kubefront to take its new set")
        if restart:
            plane.restart()
            proxy.wait_state("ready")

    make, trust_both, switch, drop, tidy = manual_steps()
    with (Cluster(tmp_path, 2) as cluster,
          front(cluster, {"listen": cluster.endpoint, "resolve_interval": "1s"}) as proxy,
          contextlib.ExitStack() as stack):
        plane = ControlPlane(cluster, stack)
        wait_for(lambda: plane.signer.sign() and proxy.status()["reloads"], "the first renewal")
        leaked = KeyPair.load(cluster.admin.certificate, cluster.admin.key)
        plane.run(make)
        both = replace_file(tmp_path / "both.crt",
                            cluster.ca.read_bytes() + (tmp_path / "new-ca.crt").read_bytes())
        for apiserver in cluster.apiservers:
            apiserver.admin.load_verify_locations(both)

        step(trust_both)
        old_user = issued_by_the_manager(plane, kubectl, "old")
        wait_for(lambda: kubectl("get", "configmap", "kube-root-ca.crt", "-o", "yaml")
                 .count("BEGIN CERTIFICATE") == 2, "pods to be given both CAs")

        step(switch)
        new_user = issued_by_the_manager(plane, kubectl, "new")
        assert [status(proxy.address, each) for each in (leaked, old_user, new_user)] == [200] * 3
        assert findings(proxy) == []

        intruder = stack.enter_context(connect("h2", proxy.address, both, certificate=leaked))
        watch = intruder.open("GET", f"{NAMESPACES}?watch=1&timeoutSeconds=3600")
        plane.run(drop)
        wait_for(lambda: {status(each, leaked) for each in cluster.addresses} == {401},
                 "the drop", 90)
        watch.wait_complete()
        assert intruder.get("/api").status == 401
        assert [status(proxy.address, each) for each in (leaked, old_user, new_user)] == [
            401, 401, 200]
        assert "kubefront refuses its certificates" in proxy.log()
        assert [verdict for verdict, _ in findings(proxy)] == ["warning"]

        step(tidy, restart=False)
        assert plane.ca_flags("kube-apiserver") == {"client-ca-file": str(cluster.ca)}
        assert findings(proxy, "--kubeconfig", tmp_path / "super-admin.conf") == []
        assert (issue_pki(cluster) / "ca.crt").read_bytes() == cluster.ca.read_bytes()
        wait_for(lambda: proxy.status()["warnings"] == [], "the warning to go")


def test_a_set_with_no_witness_goes_by_the_handshakes_list(tmp_path):
    def trust(*cas):
        replace_file(client_cas, b"".join(ca.pem for ca in cas))

    def status(ca):
        with connect("h2", proxy.address, cluster.ca, certificate=ca.client("alice")) as client:
            return client.get("/api").status

    def wait_warning(part):
        wait_for(lambda: part in str(proxy.status()["warnings"]), part, 90)

    client_cas, namesake, corp = tmp_path / "clients.crt", authority(), authority("corp")
    cluster = Cluster(tmp_path, 1, flags={"client-ca-file": client_cas})
    ours = load_pair(cluster.pki, "ca")
    trust(ours, namesake, corp, authority("unknown"))
    folder = issue_pki(cluster)
    (folder / "witness.key").unlink()
    replace_file(folder / "client-ca.crt", ours.pem + namesake.pem + corp.pem)
    with cluster, front(cluster) as proxy:
        wait_warning("CN=unknown that kubefront lacks")
        assert [status(each) for each in (ours, namesake, corp)] == [200] * 3
        assert [verdict for verdict, _ in findings(proxy)] == ["error"] + ["warning"] * 3

        trust(ours)
        wait_warning("cannot be known")
        assert [status(each) for each in (ours, namesake, corp)] == [200, 200, 401]
        assert [verdict for verdict, _ in findings(proxy)] == ["error", "error", "warning"]

        # A witness for the CA that signs now accounts for the one that is left.
        kubefront("certs", "renew", "--pki", folder, "--kubeadm-pki", cluster.pki)
        wait_for(lambda: status(namesake) == 401, "the namesake to be dropped")
        assert status(ours) == 200
