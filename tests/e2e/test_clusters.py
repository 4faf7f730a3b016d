"""Two real control planes, with different CAs, behind one address."""

import contextlib
import socket
from dataclasses import dataclass

import pytest

from support.cluster import Cluster
from support.ports import split_address
from support.proxy import Proxy, front
from support.router import Router
from support.wait import wait_for
from support.workload import ConfigMaps, connect_admin


@dataclass
class Tenant:
    name: str
    cluster: Cluster
    proxy: Proxy

    def kubectl(self, *arguments, login=None, **options):
        return self.cluster.kubectl(self.proxy.address, login).run(
            f"--tls-server-name={self.name}.test", *arguments, **options)

    def connect(self):
        return connect_admin(self.cluster, self.proxy.address, name=f"{self.name}.test")


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    with Router(tmp_path_factory.mktemp("router")) as router:
        yield router


@pytest.fixture(scope="module")
def tenants(router, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        tenants = []
        for name in "red", "blue":
            keys = router.keys_for(name)
            cluster = stack.enter_context(
                Cluster(tmp_path_factory.mktemp(name), 1, endpoint=keys["endpoint"]))
            cluster.api("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
            proxy = stack.enter_context(front(cluster, keys))
            router.add(name, proxy)
            tenants.append(Tenant(name, cluster, proxy))
        yield tenants


@contextlib.contextmanager
def undisturbed(tenant):
    """Its watch and its connection last, and newcomers are served."""
    maps = ConfigMaps(tenant.cluster.apiservers[0])
    with tenant.connect() as client:
        watch = client.open("GET", maps.watch)
        yield
        tenant.kubectl("get", "namespace", tenant.name)
        maps.create("afterwards")
        watch.wait_events(1)
        assert client.get(maps.path).status == 200


def test_kubectl_gets_what_it_gets_directly(tenants):
    whoami = "auth", "whoami", "-o", "jsonpath={.status.userInfo['username','uid','groups']}"
    for each in tenants:
        for command in ("get", "namespaces", "-o", "name"), whoami:
            direct = each.cluster.kubectl(each.cluster.addresses[0]).run(*command).stdout
            assert each.kubectl(*command).stdout == direct
        assert f"namespace/{each.name}" in each.kubectl("get", "namespaces", "-o", "name").stdout


def test_a_certificate_of_one_is_nobody_in_the_other(tenants):
    red, blue = tenants
    direct = blue.cluster.kubectl(blue.cluster.addresses[0], red.cluster.admin).run(
        "get", "--raw", "/api/v1/namespaces", check=False)
    through = blue.kubectl("get", "--raw", "/api/v1/namespaces", login=red.cluster.admin,
                           check=False)
    assert through.returncode == direct.returncode == 1
    assert "Unauthorized" in direct.stderr and through.stderr == direct.stderr


def test_a_block_in_one_is_unseen_in_the_other(router, tenants):
    red, blue = tenants
    rule = ["--cluster", "red", "--address", "127.0.0.1"]
    with undisturbed(blue):
        router.command("block", *rule, "--force")
        assert red.kubectl("get", "--raw", "/api", check=False).returncode == 1
    router.command("unblock", *rule)


def test_a_crash_in_one_is_unseen_in_the_other(tenants):
    red, blue = tenants
    with undisturbed(blue):
        red.proxy.daemon.kill()
    red.proxy.start()
    red.kubectl("get", "namespace", "red")


def test_a_flood_of_one_is_unseen_in_the_other(tenants):
    red, blue = tenants
    assert red.proxy.reload({"limits": {"connections": 100}})
    context = red.cluster.tls()
    with contextlib.ExitStack() as flood, undisturbed(blue):
        for _ in range(600):
            client = flood.enter_context(context.wrap_socket(
                socket.create_connection(split_address(red.proxy.address)),
                server_hostname="red.test", do_handshake_on_connect=False))
            client.setblocking(False)
            with contextlib.suppress(OSError):
                client.do_handshake()
        wait_for(lambda: any(red.proxy.status()["refusals"].values()), "red to refuse some")
    assert not any(blue.proxy.status()["refusals"].values())
    assert red.proxy.reload({"limits": None})
