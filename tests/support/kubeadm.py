"""The parts of `kubeadm init` and `kubeadm join` that talk to the API; neither needs a kubelet."""

import hashlib
import subprocess
import tempfile
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.cluster import Cluster
from support.process import Daemon, program, run
from support.release import has, kubeadm_api

TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "5a" * 32


class Kubeadm:
    """Its calls go to the cluster's endpoint, unless `kubeconfig` says otherwise."""

    def __init__(self, cluster: Cluster, kubeconfig: Path | None = None) -> None:
        self.cluster = cluster
        self.kubeconfig = kubeconfig or cluster.directory / "super-admin.conf"
        self._config = cluster.directory / "init.yaml"
        init, configuration = yaml.safe_load_all(cluster.kubeadm_config.read_text())
        init.update(bootstrapTokens=[{"token": TOKEN}], certificateKey=CERTIFICATE_KEY)
        self._config.write_text(yaml.safe_dump_all([init, configuration]))

    def init_phase(self, phase: str, check: bool = True,
                   patience: str = "60s") -> "subprocess.CompletedProcess[str]":
        init, configuration = yaml.safe_load_all(self._config.read_text())
        if has("v1beta4"):
            init["timeouts"] = {"kubernetesAPICall": patience}
        self._config.write_text(yaml.safe_dump_all([init, configuration]))
        return run([program("kubeadm"), "init", "phase", *phase.split(), "--config", self._config,
                    "--kubeconfig", self.kubeconfig], check)

    def init(self) -> None:
        # In a kubelet's place: before 1.34, kubeadm waits for its node in order to annotate it.
        self.cluster.api("POST", "/api/v1/nodes", {
            "metadata": {"name": "cp1", "labels": {"kubernetes.io/hostname": "cp1"}}})
        for phase in ("upload-config kubeadm", "upload-config kubelet", "bootstrap-token",
                      "upload-certs --upload-certs", "addon kube-proxy"):
            self.init_phase(phase)

    def controller_manager(self) -> Daemon:
        """Signs cluster-info and kubelets' requests."""
        return Daemon(
            [program("kube-controller-manager"), f"--kubeconfig={self.kubeconfig}",
             "--leader-elect=false", "--secure-port=0",
             "--controllers=bootstrapsigner,csrapproving,csrsigning",
             f"--cluster-signing-cert-file={self.cluster.ca}",
             f"--cluster-signing-key-file={self.cluster.pki / 'ca.key'}"],
            self.cluster.directory / "controller-manager.log")

    def signature(self) -> str | None:
        """Of cluster-info. Wait for it before joining: kubeadm itself retries slowly."""
        info = self.cluster.api("GET", "/api/v1/namespaces/kube-public/configmaps/cluster-info")
        signature: str | None = info["data"].get(f"jws-kubeconfig-{TOKEN.split('.')[0]}")
        return signature

    def ca_hash(self) -> str:
        key = x509.load_pem_x509_certificate(self.cluster.ca.read_bytes()).public_key()
        der = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return "sha256:" + hashlib.sha256(der).hexdigest()

    def download_certs(self, endpoint: str, node_address: str) -> Path:
        """Token discovery with a pinned CA, then the download. Returns the new node's PKI."""
        folder = Path(tempfile.mkdtemp(prefix="joined-", dir=self.cluster.directory))
        config = folder.with_suffix(".yaml")
        config.write_text(yaml.safe_dump({
            "apiVersion": kubeadm_api(), "kind": "JoinConfiguration",
            "nodeRegistration": {"name": "joining"},
            "controlPlane": {"certificateKey": CERTIFICATE_KEY,
                             "localAPIEndpoint": {"advertiseAddress": node_address}},
            "discovery": {"bootstrapToken": {"apiServerEndpoint": endpoint, "token": TOKEN,
                                             "caCertHashes": [self.ca_hash()]}}}))
        # kubeadm writes to the cluster's certificatesDir, which here is the first node's.
        run(["unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"',
             "sh", folder, self.cluster.pki, program("kubeadm"), "join", "phase",
             "control-plane-prepare", "download-certs", "--config", config])
        return folder
