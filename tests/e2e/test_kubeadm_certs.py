"""Real kubeadm as the oracle for `certs sans` and `certs issue --create-ca`."""

import json
import random

import pytest
import yaml

from support import release
from support.certs import kubefront, load_pair, sans, snapshot, write_kubeadm_pki
from support.process import program, run

ENDPOINTS = ["10.171.4.12:6443", "api.example.com", "api.example.com:443", "[2001:db8::10]:6443",
             "2001:DB8:0::11", "kubernetes.default:6443", "010.0.0.9:6443", ""]
SUBNETS = ["10.250.0.0/16", "172.20.5.77/22", "fd00:10:96::/112", "10.96.0.0/16,fd00:10:96::/112",
           "fd00:10:96::5/108,10.96.0.0/16", ""]
DOMAINS = ["cluster.local", "k8s.corp.example", ""]
NODES = ["cp1", "CP-2.Example.com", "10.0.0.5"]
ADDRESSES = ["192.0.2.11", "2001:db8:0:0::5", "10.171.4.12"]
EXTRAS = ["localhost", "127.0.0.1", "::1", "*.Apps.example.com", "API.example.com", "kubernetes",
          "2001:0DB8::0010", "::ffff:203.0.113.9", "010.001.0.1", "10.171.4.12", "0.lb", "null"]


def configuration(version, folder, cluster=None, node="cp1", address="192.0.2.11"):
    api = f"kubeadm.k8s.io/{version}"
    return [{"apiVersion": api, "kind": "InitConfiguration",
             "nodeRegistration": {"name": node}, "localAPIEndpoint": {"advertiseAddress": address}},
            {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"},
            {"apiVersion": api, "kind": "ClusterConfiguration",
             "kubernetesVersion": release.version(), "certificatesDir": str(folder),
             **(cluster or {})}]


def generated(seed, folder):
    """Each list is walked at its own pace, so that a few seeds use every value."""
    def pick(values):
        return values[seed % len(values)]

    cluster = {"controlPlaneEndpoint": ENDPOINTS[seed // 2 % len(ENDPOINTS)],
               "networking": {"serviceSubnet": pick(SUBNETS), "dnsDomain": pick(DOMAINS)},
               "apiServer": {"certSANs": random.Random(seed).choices(EXTRAS, k=seed)}}
    return configuration(pick(release.kubeadm_apis()), folder, cluster, pick(NODES),
                         ADDRESSES[seed // 3 % len(ADDRESSES)])


def certs_phase(phase, documents, folder):
    path = folder / "kubeadm.yaml"
    path.write_text(yaml.safe_dump_all(documents))
    return run([program("kubeadm"), "init", "phase", "certs", phase, "--config", path])


@pytest.mark.parametrize("seed", range(16))
def test_sans_are_those_that_kubeadm_writes(seed, tmp_path):
    certs_phase("apiserver", generated(seed, write_kubeadm_pki(tmp_path)), tmp_path)
    done = kubefront("certs", "sans", "--kubeadm-config", tmp_path / "kubeadm.yaml")
    assert sorted(done.stdout.split()) == sorted(sans(load_pair(tmp_path, "apiserver").certificate))
    assert not done.stderr


@pytest.mark.parametrize("version", release.kubeadm_apis())
def test_kubeadm_takes_the_fragment_with_flags_added_to_the_file(version, tmp_path):
    cluster = {"controlPlaneEndpoint": "old.example.com", "apiServer": {"certSANs": ["null"]}}
    documents = configuration(version, write_kubeadm_pki(tmp_path), cluster)
    command = ["certs", "sans", "--kubeadm-config", "-", "--endpoint", "[2001:db8::1]:443",
               "--san", "*.example.com", "--node-name", "cp2", "--advertise-address", "192.0.2.12"]
    text = yaml.safe_dump_all(documents)
    names = set(json.loads(kubefront(*command, "-o", "json", stdin=text).stdout))
    assert {"old.example.com", "2001:db8::1", "null", "cp1", "cp2", "192.0.2.12"} < names
    fragment = yaml.safe_load(kubefront(*command, "-o", "kubeadm", stdin=text).stdout)
    assert fragment["apiVersion"] == documents[-1]["apiVersion"]
    assert fragment["controlPlaneEndpoint"] == "[2001:db8::1]:443"
    documents[-1].update(fragment)
    certs_phase("apiserver", documents, tmp_path)
    assert sans(load_pair(tmp_path, "apiserver").certificate) == names


def test_kubeadm_adopts_the_cas_that_we_create(tmp_path):
    cas, out = tmp_path / "kubeadm", tmp_path / "pki"
    kubefront("certs", "issue", "--create-ca", "--kubeadm-pki", cas, "--endpoint", "api.test",
              "--out", out)
    created = snapshot(cas)
    assert set(created) == {"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key"}
    done = certs_phase("all", configuration(release.kubeadm_apis()[-1], cas, release.ecdsa_keys()),
                       tmp_path)
    assert done.stdout.count("Using existing") == 2
    assert all((cas / name).read_bytes() == content for name, content in created.items())
    run(["openssl", "verify", "-CAfile", out / "ca.crt", cas / "apiserver.crt"])
    run(["openssl", "verify", "-CAfile", cas / "front-proxy-ca.crt",
         out / "front-proxy-client.crt"])
    report = json.loads(kubefront("certs", "inspect", cas, cas / "etcd", "-o", "json").stdout)
    assert all(each["key_matches"] and (each["is_ca"] or each["chain_valid"])
               for each in report["certificates"])
