"""kubefront beside its peers, one kind of traffic to a row."""

import contextlib
import time
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, Callable, ContextManager, Iterator

from driver import loads, machine, proxies
from driver.loads import LIST, OBJECT, Sampler, Trial
from driver.proxies import Role
from driver.stage import Stage, say
from support.ports import free_address
from support.process import run

_GIB = 1 << 30
_MEMORY_ROUNDS = 3
# As an operator has it: commands for rules are on, and there are a few rules.
_USUAL = """state_dir: state
rules:
  - {match: {address: 10.9.0.0/16}, block: true}
  - {match: {user: "system:serviceaccount:monitoring:*", verb: list}, block: true}
"""


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    factor: float  # from what a sampler returns


@dataclass(frozen=True)
class Row:
    label: str
    work: str
    measure: Measure
    load: Callable[[Trial], ContextManager[Sampler]]
    role: Role = Role()


_PER_REQUEST = Measure("CPU per request", "µs", 1e6)
_PER_EVENT = Measure("CPU per event", "µs", 1e6)
_PER_CONNECTION = Measure("CPU per connection", "µs", 1e6)
_PER_GIB = Measure("CPU per GiB", "ms", 1e3 * _GIB / LIST[1])
_PER_NODE = Measure("Memory per node", "KiB", 1)

_small = partial(loads.token_requests, target=OBJECT, connections=32, streams=8)
_lists = partial(loads.token_requests, target=LIST, connections=4)
_NODES = Role(certificates=True)

go_requests = partial(loads.fleet_requests, connections=32, streams=8, tokens=1)

ROWS = {
    "h2": Row("HTTP/2 with a token", "HTTP/2, 32 connections × 8 streams, a token", _PER_REQUEST,
              _small),
    "h2-go": Row("HTTP/2 as client-go", "The same, with client-go's header encoding", _PER_REQUEST,
                 go_requests),
    "certificates": Row("Client certificates", "200 connections with client certificates",
                        _PER_REQUEST, partial(loads.fleet_requests, connections=200), _NODES),
    "h1": Row("HTTP/1.1 with a token", "HTTP/1.1, 64 connections, a token", _PER_REQUEST,
              partial(loads.token_requests, target=OBJECT, connections=64, http1=True)),
    "lists": Row("16 MiB lists", "16 MiB lists, 4 at a time", _PER_GIB, _lists, Role(lists=True)),
    "handshakes": Row("New connections", "New connections, each with its own certificate",
                      _PER_CONNECTION, loads.new_connections, _NODES),
    "memory": Row("Idle nodes", "1,000 nodes with 10 idle watches each", _PER_NODE,
                  loads.idle_watches, _NODES),
    "events-json": Row("JSON events", "1 KB JSON events, 10,000 different watches", _PER_EVENT,
                       partial(loads.events, encoding="json"), _NODES),
    "events-protobuf": Row("Protobuf events", "The same in protobuf", _PER_EVENT,
                           partial(loads.events, encoding="protobuf"), _NODES),
    "passthrough": Row("Passthrough requests", "The first row, in passthrough", _PER_REQUEST,
                       _small, Role(passthrough=True)),
    "passthrough-lists": Row("Passthrough lists", "The lists, in passthrough", _PER_GIB, _lists,
                             Role(passthrough=True, lists=True)),
}


@contextlib.contextmanager
def sampler(stage: Stage, row: Row, name: str) -> Iterator[Sampler]:
    address = free_address()
    upstream = proxies.static_upstream(stage, address)
    with (stage.backend(address) as backend,
          proxies.running(stage, name, upstream, row.role) as proxy,
          row.load(Trial(stage, proxy, backend)) as sample,
          stage.attached(proxy.pids[0]) if name == "kubefront" else contextlib.nullcontext()):
        yield sample


def _take_turns(stage: Stage, row: Row, samples: dict[str, list[float]], rounds: int) -> None:
    with contextlib.ExitStack() as stack:
        samplers = {name: stack.enter_context(sampler(stage, row, name)) for name in samples}
        for name, taken in loads.take_turns(samplers, rounds, row.measure.factor).items():
            samples[name] += taken


def _cipher_floor() -> float:
    """Milliseconds to decrypt a GiB and encrypt it again, in full TLS records."""
    def seconds_per_byte(*direction: str) -> float:
        speed = run(["taskset", "--cpu-list", str(machine.PROXY_CORE), "openssl", "speed", "-mr",
                     "-seconds", "1", "-bytes", "16384", *direction, "-evp", "aes-128-gcm"])
        return 1 / float(speed.stdout.rpartition(":")[2])

    return round((seconds_per_byte() + seconds_per_byte("-decrypt")) * _GIB * 1e3, 1)


def measure(stage: Stage, key: str) -> dict[str, Any]:
    row, settings, started = ROWS[key], stage.settings, time.monotonic()
    samples: dict[str, list[float]] = {
        name: [] for name in settings.proxies
        if not row.role.passthrough or proxies.program_of(name) in ("kubefront", "haproxy")}
    if row.measure == _PER_NODE:
        for done in range(min(settings.rounds, _MEMORY_ROUNDS)):
            for name, taken in samples.items():
                # nginx needs a backend handshake for each watch, which takes most of this row.
                if proxies.program_of(name) != "nginx" or done == 0:
                    _take_turns(stage, row, {name: taken}, 1)
    else:
        _take_turns(stage, replace(row, role=replace(row.role, config=_USUAL)), samples,
                    settings.rounds)
    medians = {name: round(median(taken), 2) for name, taken in samples.items()}
    say(f"  {medians} {row.measure.unit} ({time.monotonic() - started:.0f} s)")
    floor = {"cipher_floor": _cipher_floor()} if key == "lists" else {}
    return {"unit": row.measure.unit, "seconds": settings.seconds, "samples": samples, **floor}
