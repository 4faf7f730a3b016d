"""What `join` sets up for a virtual address, on control-plane nodes and at the apiserver's port."""

import contextlib
import http.client
import os
import re
import signal
import socket
import time
from types import SimpleNamespace

import pytest

from support import keepalived
from support.cluster import Cluster
from support.keepalived import NODES, OUTSIDE, VIRTUAL
from support.ports import split_address
from support.proxy import successors
from support.setup import JoinedHost, SignerNode
from support.wait import wait_for

ENDPOINT = f"{VIRTUAL}:6443"


def patient(config):
    """A busy machine stalls for longer than the checks allow. bench/ has the real times."""
    config = re.sub(r"(read -t|max-time|advert_int) [\d.]+", r"\1 3", config)
    return re.sub(r"timeout \d+", "timeout 20", config)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with keepalived.network() as hosts, contextlib.ExitStack() as stack:
        cluster = Cluster(folder / "cluster", [f"{ip}:6443" for ip in NODES], endpoint=ENDPOINT,
                          namespaces=hosts, etcd_host=OUTSIDE,
                          flags={"endpoint-reconciler-type": "lease"})
        for apiserver in cluster.apiservers:
            apiserver.flags.update({"advertise-address": apiserver.host, "bind-address": "0.0.0.0"})
        stack.enter_context(cluster)
        node = SignerNode(folder / "cp", cluster.pki)
        node.init("--virtual-ip", VIRTUAL, "--kubeconfig", cluster.kubectl().kubeconfig)
        fronts = {}
        for n, host in enumerate(hosts):
            with host.entered():
                front = fronts[host] = JoinedHost(folder / f"lb{n}", node.join_file)
                front.start()
                stack.callback(front.daemon.kill)
                host.nft((front.root / "etc/kubefront/redirect.nft").read_text())
                config = front.root / "etc/kubefront/keepalived.conf"
                config.write_text(patient(config.read_text()))
                stack.enter_context(keepalived.running(front.directory, config))
        yield SimpleNamespace(cluster=cluster, hosts=hosts, fronts=fronts)


def holder(site):
    return wait_for(lambda: len(now := keepalived.holders(site.hosts)) == 1 and now, "a holder")[0]


def served_by(site, address):
    host, port = split_address(address)
    client = http.client.HTTPSConnection(host, port, timeout=30,
                                         context=site.cluster.tls(site.cluster.admin))
    with contextlib.closing(client):
        client.request("GET", "/api")
        subject = dict(each[0] for each in client.sock.getpeercert()["subject"])
        assert client.getresponse().status == 200
        return subject["commonName"]


def test_only_the_virtual_address_leads_to_kubefront(site):
    holder(site)
    for host in [contextlib.nullcontext(), *[each.entered() for each in site.hosts]]:
        with host:
            assert served_by(site, ENDPOINT) == "kubefront"
            assert {served_by(site, each) for each in site.cluster.addresses} == {"kube-apiserver"}


def test_the_address_stays_through_a_minute_without_etcd(site):
    def has_lasted():
        assert keepalived.holders(site.hosts) == [first]
        return time.monotonic() > end

    first, end = holder(site), time.monotonic() + 60
    with site.cluster.etcd.frozen():
        wait_for(has_lasted, "the minute's end", 120, 0.2)
        with first.entered():
            assert "ready" not in site.fronts[first].each_backend("state")
    site.cluster.heal()
    assert keepalived.holders(site.hosts) == [first]
    assert served_by(site, ENDPOINT) == "kubefront"


def test_the_address_leaves_a_hung_kubefront(site):
    first = holder(site)
    with site.fronts[first].daemon.frozen():
        wait_for(lambda: set(keepalived.holders(site.hosts)) == set(site.hosts) - {first}, "a move")
        for host in contextlib.nullcontext(), first.entered():
            with host:
                assert served_by(site, ENDPOINT) == "kubefront"


def test_the_address_stays_through_upgrades_and_a_crowd_at_the_checked_port(site):
    """It stops that instance, so it comes last."""
    first = holder(site)
    front = site.fronts[first]
    log = front.directory / "keepalived.log"
    moves = log.read_text().count("Entering")
    with first.entered(), successors(front):
        for _ in range(10):
            old = front.status()["pid"]
            os.kill(old, signal.SIGUSR2)
            wait_for(lambda: front.status()["pid"] != old, "the new process")
        for _ in range(10):
            with contextlib.ExitStack() as crowd:
                for _ in range(500):
                    crowd.enter_context(socket.create_connection(("127.0.0.1", 9444), 30))
                assert served_by(site, ENDPOINT) == "kubefront"
        assert log.read_text().count("Entering") == moves
        assert keepalived.holders(site.hosts) == [first]
