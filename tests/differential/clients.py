"""Random clients that do the same work through kubefront and directly, and compare."""

import abc
import contextlib
import dataclasses
import json
import random
import re
import threading
import traceback

from differential.world import MAPS, WATCHED, Persona, World
from support.clients import Client, Response
from support.watches import WEBSOCKET, WEBSOCKET_CLOSE


class Worker(abc.ABC):
    """Repeats `step` on a thread inside `with`. Whatever is worse through us goes to `worse`."""

    pause = 0.05

    def __init__(self, world: World, seed: int, worse: list[str]) -> None:
        self.world, self.chance, self.worse = world, random.Random(seed), worse
        self.steps = 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    @abc.abstractmethod
    def step(self) -> None: ...

    def close(self) -> None:
        """Closes its connections."""

    def _repeat(self) -> None:
        while not self._stop.wait(self.pause):
            try:
                self.step()
            except Exception:
                self.worse.append(traceback.format_exc())
            self.steps += 1

    def __enter__(self) -> "Worker":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.close()


class Changer(Worker):
    pause = 0.1

    def step(self) -> None:
        self.world.change()


class Requester(Worker):
    """Reads and writes, as a new persona now and then."""

    def __init__(self, world: World, seed: int, worse: list[str]) -> None:
        super().__init__(world, seed, worse)
        self.excused = 0
        self._persona = world.persona(self.chance)
        self._clients: list[Client] = []

    def close(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def step(self) -> None:
        if not self._clients or self.chance.random() < 0.1:
            self.close()
            self._persona = self.world.persona(self.chance)
            self._clients = [self.world.connect(self._persona, direct) for direct in (False, True)]
        method, target = self.chance.choice([
            ("GET", f"{MAPS}/fixed"), ("GET", f"{MAPS}/absent"), ("GET", "/api/v1/secrets"),
            ("GET", MAPS), ("PATCH", f"{MAPS}/written"),
            *[("GET", f"{WATCHED}?resourceVersion={self.world.versions[-1]}")] * 2])
        crashes = self.world.crashes
        ours, direct = (self._ask(client, method, target) for client in self._clients)
        if ours == direct:
            return
        # Not promised: a write that is in flight when its apiserver crashes.
        if method == "PATCH" and ours[0] in (0, 502) and (
                crashes % 2 or crashes != self.world.crashes):
            self.excused += 1
        else:
            self.worse.append(f"{self._persona} {method} {target}: {ours}, directly {direct}")
        self.close()

    def _ask(self, client: Client, method: str, target: str) -> tuple[int, str | None, bool]:
        headers, body = {"Accept": self._persona.encoding}, b""
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
            body = json.dumps({"data": {"text": str(self.chance.random())}}).encode()
        try:
            response = client.request(method, target, headers, body, timeout=90)
        except OSError as error:
            return 0, repr(error), False
        return response.status, response.header("content-type"), b"fixed" in response.body


class Watch:
    """One client's watch from change `start`. Over WebSocket it watches again after a clean end."""

    def __init__(self, world: World, persona: Persona, target: str, start: int, direct: bool):
        self._world, self._persona, self._target, self._direct = world, persona, target, direct
        self._is_websocket = persona.protocol == "websocket"
        self._open(start)

    def _open(self, start: int) -> None:
        persona = self._persona
        headers = {"Accept": persona.encoding, **(WEBSOCKET if self._is_websocket else {})}
        if self._is_websocket:
            persona = dataclasses.replace(persona, protocol="http/1.1")
        self._start = start
        self._client = self._world.connect(persona, self._direct)
        self._response: Response = self._client.open(
            "GET", f"{self._target}&resourceVersion={self._world.versions[start]}", headers)
        assert self._response.status in (101, 200), (self._persona, self._response)

    def reached(self) -> int:
        """The last change that it has had. Asserts that it has had each once, and is still open."""
        ending, body = self._response.ending, self._response.body
        marks = [int(mark) for mark in re.findall(rb"mark-(\d+);", body)]
        last = self._start + len(marks)
        about = (self._persona, self._target, self._direct, self._response)
        assert marks == list(range(self._start + 1, last + 1)), (about, self._start, marks)
        if self._is_websocket and body.endswith(WEBSOCKET_CLOSE) and not self._direct:
            if last < len(self._world.versions):
                self.close()
                self._open(last)
        else:
            assert ending is None, about
        return last

    def close(self) -> None:
        self._client.close()


class Watcher(Worker):
    """Keeps pairs of watches open, and replaces one that has caught up now and then."""

    PAIRS = 12
    pause = 0.2

    def __init__(self, world: World, seed: int, worse: list[str]) -> None:
        super().__init__(world, seed, worse)
        self.reached = 0  # by all of them
        self.opened = 0
        self._pairs: list[list[Watch]] = []

    def close(self) -> None:
        for pair in self._pairs:
            for watch in pair:
                watch.close()
        self._pairs.clear()

    def step(self) -> None:
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            while len(self._pairs) < self.PAIRS:
                self._pairs.append(self._open_pair())
            reached = [[watch.reached() for watch in pair] for pair in self._pairs]
            on_failure.pop_all()
        self.reached = min(last for pair in reached for last in pair)
        # The first few are replaced seldom, so that they live through many faults.
        chosen = self.chance.randrange(0 if self.chance.random() < 0.02 else 4, self.PAIRS)
        ours, direct = reached[chosen]
        if ours >= direct and self.chance.random() < 0.4:
            for watch in self._pairs.pop(chosen):
                watch.close()

    def _open_pair(self) -> list[Watch]:
        persona = self.world.persona(self.chance)
        if self.chance.random() < 0.25:
            encoding = self.chance.choice(self.world.encodings[:2])
            persona = dataclasses.replace(persona, protocol="websocket", encoding=encoding)
        is_custom = "protobuf" not in persona.encoding and self.chance.random() < 0.6
        path = self.world.widgets.path if is_custom else WATCHED
        target = f"{path}?watch=1&timeoutSeconds=9000" + self.chance.choice(
            ["", "", "&allowWatchBookmarks=true", "&labelSelector=%21absent"])
        start = max(0, len(self.world.versions) - 1 - self.chance.randrange(3))
        self.opened += 1
        return [Watch(self.world, persona, target, start, direct) for direct in (False, True)]
