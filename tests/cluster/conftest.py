"""Whole clusters in virtual machines. scripts/test-cluster runs these, as root."""

import pytest

from cluster import network, site as sites


@pytest.fixture(scope="module")
def router():
    with network.wired() as wired:
        yield wired


@pytest.fixture(scope="module")
def balancer(router):
    with network.Balancer(router) as running:
        yield running


@pytest.fixture(scope="module")
def site(balancer, tmp_path_factory):
    with sites.saved(tmp_path_factory.mktemp("site")) as restored:
        yield restored


@pytest.fixture(scope="module")
def cluster(site):
    found = site.cluster()
    found.wait_settled(network.NODES)
    site.wait_backends(2)
    return found
