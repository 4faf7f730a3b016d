"""What every measurement needs: settings, certificates, and the two C++ tools."""

import contextlib
import json
import shlex
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from support.pki import Pki
from support.process import spawn
from support.wait import wait_for

FAULTS = ("lost_requests", "lost_watches", "lost_connections", "wrong_events")
WATCHES_PER_NODE = 10


class Failure(Exception):
    """A measurement that cannot be trusted."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Settings:
    kubefront: Path
    tools: Path
    proxies: list[str]
    rounds: int
    seconds: float
    nodes: int
    attach: str | None
    other_build: Path | None


class Tool:
    """bench_backend or bench_fleet. It takes a command on each line, and answers in JSON."""

    def __init__(self, program: Path, **options: object) -> None:
        self._name = program.name
        arguments = [f"{name}={value}" for name, value in options.items()]
        self._process = spawn([program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True)
        self.ask("stats")

    def __enter__(self) -> "Tool":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def ask(self, command: str) -> Any:
        assert self._process.stdin and self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise Failure(f"{self._name} exited {self._process.wait()}")
        return json.loads(answer)

    def count(self, name: str) -> int:
        return int(self.ask("stats")[name])

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def check(self) -> Any:
        """A fleet's counts, if it has seen no fault."""
        stats = self.ask("stats")
        if faults := {name: stats[name] for name in FAULTS if stats[name]}:
            raise Failure(f"the fleet saw faults: {faults}")
        return stats

    def reach(self, name: str, value: int) -> None:
        """Waits for one of a fleet's counts, and fails on any fault."""
        wait_for(lambda: int(self.check()[name]) == value, f"{name} to be {value}", 90, 0.02)


class Stage:
    def __init__(self, settings: Settings, directory: Path) -> None:
        self.settings = settings
        self.directory = directory
        self.pki = Pki(directory / "pki")
        self._ca = self.pki.ca.write(directory, "ca")
        self._apiserver = self.pki.apiserver.write(directory, "apiserver")

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.directory))

    def backend(self, address: str, **options: object) -> Tool:
        return Tool(self.settings.tools / "bench_backend", address=address,
                    cert=self._apiserver[0], key=self._apiserver[1], **options)

    def fleet(self, address: str, **options: object) -> Tool:
        defaults = {"address": address, "cert": self._ca[0], "key": self._ca[1], "work": "reads"}
        return Tool(self.settings.tools / "bench_fleet", **{**defaults, **options})

    @contextlib.contextmanager
    def attached(self, pid: int) -> Iterator[None]:
        """Runs the --attach command, if there is one, on a process."""
        if not self.settings.attach:
            yield
            return
        profiler = spawn(shlex.split(self.settings.attach.replace("{pid}", str(pid))))
        try:
            yield
        finally:
            profiler.send_signal(signal.SIGINT)
            profiler.wait()
