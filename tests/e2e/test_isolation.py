"""No client can hurt another: good clients see no failure while bad ones do their worst."""

import contextlib
import time

import pytest

from support import bad_clients
from support.bad_load import BadLoad
from support.cluster import Cluster
from support.good_clients import Accounts, GoodClients
from support.monitor import Monitor, memory
from support.pki import KeyPair, large_chain
from support.proxy import binary, front
from support.rig import PATIENT_HEALTH
from support.wait import wait_for
from support.workload import ConfigMaps, connect_admin

KIB, MIB = 1 << 10, 1 << 20
BUFFERED_BYTES = 32 * MIB
BYTES_PER_WORKER = 8 * MIB  # as the manual has it: what one has freed is of no use to another
BYTES_PER_CONNECTION = 128 * KIB
BYTES_PER_WATCH = 3 * KIB
DESCRIPTORS = 2048


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def accounts(cluster):
    return Accounts(cluster)


@pytest.fixture(scope="module")
def kinds(cluster):
    ca = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
    no_rights = ca.client("no-rights").write(cluster.directory, "no-rights")
    chain = large_chain().write(cluster.directory, "large-chain")
    return {
        "tiny fields": [
            bad_clients.TinyFields(connections=4, certificate=no_rights),
            bad_clients.TinyFields(connections=8, certificate=no_rights, protocol="http/1.1")],
        "zero windows": [bad_clients.ZeroWindow(connections=20, certificate=no_rights)],
        "unfinished heads": [
            bad_clients.UnfinishedHead(connections=500),
            bad_clients.UnfinishedHead(connections=500, protocol="http/1.1")],
        "large chains": [
            bad_clients.LargeChain(connections=200, certificate=chain),
            bad_clients.LargeChain(connections=100, certificate=chain, finish_handshake=True)],
        "bad escapes": [bad_clients.BadEscapes(connections=4, certificate=no_rights)],
        # One connection may have only 100 requests unanswered, so some come over many.
        "anonymous bodies": [
            bad_clients.UnfinishedBodies(connections=3),
            bad_clients.UnfinishedBodies(connections=20, requests=100)],
        "bodies with made-up tokens": [
            bad_clients.UnfinishedBodies(connections=3, made_up_tokens=True),
            bad_clients.UnfinishedBodies(connections=20, requests=100, made_up_tokens=True)],
        "anonymous watches": [
            bad_clients.AnonymousWatches(connections=3, target=public_watch(cluster))],
        "idle": [
            bad_clients.Idle(connections=DESCRIPTORS - 200),
            bad_clients.Idle(connections=500, greets=False)],
    }


def public_watch(cluster):
    maps = ConfigMaps(cluster.apiservers[-1])
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{maps.namespace}"
    cluster.api("POST", f"{rbac}/rolebindings", {
        "metadata": {"name": "public"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "system:anonymous"}]})
    return f"{maps.path}?watch=1&resourceVersion=0"


@pytest.fixture
def proxy(cluster, accounts):
    cluster.heal()
    # No timeout comes to the rescue, and none blames a busy machine.
    config = {"limits": {"buffered_bytes": BUFFERED_BYTES},
              "timeouts": {"handshake": "2m", "request_head": "2m", "connect": "30s"},
              "health": {**PATIENT_HEALTH, "slow_start": "0s"}}
    with front(cluster, config, executable=binary("KUBEFRONT_RELEASE"),
               wrapper=["prlimit", f"--nofile={DESCRIPTORS}"]) as running:
        running.wait_state("ready")
        yield running


@pytest.fixture
def monitor(proxy):
    with Monitor(proxy) as running:
        yield running


@pytest.fixture
def endure(cluster, accounts, proxy, monitor):
    """Runs bad clients beside good ones, asserts that nobody was hurt, and returns what each kind
    of bad client saw. With `crash`, an apiserver is killed at the height of it."""
    def run(clients, crash=False):
        victim = cluster.apiservers[0]
        start = memory(proxy)
        with GoodClients(accounts, proxy.address) as good:
            good.carry_on(0)
            assert good.failures == []
            with contextlib.ExitStack() as bad:
                loads = [bad.enter_context(BadLoad(proxy, each)) for each in clients]
                for load in loads:
                    load.wait_delivered()
                good.carry_on(2)
                if crash:
                    good.crash_under_reads(victim, lambda: proxy.wait_state("down", victim.address))
                good.carry_on(2)
                good.finish()
        seen = [load.seen() for load in loads]
        status = proxy.status()
        growth = memory(proxy, "VmHWM") - start
        allowed = (BUFFERED_BYTES + proxy.config["workers"] * BYTES_PER_WORKER
                   + monitor.connections * BYTES_PER_CONNECTION
                   + monitor.watches * BYTES_PER_WATCH)
        print(f"\nmemory grew from {start / MIB:.1f} MiB by {growth / MIB:.1f} of "
              f"{allowed / MIB:.1f} MiB allowed; at most {monitor.connections} connections, "
              f"{monitor.watches} watches and {monitor.buffered_bytes / MIB:.1f} MiB buffered; "
              f"{good.requests} good requests, slowest to connect {good.slowest_connect:.1f} s; "
              f"{sum(proxy.each_backend('connections_opened'))} backend connections opened")
        print("refusals:", {limit: count for limit, count in status["refusals"].items() if count})
        for client, counts in zip(clients, seen):
            print(f"{type(client).__name__} over {client.protocol}:", dict(counts))

        harm = good.failures + monitor.failures
        harm += [f"a backend's state: {change}" for change in status["recent_changes"]
                 if change["from"] == "ready"
                 and not (crash and change["backend"] == victim.address)]
        if growth > allowed:
            harm.append(f"memory grew by {growth / MIB:.1f} MiB, over {allowed / MIB:.1f}")
        if harm:
            pytest.fail("\n".join(harm), pytrace=False)
        return seen
    return run


