"""Backend names, through the system's resolver and a DNS server that the tests control."""

import socket
import socketserver
import struct
import threading

import pytest

from support import netns
from support.backend import Backend
from support.clients import connect
from support.pki import Pki
from support.proxy import Proxy
from support.rig import HEALTH

ONE, TWO, THREE = (f"127.0.1.{n}" for n in (1, 2, 3))
SERVFAIL, NXDOMAIN, SILENCE = 2, 3, None


class Answer(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, wants_ipv4 = ".".join(labels), query[at + 1:at + 3] == b"\0\1"
        entry = self.server.zone.get(name, NXDOMAIN)
        self.server.asked.append(name)
        if entry is SILENCE:
            return
        code, addresses = (entry, []) if isinstance(entry, int) else (0, entry * wants_ipv4)
        head = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(addresses), 0, 0)
        records = [struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
                   for address in addresses]
        server.sendto(head + query[12:at + 5] + b"".join(records), self.client_address)


@pytest.fixture
def dns():
    with netns.isolated(), socketserver.UDPServer(("127.0.0.1", 53), Answer) as server:
        server.zone, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def pki(dns, tmp_path):
    made = Pki(tmp_path / "pki")
    with Backend(made, ONE, 6443), Backend(made, TWO, 6443), Backend(made, THREE, 6443):
        yield made


@pytest.fixture
def kubefront(pki, tmp_path):
    # A silent lookup outlasts every deadline in these tests.
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: dns\n")
    script = ('for f in resolv.conf nsswitch.conf; do mount --bind "$0/$f" "/etc/$f" || exit; done;'
              'exec "$@"')
    return lambda *backends, **options: Proxy(
        tmp_path, {"backends": backends, "pki": pki.folder, "resolve_interval": "100ms",
                   "health": HEALTH},
        wrapper=["unshare", "--mount", "sh", "-c", script, tmp_path], **options)


def wait_backends(proxy, *hosts):
    wanted = [f"{host}:6443" for host in hosts]
    proxy.daemon.wait_for(lambda: proxy.each_backend("address") == wanted, str(wanted), 60)


def serves(proxy, pki):
    with connect("h2", proxy.address, pki.ca_file) as client:
        return client.get("/api").status == 200


def test_each_address_is_a_backend_and_changes_are_followed(dns, pki, kubefront):
    dns.zone["cp.test"] = [ONE, TWO]
    with kubefront("cp.test", TWO) as proxy:
        wait_backends(proxy, ONE, TWO)
        dns.zone["cp.test"] = [THREE]
        wait_backends(proxy, TWO, THREE)
        assert proxy.backend(f"{THREE}:6443")["name"] == "cp.test:6443"
        assert serves(proxy, pki)


@pytest.mark.parametrize("outage", [SERVFAIL, NXDOMAIN, []])
def test_an_outage_keeps_the_last_answer(dns, pki, kubefront, outage):
    dns.zone["cp.test"] = [ONE]
    with kubefront("cp.test") as proxy:
        dns.zone["cp.test"] = outage
        proxy.daemon.wait_for(lambda: "cannot resolve" in proxy.log(), "a failed lookup")
        assert proxy.reload({"resolve_interval": "200ms"})
        proxy.daemon.wait_for(lambda: proxy.log().count("cannot resolve") == 2, "another")
        assert serves(proxy, pki)
        dns.zone["cp.test"] = [TWO]
        wait_backends(proxy, TWO)


def test_a_lookup_that_hangs_holds_up_nothing(dns, pki, kubefront):
    dns.zone.update({"slow.test": SILENCE, "quick.test": [TWO]})
    with kubefront("slow.test", ONE, "quick.test") as proxy:
        wait_backends(proxy, ONE, TWO)
        assert "slow.test" in dns.asked and serves(proxy, pki)
        assert proxy.reload({"backends": ["slow.test", THREE]})
        wait_backends(proxy, THREE, "slow.test")


def test_it_starts_before_its_names_exist(dns, pki, kubefront):
    with kubefront("cp.test", ready=False) as proxy:
        proxy.daemon.wait_for(lambda: "cannot resolve" in proxy.log(), "a failed lookup")
        assert proxy.admin("/readyz")[0] == 503
        dns.zone["cp.test"] = [ONE]
        proxy.wait_state("ready")
        assert serves(proxy, pki)
