"""Light traffic of every kind to scripted backends, which can tell whether a write ran twice."""

import contextlib
import functools
import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path

from soak_test.repeat import Repeated
from soak_test.site import CONFIG, ENVIRONMENT, Site
from support.calls import Call
from support.clients import Client
from support.rig import PAIRINGS, PODS, Pairing, Rig
from support.watches import History

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}
LIST = bytes(300_000)
LARGE_LIST = bytes(600_000)
RULES = [{"match": {"user": "mallory"}, "block": True},
         {"match": {"resource": "secrets"},
          "throttle": {"rate": 2, "concurrent": 2, "per": "user"}},
         {"match": {"group": "batch"}, "block": True}]  # so each new token is named first
PAUSE = 0.5  # leaves the machine to the heavy traffic


class ScriptedTraffic:
    def __init__(self, site: Site, rig: Rig) -> None:
        self._site = site
        self._rig = rig
        self._history = History()
        self._mallory = rig.pki.ca.client("mallory")
        self._serial = itertools.count()
        self._written: set[str] = set()
        self._users = Repeated([functools.partial(self._use, pairing) for pairing in PAIRINGS])
        rig.handle(self._answer)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._open_watches()
        with self._users.running():
            yield
        self._rig.close_clients()

    def change(self) -> None:
        self._history.change()

    def check(self, restarted: bool) -> None:
        self._users.check()
        expected = self._history.since(self._watched_from)
        for watch in self._watches:
            if restarted:
                assert expected.startswith(watch.wait_complete().body), "a watch went wrong"
            else:
                assert watch.wait_size(len(expected)).body == expected, "a watch went wrong"
        if restarted:
            self._open_watches()
        status = self._rig.proxy.status()
        for what, count in {"queued lists": status["list_queue"]["delayed"],
                            "shared events": status["shared_watches"]["events"],
                            "named tokens": status["token_reviews"]["named"],
                            "refusals by rules": sum(
                                rule["refused"] for rule in status["rules"])}.items():
            self._site.counts[what] = max(self._site.counts[what], count)
        for backend in self._rig.backends:
            assert not backend.faults, backend.faults
            backend.forget()

    def _open_watches(self) -> None:
        self._watched_from = self._history.version
        self._watches = [self._rig.paired(pairing).open("GET", self._watch_target())
                         for pairing in PAIRINGS * 5]

    def _use(self, pairing: Pairing) -> None:
        action = random.choice([self._read, self._write, self._write, self._list, self._visit,
                                self._storm, self._break_rules])
        with self._rig.paired(pairing) as client:
            action(client)
        self._site.counts["requests"] += 1
        time.sleep(random.uniform(0, PAUSE))

    def _read(self, client: Client) -> None:
        response = client.get(PODS)
        assert response.status == 200, response

    def _write(self, client: Client) -> None:
        body = random.randbytes(random.choice([100, 5000, 100_000]))
        response = client.start("POST", f"{PODS}?serial={next(self._serial)}", body=body).wait_end()
        cut = response.status == 502 or response.ending != "complete"
        assert cut or response.body == body, response
        self._site.counts["writes cut"] += cut

    def _list(self, client: Client) -> None:
        response = client.start("GET", PODS + "?large=1").wait_end()
        assert response.ending != "complete" or response.body == LIST, response

    def _visit(self, client: Client) -> None:
        """A new user, who leaves without waiting for the end."""
        name = f"visitor-{next(self._serial)}"
        certificate = random.choice([self._rig.pki.ca.client(name), None])
        with self._rig.connect(client.wire.alpn, certificate=certificate, token=name) as visitor:
            if client.wire.alpn == "h2":
                visitor.open("GET", self._watch_target())
            else:
                visitor.open("GET", PODS + "/a/exec", UPGRADE)

    def _storm(self, client: Client) -> None:
        """More lists than the queue starts at once, from a new token."""
        with self._rig.connect(certificate=None, token=f"pod-{next(self._serial)}") as pod:
            for each in [pod.start("GET", PODS + "?large=2") for _ in range(8)]:
                each.wait_end()
                assert each.ending != "complete" or each.body == LARGE_LIST, each

    def _break_rules(self, client: Client) -> None:
        with self._rig.connect(certificate=self._mallory) as mallory:
            assert mallory.get(PODS).status == 403
        with self._rig.connect() as alice:
            reads = [alice.start("GET", "/api/v1/secrets/a") for _ in range(6)]
            assert {each.wait_complete().status for each in reads} <= {200, 429}

    def _watch_target(self) -> str:
        """With a timeout, equal watches are shared."""
        return f"{PODS}?watch=1&timeoutSeconds=3600&resourceVersion={self._history.version}"

    def _answer(self, call: Call) -> None:
        if call.method == "POST":
            assert call.target not in self._written, "a write ran twice"
            self._written.add(call.target)
        if "watch" in call.query:
            self._history(call)
        elif call.header("upgrade"):
            call.send_head(101, UPGRADE)
        elif "large" in call.query:
            call.respond(200, LIST if call.query["large"] == "1" else LARGE_LIST)
        else:
            call.respond(200, call.wait_complete().body)


def soak(directory: Path, kubefront: Path, seconds: float) -> bool:
    with Rig(directory, {**CONFIG, "rules": RULES}, backends=3, executable=kubefront,
             env=ENVIRONMENT) as rig:
        site = Site("scripted", rig.proxy, rig.pki, rig.backends)
        is_flat = site.soak(ScriptedTraffic(site, rig), seconds)
        assert all(site.counts[what] for what in (
            "queued lists", "shared events", "named tokens", "refusals by rules")), site.counts
        return is_flat
