"""Tests of what scripts/release has left in dist/. scripts/test-release runs them, as root."""

import pytest

from support import netns
from support.cluster import Cluster
from support.process import SOURCE_DIR

HOSTS = ["10.0.0.11", "10.0.0.12"]


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """In a network of its own, which a virtual machine can join through its tap device."""
    with netns.isolated() as network:
        network.ip("tuntap add machine mode tap")
        for host in HOSTS:
            network.ip(f"address add {host}/24 dev machine")
        network.ip("link set machine up")
        with Cluster(tmp_path_factory.mktemp("cluster"), [f"{host}:6443" for host in HOSTS],
                     endpoint="10.0.0.2:6443") as running:
            running.kubectl().run("apply", "-f", SOURCE_DIR / "examples/discovery/rbac.yaml")
            running.api("POST", "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", {
                "metadata": {"name": "kubernetes"}, "addressType": "IPv4",
                "ports": [{"name": "https", "port": 6443}],
                "endpoints": [{"addresses": [host]} for host in HOSTS]})
            yield running


@pytest.fixture
def cluster(control_plane):
    control_plane.heal()
    control_plane.apiservers[0].request(
        "DELETE", "/api/v1/namespaces/kube-system/configmaps/kubefront-renewal")
    return control_plane
