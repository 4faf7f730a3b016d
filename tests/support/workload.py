"""Clients that never retry, and a record of what they saw, for `support.faults`."""

import collections
import contextlib
import functools
import itertools
import json
import threading
import time
from dataclasses import dataclass, field
from typing import Any, Callable

from support.clients import Client, Http2Client, Response, connect
from support.control_plane import ApiAddress, ControlPlane
from support.kubectl import Login
from support.pki import KeyPair
from support.wait import wait_for

JSON = {"Content-Type": "application/json"}


@functools.cache
def _administrator(cluster: ControlPlane) -> KeyPair:
    assert cluster.admin.certificate and cluster.admin.key
    return KeyPair.load(cluster.admin.certificate, cluster.admin.key)


def connect_admin(cluster: ControlPlane, address: str, protocol: str = "h2",
                  **options: Any) -> Client:
    return connect(protocol, address, cluster.ca, certificate=_administrator(cluster), **options)


@functools.cache
def _ordinary_user(cluster: ControlPlane) -> KeyPair:
    cluster.grant("ordinary", {"kind": "User", "name": "ordinary"},
                  {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]})
    user = KeyPair.load(cluster.ca, cluster.pki / "ca.key").client("ordinary")
    login = Login(*user.write(cluster.directory, "ordinary"))
    for apiserver in cluster.apiservers:
        wait_for(lambda: not apiserver.running or apiserver.request(
            "GET", "/api/v1/configmaps?limit=1", tls=cluster.tls(login))[0] == 200, "its rights")
    return user


def connect_user(cluster: ControlPlane, address: str, protocol: str = "h2",
                 **options: Any) -> Client:
    """With rights to ConfigMaps alone. An administrator would be served by a starting apiserver."""
    return connect(protocol, address, cluster.ca, certificate=_ordinary_user(cluster), **options)


class ConfigMaps:
    """A new namespace, and the changes that were made in it straight through one apiserver."""

    def __init__(self, apiserver: ApiAddress) -> None:
        self.apiserver = apiserver
        made = apiserver.api("POST", "/api/v1/namespaces", {"metadata": {"generateName": "test-"}})
        self.namespace: str = made["metadata"]["name"]
        self.path = f"/api/v1/namespaces/{self.namespace}/configmaps"
        self.watch = f"{self.path}?watch=1&resourceVersion={made['metadata']['resourceVersion']}"
        self.changes: list[tuple[str, str]] = []  # event type, name

    def create(self, name: str, **metadata: object) -> None:
        self.apiserver.api("POST", self.path, {"metadata": dict(metadata, name=name)})
        self.changes.append(("ADDED", name))

    def churn(self, objects: int = 1) -> None:
        """Creates, changes and deletes each object."""
        for _ in range(objects):
            name = f"object-{len(self.changes)}"
            self.create(name)
            self.apiserver.api("PATCH", f"{self.path}/{name}", {"data": {"changed": "yes"}})
            self.apiserver.api("DELETE", f"{self.path}/{name}")
            self.changes += [("MODIFIED", name), ("DELETED", name)]

    def intact(self, watches: list[Response], patience: float = 60) -> int:
        """How many watches are still open, and bring every change once and in order."""
        deadline = time.monotonic() + patience
        for watch in watches:
            with contextlib.suppress(OSError):
                watch.wait_events(len(self.changes), max(0, deadline - time.monotonic()))
        return sum(watch.ending is None and changes_in(watch) == self.changes for watch in watches)


def changes_in(watch: Response) -> list[tuple[str, str]]:
    return [(event["type"], event["object"]["metadata"].get("name")) for event in watch.events()]


@dataclass
class Tally:
    done: int = 0
    failures: list[str] = field(default_factory=list)
    slowest: float = 0  # seconds, failures included


class Traffic:
    """Steady reads and writes inside `with`. Each client has a connection, and replaces a lost one.

    Every write asks for a generated name, so one that is applied twice leaves two objects.
    """

    def __init__(self, cluster: ControlPlane, address: str, readers: int = 6, writers: int = 3,
                 pause: float = 0.01) -> None:
        self.reads, self.writes = Tally(), Tally()
        self._cluster, self._address, self._pause = cluster, address, pause
        self._maps = ConfigMaps(cluster.apiservers[-1])
        self._maps.create("read-me")
        _ordinary_user(cluster)  # before the threads ask for it
        self._serial = itertools.count()
        self._acknowledged: set[str] = set()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        jobs = [(self._read, self.reads)] * readers + [(self._write, self.writes)] * writers
        self._rounds = [0] * len(jobs)
        self._threads = [threading.Thread(target=self._repeat, args=(n, *job), daemon=True)
                         for n, job in enumerate(jobs)]

    def __enter__(self) -> "Traffic":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def carry_on(self, rounds: int = 50) -> None:
        """Waits until every client has finished this many more requests."""
        goals = [done + rounds for done in self._rounds]
        wait_for(lambda: all(done >= goal for done, goal in zip(self._rounds, goals)),
                 "the clients to carry on", timeout=180)

    def stored(self) -> tuple[int, int]:
        """Afterwards: how many writes were applied twice, and how many acknowledged but lost."""
        items = self._cluster.api("GET", self._maps.path)["items"]
        copies = collections.Counter(
            item["data"]["write"] for item in items if "write" in item.get("data", {}))
        return sum(count > 1 for count in copies.values()), len(self._acknowledged - copies.keys())

    def _read(self, client: Client) -> Response:
        return client.get(f"{self._maps.path}/read-me")

    def _write(self, client: Client) -> Response:
        serial = str(next(self._serial))
        body = {"metadata": {"generateName": f"write-{serial}-"}, "data": {"write": serial}}
        response = client.request("POST", self._maps.path, JSON, json.dumps(body).encode())
        if response.status == 201:
            self._acknowledged.add(serial)
        return response

    def _repeat(self, n: int, job: Callable[[Client], Response], tally: Tally) -> None:
        client = None
        while not self._stop.wait(self._pause):
            started, failure = time.monotonic(), None
            try:
                client = self._usable(client)
                response = job(client)
                if response.status >= 300:
                    failure = repr(response)
            except OSError as error:
                failure = repr(error)
            with self._lock:
                tally.done += 1
                tally.failures += [failure] if failure else []
                tally.slowest = max(tally.slowest, time.monotonic() - started)
            self._rounds[n] += 1
        if client:
            client.close()

    def _usable(self, client: Client | None) -> Client:
        if isinstance(client, Http2Client):
            if not client.ended and not client.session.goaway:
                return client
            client.close()
        return connect_user(self._cluster, self._address)
