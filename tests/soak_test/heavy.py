"""As much load as the machine carries, from h2load and the benchmark's tools."""

import contextlib
import functools
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from driver.stage import Tool
from soak_test.repeat import Repeated
from soak_test.site import CONFIG, ENVIRONMENT, Site
from support.pki import Pki
from support.ports import free_address
from support.process import run
from support.proxy import Proxy
from support.wait import wait_for

NODES = 40
WATCHES = NODES * 5
WRITES_PER_SECOND = 200
LIST = "/api/v1/namespaces/default/configmaps"
OBJECT = LIST + "/settings"


class Process(Tool):
    def signal(self, number: int) -> None:
        self._process.send_signal(number)


class FastBackend:
    """bench_backend. After a kill or a freeze it catches up on the changes that it missed."""

    def __init__(self, program: Path, certificate: tuple[Path, Path]) -> None:
        self.address = free_address()
        self._spawn = functools.partial(Process, program, address=self.address,
                                        cert=certificate[0], key=certificate[1])
        self._changes = 0
        self.start()

    def start(self) -> None:
        self._process = self._spawn()
        self._published = 0
        self.thaw()

    def kill(self) -> None:
        self._runs = False
        self._process.kill()

    def freeze(self) -> None:
        self._runs = False
        self._process.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._runs = True
        self._process.signal(signal.SIGCONT)
        self._publish()

    def change(self) -> None:
        self._changes += 1
        self._publish()

    def _publish(self) -> None:
        while self._runs and self._published < self._changes:
            self._published += 1
            if self._process.ask("publish 0")["watches"]:
                # It takes no other change until a timer, a millisecond later, has sent this one.
                time.sleep(0.01)
                self._process.ask("stats")


class HeavyTraffic:
    """Reads with a token, as fast as they are answered, and none may fail. Beside them nodes with
    certificates write, and compare each event of their watches."""

    def __init__(self, site: Site, backends: list[FastBackend], fleet: Path,
                 authority: tuple[Path, Path]) -> None:
        self._site = site
        self._backends = backends
        self._spawn_fleet = functools.partial(
            Tool, fleet, address=site.proxy.address, cert=authority[0], key=authority[1],
            nodes=NODES, watches=WATCHES // NODES, work="leases", rate=WRITES_PER_SECOND)
        self._changes = 0
        self._readers = Repeated([
            functools.partial(self._read, "--requests=15000", "--max-concurrent-streams=16"),
            functools.partial(self._read, "--requests=3000", "--h1"), self._list])

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with self._spawn_fleet() as self._fleet, self._readers.running():
            self._seen = self._fleet.ask("connect")
            self._fleet.ask("start")
            yield

    def change(self) -> None:
        self._changes += 1
        for backend in self._backends:
            backend.change()

    def check(self, restarted: bool) -> None:
        def caught_up() -> bool:
            stats = self._fleet.ask("stats")
            assert not stats["wrong_events"], "a watch lost or repeated an event"
            assert restarted or stats["lost_watches"] == self._seen["lost_watches"], "a watch ended"
            return bool((stats["open_watches"], stats["changes"])
                        == (WATCHES, WATCHES * self._changes))

        self._readers.check()
        wait_for(caught_up, "every watch to have every event")
        stats = self._fleet.ask("stats")
        self._site.counts["requests"] += stats["answered"] - self._seen["answered"]
        self._site.counts["writes cut"] += stats["lost_requests"] - self._seen["lost_requests"]
        self._seen = stats
        # Long before the watches' own timeout.
        if self._site.counts["rounds"] % 8 == 7:
            self._fleet.ask("reconnect")

    def _read(self, *options: str) -> None:
        """By count: with --duration, h2load can run on for ever after it has reconnected."""
        restarts = self._site.counts["hot restarts"]
        output = self._h2load(OBJECT, "--clients=8", *options)
        # h2load does not follow a GOAWAY.
        restarted = self._site.restarting or self._site.counts["hot restarts"] != restarts
        assert restarted or " 0 failed, 0 errored" in output, output

    def _list(self) -> None:
        """Too large to be retried, so a kill may cut it."""
        self._h2load(LIST, "--requests=1", "--window-bits=22")
        time.sleep(3)

    def _h2load(self, path: str, *options: str) -> str:
        output = run(["h2load", *options, "--header=authorization: Bearer soak",
                      f"https://{self._site.proxy.address}{path}"]).stdout
        answers = re.search(r"status codes: (\d+) 2xx, 0 3xx, 0 4xx, 0 5xx", output)
        assert answers, output
        self._site.counts["requests"] += int(answers[1])
        return output


def soak(directory: Path, kubefront: Path, tools: Path, seconds: float) -> bool:
    pki = Pki(directory / "pki")
    certificate = pki.apiserver.write(directory, "apiserver")
    with contextlib.ExitStack() as stack:
        backends = [FastBackend(tools / "bench_backend", certificate) for _ in range(3)]
        for backend in backends:
            stack.callback(backend.kill)
        config = {**CONFIG, "pki": pki.folder, "backends": [each.address for each in backends],
                  "health": {"interval": "200ms"}}
        proxy = stack.enter_context(Proxy(directory, config, executable=kubefront, env=ENVIRONMENT))
        proxy.wait_state("ready")
        site = Site("heavy", proxy, pki, backends)
        traffic = HeavyTraffic(site, backends, tools / "bench_fleet", pki.ca.write(directory, "ca"))
        passed = site.soak(traffic, seconds)
    return passed
