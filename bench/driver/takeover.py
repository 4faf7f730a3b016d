"""A new instance gets the address, and every node connects to it at once."""

import contextlib
import time
from statistics import median
from typing import Any, Mapping

from driver import proxies
from driver.markdown import figure, grid
from driver.proxies import Role
from driver.stage import WATCHES_PER_NODE, Stage, say
from support.ports import free_address
from support.wait import wait_for

_ROUNDS = 5


def _sample(stage: Stage, name: str) -> dict[str, float]:
    nodes = stage.settings.nodes
    addresses = [free_address() for _ in range(3)]
    with contextlib.ExitStack() as stack:
        for address in addresses:
            stack.enter_context(stage.backend(address))
        proxy = stack.enter_context(proxies.running(
            stage, name, proxies.static_upstream(stage, *addresses),
            Role(certificates=True, takeover=True)))
        fleet = stack.enter_context(stage.fleet(
            proxy.address, nodes=nodes, at_once=nodes, watches=WATCHES_PER_NODE,
            encoding="protobuf"))
        if name == "kubefront":
            stack.enter_context(stage.attached(proxy.pids[0]))
        started, cpu = time.monotonic(), proxy.cpu_seconds()
        fleet.ask("connect")
        wait_for(lambda: fleet.count("open_watches") == nodes * WATCHES_PER_NODE,
                 f"every watch through {name}", 60, 0.05)
        sample = {"seconds": round(time.monotonic() - started, 2),
                  "cpu_seconds": round(proxy.cpu_seconds() - cpu, 2),
                  "dropped": fleet.count("lost_connections")}
    return sample


def measure(stage: Stage) -> dict[str, Any]:
    samples: dict[str, list[dict[str, float]]] = {
        name: [] for name in stage.settings.proxies
        if proxies.program_of(name) in ("kubefront", "haproxy")}
    for _ in range(min(_ROUNDS, stage.settings.rounds)):
        for name, taken in samples.items():
            taken.append(_sample(stage, name))
        say(f"  { {name: taken[-1] for name, taken in samples.items()} }")
    return {"nodes": stage.settings.nodes, "takeovers": samples}


def summarize(results: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """By program: the median times, and the most tries that were dropped."""
    summaries = {name: {"seconds": median(each["seconds"] for each in taken),
                        "cpu_seconds": median(each["cpu_seconds"] for each in taken),
                        "dropped": max(each["dropped"] for each in taken)}
                 for name, taken in results.get("takeover", {}).get("takeovers", {}).items()}
    return proxies.best_versions(summaries, lambda each: each["seconds"])


def report(results: Mapping[str, Any]) -> str:
    nodes = results.get("takeover", {}).get("nodes", 0)
    return grid([f"{nodes:,} nodes, through", "Until all watches run, s", "The proxy's CPU, s",
                 "Tries dropped"],
                ([proxies.NAMES[name], figure(each["seconds"]), figure(each["cpu_seconds"]),
                  f"{each['dropped']:,}"] for name, each in summarize(results).items()))
