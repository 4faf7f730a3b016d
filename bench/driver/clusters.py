"""Many clusters on one host: what idle ones cost, and what the router adds to a client's cost."""

import contextlib
import json
import time
import urllib.request
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, Callable, ContextManager, Iterator, Mapping

from driver import loads, machine, proxies, table
from driver.interval import ratio_by_round
from driver.markdown import figure, grid, paragraphs, ratio
from driver.proxies import Proxy, Role
from driver.stage import Stage
from support.ports import free_address
from support.process import Daemon
from support.wait import wait_for

CLUSTERS = 200
_NAME = "measured.test"
_IDLE_SECONDS = 30
_WAYS = {"direct": "Its own port", "router": "The router", "haproxy": "HAProxy, by SNI"}


def _write_neighbours(stage: Stage, folder: Path, backends: list[str], listen: str) -> list[Path]:
    """As `join --cluster` does, but with one PKI and fixed backends."""
    paths = [folder / f"c{n}.yaml" for n in range(CLUSTERS)]
    for path in paths:
        path.write_text(json.dumps({
            "routed": True, "listen": listen, "workers": 2, "endpoint": f"{path.stem}.test",
            "backends": backends, "pki": str(stage.pki.folder), "state_dir": path.stem}))
    return paths


@contextlib.contextmanager
def _router(stage: Stage, folder: Path, *flags: str) -> Iterator[Daemon]:
    with Daemon(["taskset", "--cpu-list", str(machine.PROXY_CORE), stage.settings.kubefront,
                 "route", "--clusters", folder, *flags], folder / "log") as daemon:
        daemon.wait_for(lambda: "the router started" in daemon.log(), "the router to start")
        yield daemon


def measure_idle(stage: Stage) -> dict[str, Any]:
    def scrape() -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{metrics}/metrics", timeout=30) as page:
            return str(page.read().decode())

    def count_ready() -> int:
        return sum(line.startswith("kubefront_ready{") and line.endswith(" 1")
                   for line in scrape().splitlines())

    folder, metrics = stage.folder("clusters"), free_address()
    backends = [free_address() for _ in range(3)]
    with contextlib.ExitStack() as stack:
        for address in backends:
            stack.enter_context(stage.backend(address))
        instances = [stack.enter_context(Daemon(
            ["taskset", "--cpu-list", str(machine.PROXY_CORE), stage.settings.kubefront, "run",
             "--config", path], path.with_suffix(".log")))
            for path in _write_neighbours(stage, folder, backends, free_address())]
        router = stack.enter_context(_router(stage, folder, "--metrics", metrics))
        wait_for(lambda: count_ready() == CLUSTERS, "every instance", 120, 1)
        started = time.monotonic()
        scraped = {"scrape_bytes": len(scrape()), "scrape_seconds": time.monotonic() - started}
        time.sleep(10)
        every = Proxy("", [each.process.pid for each in (router, *instances)])
        started, cpu = time.monotonic(), every.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        cores = (every.cpu_seconds() - cpu) / (time.monotonic() - started)
        mib = every.pss_kib() / 1024
    return {"mib_each": round(mib / CLUSTERS, 2), "cores_each": round(cores / CLUSTERS, 6),
            **scraped}


@contextlib.contextmanager
def _reached_by(stage: Stage, way: str) -> Iterator[loads.Trial]:
    """The proxy of the trial is the instance with whatever stands before it."""
    folder, address = stage.folder("clusters"), free_address()
    config = f"endpoint: {_NAME}\nstate_dir: {folder}/state\n"
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(stage.backend(address))
        upstream = proxies.static_upstream(stage, address)
        proxy = stack.enter_context(
            proxies.running(stage, "kubefront", upstream, Role(config=config)))
        if way == "router":
            (folder / "measured.yaml").write_text(config)
            _write_neighbours(stage, folder, [address], front := free_address())
            router = stack.enter_context(_router(stage, folder, "--listen", front))
            proxy = Proxy(front, [*proxy.pids, router.process.pid])
        elif way != "direct":
            peer = stack.enter_context(proxies.running(
                stage, way, replace(upstream, addresses=[proxy.address]), Role(by_name=_NAME)))
            proxy = Proxy(peer.address, proxy.pids + peer.pids)
        yield loads.Trial(stage, proxy, backend)


def measure_routing(stage: Stage) -> dict[str, Any]:
    ways = ["direct", "router", *(name for name in stage.settings.proxies
                                  if proxies.program_of(name) == "haproxy")]
    result = {}
    kinds: dict[str, Callable[..., ContextManager[loads.Sampler]]] = {
        "connection": loads.new_connections, "request": table.go_requests}
    for kind, load in kinds.items():
        with contextlib.ExitStack() as stack:
            result[kind] = loads.take_turns({
                way: stack.enter_context(load(stack.enter_context(_reached_by(stage, way)),
                                              name=_NAME))
                for way in ways}, stage.settings.rounds, 1e6)
    return result


def report(results: Mapping[str, Any]) -> str:
    text = ""
    if idle := results.get("idle-clusters"):
        text = (f"Each of {CLUSTERS} idle clusters takes {idle['mib_each']:.1f} MiB and "
                f"{idle['cores_each']:.2%} of a core, the router's share included.")
    if not (routing := results.get("routing")):
        return text
    costs = [proxies.best_versions(routing[kind], median, _WAYS)
             for kind in ("connection", "request")]
    return paragraphs(text, grid(
        ["Reached through", "New connection, µs", "Against the first", "Request, µs",
         "Against the first"],
        ([_WAYS[way], *(cell for each in costs for cell in (
            figure(median(each[way])),
            "" if way == "direct" else ratio(*ratio_by_round(each[way], each["direct"]))))]
         for way in costs[0])))
