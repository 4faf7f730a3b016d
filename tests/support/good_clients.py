"""Well-behaved clients of a real cluster. They never retry, and must never see a failure."""

import contextlib
import functools
import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from support.apiserver import Apiserver
from support.clients import PROTOCOLS, Client, Http2Client, Response, connect
from support.cluster import Cluster
from support.pki import KeyPair
from support.wait import wait_for
from support.workload import JSON, ConfigMaps, changes_in

Credential = Callable[[], dict[str, Any]]  # gives options for `connect`


class Accounts:
    """Two administrators and a large list, made once for a cluster through its last apiserver."""

    LIST_BYTES = 1_000_000

    def __init__(self, cluster: Cluster) -> None:
        self.ca = cluster.ca
        self.apiserver: Apiserver = cluster.apiservers[-1]
        authority = KeyPair.load(cluster.ca, cluster.pki / "ca.key")
        self._certificate = authority.client("good", ["system:masters"])
        self.large_list = ConfigMaps(self.apiserver).path
        for number in range(4):
            self.apiserver.api("POST", self.large_list, {
                "metadata": {"name": f"part-{number}"},
                "data": {"filler": "x" * (self.LIST_BYTES // 4)}})
        token = cluster.token("good", "cluster-admin")
        for address in cluster.addresses:
            with connect("h2", address, self.ca, token=token) as client:
                wait_for(lambda: client.get(self.large_list).status == 200, "the role binding")

    def certificate(self) -> dict[str, Any]:
        return {"certificate": self._certificate}

    def new_token(self) -> dict[str, Any]:
        path = "/api/v1/namespaces/default/serviceaccounts/good/token"
        return {"token": self.apiserver.api("POST", path, {"spec": {}})["status"]["token"]}


class GoodClients:
    """Inside `with`, they read, read a large list, write and watch, by certificate and by token.

    Four keep their connections and a watch throughout. Two connect anew for every request, one of
    them with a token that has never been used. Each gives up at its first failure.
    """

    def __init__(self, accounts: Accounts, address: str) -> None:
        self.failures: list[str] = []
        self.requests = 0
        self.slowest_connect = 0.0
        self._accounts, self._address = accounts, address
        self._maps = ConfigMaps(accounts.apiserver)
        self._maps.create("read-me")
        self._serial = itertools.count()
        self._written: list[str] = []
        self._multiplexed: list[Http2Client] = []
        self._watches: list[Response] = []
        self._rounds: dict[str, int] = {}  # of those that are still going
        self._only_safe_reads = False
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> "GoodClients":
        credentials = {"certificate": self._accounts.certificate, "token": self._accounts.new_token}
        with contextlib.ExitStack() as stack:
            for name, credential in credentials.items():
                for protocol in PROTOCOLS:
                    self._establish(stack, f"established {name} {protocol}", protocol, credential)
                fresh = functools.partial(self._connect_anew, credential)
                self._add_thread(f"fresh {name}", fresh)
            stack.callback(self._join)
            for thread in self._threads:
                thread.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def carry_on(self, rounds: int) -> None:
        """Waits until each has begun and finished this many more rounds of all four requests."""
        goals = {name: done + rounds + 1 for name, done in self._rounds.copy().items()}
        wait_for(lambda: all(self._rounds.get(name, goal) >= goal for name, goal in goals.items()),
                 "the good clients to carry on", timeout=600)

    def crash_under_reads(self, apiserver: Apiserver, noticed: Callable[[], None]) -> None:
        """Kills it with reads and watches on it, but no write or large list, which it would cut."""
        self._only_safe_reads = True
        self.carry_on(0)
        apiserver.freeze()
        reads = [client.start("GET", f"{self._maps.path}/read-me")
                 for client in self._multiplexed for _ in range(30)]
        for client in self._multiplexed:
            client.session.ping()
        apiserver.kill()
        self.failures += [f"a read in the crash: {read!r}" for read in reads
                          if read.wait_end().status != 200 or read.ending != "complete"]
        noticed()
        self._only_safe_reads = False

    def finish(self) -> None:
        """Stops them, and checks that each lasting watch brought every write once."""
        self._join()
        self._maps.create("last")
        expected = sorted(("ADDED", name) for name in ["read-me", *self._written, "last"])
        for watch in self._watches:
            with contextlib.suppress(OSError):
                watch.wait(lambda: b'"name":"last"' in watch.body and watch.body.endswith(b"\n"))
            if watch.ending or sorted(changes_in(watch)) != expected:
                self.failures.append(f"a lasting watch, of {len(expected)} changes: {watch!r}")

    def _establish(self, stack: contextlib.ExitStack, name: str, protocol: str,
                   credential: Credential) -> None:
        options = credential()
        client = stack.enter_context(self._connect(protocol, options))
        watcher = client
        if isinstance(client, Http2Client):
            self._multiplexed.append(client)
        else:
            watcher = stack.enter_context(self._connect(protocol, options))
        self._watches.append(watcher.open("GET", self._maps.watch))
        self._add_thread(name, lambda _: contextlib.nullcontext(client), protocol == "h2")

    def _connect(self, protocol: str, options: dict[str, Any]) -> Client:
        """In a flood it waits behind thousands in the kernel's queue, at the machine's pace."""
        started = time.monotonic()
        client = connect(protocol, self._address, self._accounts.ca, timeout=150, **options)
        self.slowest_connect = max(self.slowest_connect, time.monotonic() - started)
        return client

    def _connect_anew(self, credential: Credential, round_number: int) -> Client:
        return self._connect(PROTOCOLS[round_number % 2], credential())

    def _add_thread(self, name: str,
                    connection: Callable[[int], contextlib.AbstractContextManager[Client]],
                    can_end_watch: bool = True) -> None:
        def repeat() -> None:
            try:
                while not self._stop.wait(0.3):
                    for request in self._round(can_end_watch):
                        with connection(self._rounds[name]) as client:
                            request(client)
                        self.requests += 1
                    self._rounds[name] += 1
            except Exception as error:
                self.failures.append(f"{name}: {request.__name__}: {error!r}")
            finally:
                del self._rounds[name]

        self._rounds[name] = 0
        self._threads.append(threading.Thread(target=repeat, daemon=True))

    def _join(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _round(self, can_end_watch: bool) -> Iterator[Callable[[Client], None]]:
        yield self._read
        if not self._only_safe_reads:
            yield self._list
            yield self._write
            if can_end_watch:
                yield self._watch

    def _read(self, client: Client) -> None:
        response = client.get(f"{self._maps.path}/read-me")
        assert response.status == 200, response

    def _list(self, client: Client) -> None:
        response = client.get(self._accounts.large_list)
        assert response.status == 200 and response.size > Accounts.LIST_BYTES, response

    def _write(self, client: Client) -> None:
        name = f"write-{next(self._serial)}"
        body = json.dumps({"metadata": {"name": name}}).encode() + b" " * 20_000
        response = client.request("POST", self._maps.path, JSON, body)
        assert response.status == 201, response
        self._written.append(name)

    def _watch(self, client: Client) -> None:
        query = "watch=1&resourceVersion=0&fieldSelector=metadata.name%3Dread-me"
        watch = client.open("GET", f"{self._maps.path}?{query}")
        assert watch.status == 200 and watch.wait_events(1)[0]["type"] == "ADDED", watch
        watch.cancel()
