"""Reads and writes in the background, for as long as a test changes something."""

from __future__ import annotations

import collections
import threading
from collections.abc import Sequence

from support.clients import Client
from support.rig import PODS, Rig
from support.wait import wait_for


class SteadyLoad:
    """Each client alternates a GET and a POST. Leaving the `with` block asserts that every
    request succeeded, and that the backends saw each write once."""

    def __init__(self, rig: Rig, clients: Sequence[Client]) -> None:
        self._rig = rig
        self._writes: list[bytes] = []
        self._failures: list[object] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=each, daemon=True)
                         for each in enumerate(clients)]

    def __enter__(self) -> SteadyLoad:
        for thread in self._threads:
            thread.start()
        self.progress()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures
        if not failure:
            seen = [call.body for call in self._rig.calls if call.method == "POST"]
            assert collections.Counter(seen) == collections.Counter(self._writes)

    def progress(self, writes: int = 20) -> None:
        goal = len(self._writes) + writes
        wait_for(lambda: len(self._writes) >= goal or bool(self._failures), "traffic", 60, 0.01)
        assert not self._failures

    def _run(self, number: int, client: Client) -> None:
        try:
            while not self._stop.wait(0.002):
                body = f"write {len(self._writes)} of client {number}".encode()
                read, write = client.get(PODS), client.request("POST", PODS, body=body)
                if (read.status, write.status, write.body) != (200, 200, body):
                    self._failures.append((read, write))
                    return
                self._writes.append(body)
        except OSError as error:
            self._failures.append(error)