def refusals(proxy, limit):
    return proxy.status()["refusals"][limit]


def answers(seen):
    return {key for key in seen if key.startswith(("status", "reset"))}


def test_heads_of_45000_tiny_fields(proxy, kinds, endure):
    for seen in endure(kinds["tiny fields"]):
        assert answers(seen) == {"status 431"} and seen["status 431"] >= 8
    assert not any(proxy.status()["retries"].values())


def test_zero_windows_that_ask_for_1000_responses_each(proxy, kinds, endure):
    [seen] = endure(kinds["zero windows"])
    assert seen["status 200"] >= 1000
    assert seen["closed"] > 0 and refusals(proxy, "buffered_bytes") > 0


@pytest.mark.parametrize("protocol", ["h2", "http/1.1"])
def test_1000_unfinished_heads(proxy, endure, protocol):
    [seen] = endure([bad_clients.UnfinishedHead(connections=1000, protocol=protocol)])
    assert seen["delivered"] * 250 * KIB > 2 * BUFFERED_BYTES
    assert seen["closed"] > 0 and refusals(proxy, "buffered_bytes") > 0


def test_handshakes_that_stall_with_large_certificate_chains(proxy, kinds, endure):
    for seen in endure(kinds["large chains"]):
        assert seen["delivered"] >= 50
    assert refusals(proxy, "certificate_chain_bytes") == 0


def test_bad_escapes_while_an_apiserver_crashes(proxy, kinds, endure):
    [seen] = endure(kinds["bad escapes"], crash=True)
    assert answers(seen) == {"status 400"} and seen["status 400"] >= 1000
    assert proxy.status()["retries"]["connection_lost"] > 0, "no read was in the crash"
    assert refusals(proxy, "retries_per_second") == 0


@pytest.mark.parametrize("kind", ["anonymous bodies", "bodies with made-up tokens"])
def test_5000_unfinished_bodies_without_a_credential(monitor, kinds, endure, kind):
    for client, seen in zip(kinds[kind], endure(kinds[kind])):
        assert seen["delivered"] >= client.connections
    assert monitor.requests >= 100


def test_3000_anonymous_watches(kinds, endure):
    [seen] = endure(kinds["anonymous watches"])
    assert seen["delivered"] >= 3 and seen["status 200"] >= 100


def test_more_idle_connections_than_descriptors(proxy, kinds, endure):
    seen = endure(kinds["idle"])
    assert sum(each["opened"] for each in seen) > DESCRIPTORS
    assert sum(each["closed"] for each in seen) > 0 and refusals(proxy, "descriptors") > 0


def test_10000_watches_give_their_memory_back(cluster, proxy):
    def open_watches():
        return sum(proxy.each_backend("open_watches"))

    maps = ConfigMaps(cluster.apiservers[-1])
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect_admin(cluster, proxy.address)) for _ in range(20)]
        for client in clients:
            client.open("GET", maps.watch).cancel()
        start = memory(proxy)
        watches = []
        for client in clients:
            batch = [client.start("GET", maps.watch) for _ in range(500)]
            watches += [watch.wait_head() for watch in batch]
        assert {watch.status for watch in watches} == {200} and open_watches() == 10_000
        growth = memory(proxy) - start
        print(f"\n10,000 watches took {growth / MIB:.1f} MiB")
        assert growth < (BUFFERED_BYTES + len(clients) * BYTES_PER_CONNECTION
                         + len(watches) * BYTES_PER_WATCH)

        for watch in watches:
            watch.cancel()
        wait_for(lambda: open_watches() == 0, "the watches to end")
        ended = time.monotonic()
        try:
            wait_for(lambda: memory(proxy) - start <= growth / 10, "nine tenths to be returned")
        finally:
            print(f"{(memory(proxy) - start) / MIB:.1f} MiB of that is still held "
                  f"{time.monotonic() - ended:.0f} s after their end")
        assert all(client.get("/version").status == 200 for client in clients)


def test_all_kinds_together_while_an_apiserver_crashes(proxy, kinds, endure):
    clients = [client for kind in kinds.values() for client in kind]
    for client, seen in zip(clients, endure(clients, crash=True)):
        assert seen["opened"] >= client.connections, client
    assert refusals(proxy, "buffered_bytes") > 0 and refusals(proxy, "descriptors") > 0
    assert proxy.status()["retries"]["connection_lost"] > 0, "no read was in the crash"
