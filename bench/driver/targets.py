"""What the project aims at, and whether the results meet it."""

from dataclasses import dataclass
from statistics import mean
from typing import Any, Iterator, Mapping

from driver import (honest, report_cost, report_sharing, rules, sharing, table, takeover,
                    virtual_address)
from driver.interval import ratio_by_round
from driver.markdown import grid

_Results = Mapping[str, Any]
_AGAINST_THE_BEST_PEER = {**dict.fromkeys(table.ROWS, 0.65), "handshakes": 0.6, "passthrough": 0.9,
                          "passthrough-lists": 1.0}
_ADDRESS_SECONDS = {"killed": 1.0, "unplugged": 1.0, "frozen": 1.5}


@dataclass(frozen=True)
class Target:
    what: str
    value: float | None  # none if the measurement ran out of time
    most: float
    unit: str = ""

    def cells(self) -> list[str]:
        is_met = self.value is not None and self.value <= self.most
        result = "too slow" if self.value is None else f"{self.value:.3g}{self.unit}"
        return [self.what, result, f"{self.most:g}{self.unit}", "met" if is_met else "**missed**"]


def _cost(results: _Results) -> Iterator[Target]:
    for key, each in report_cost.comparisons(results).items():
        if each.ratios:
            yield Target(f"{each.row.label}, against the best peer", each.ratios[0],
                         _AGAINST_THE_BEST_PEER[key], "×")
    if added := report_cost.added_latency(results).get("kubefront"):
        yield Target("Added latency", added[0], 0.2, " ms")
    for key in rules.ROWS:
        if costs := results.get(f"rules-{key}", {}).get("costs"):
            yield Target(f"{table.ROWS[key].label}, with 100 rules against none",
                         ratio_by_round(costs["hundred"], costs["none"])[0], 1.05, "×")


def _takeover(results: _Results) -> Iterator[Target]:
    runs = takeover.summarize(results)
    if {"kubefront", "haproxy"} <= runs.keys():
        yield Target("A takeover, against HAProxy",
                     runs["kubefront"]["seconds"] / runs["haproxy"]["seconds"], 0.7, "×")
        yield Target("Tries dropped in it", runs["kubefront"]["dropped"], 0)


def _sharing(results: _Results) -> Iterator[Target]:
    for key, row in sharing.ROWS.items():
        if key in results:
            ours, theirs = (report_sharing.costs(results[key]["micros"][name])
                            for name in ("kubefront", "haproxy-l4"))
            yield Target(f"{row.title}: apiservers' CPU, against HAProxy",
                         max(0.0, ratio_by_round(ours[0], theirs[0])[0]), 0.05, "×")
            yield Target("The same with the proxy's", ratio_by_round(ours[2], theirs[2])[0], 0.3,
                         "×")


def _fleet(results: _Results) -> Iterator[Target]:
    def per_node(fleet: Any) -> list[float]:
        return [(fleet["mib"] - fleet["empty_mib"]) / fleet["nodes"],
                fleet["cores"] / fleet["nodes"]]

    if counts := results.get("spread", {}).get("connections"):
        yield Target("The busiest worker's connections, against its share",
                     max(counts) / mean(counts), 1.2, "×")
    if not (large := results.get("large-fleet")):
        return
    yield Target(f"{large['nodes']:,} nodes: memory", large["mib"], 300, " MiB")
    yield Target("Their CPU, of one core", large["cores"] * 100, 25, "%")
    if small := results.get("small-fleet"):
        growth = max(many / few for many, few in zip(per_node(large), per_node(small)))
        yield Target(f"Memory or CPU for each node, against {small['nodes']:,}", growth, 1.25, "×")
    kill, storm = large["kill"], large["storm"]
    yield Target("A backend is killed: its watches move", kill["moved_seconds"], 10, " s")
    yield Target("Watches cut, and events missed or wrong",
                 kill["watches_cut"] + kill["missed_events"] + kill["wrong_events"], 0)
    yield Target("Renewals lost, unless all were in flight",
                 0 if kill["lost_only_in_flight"] else kill["renewals_lost"], 0)
    yield Target("All nodes reconnect", storm["back_seconds"], 6, " s")
    yield Target("Other clients' reads lost meanwhile", storm["reads_lost"], 0)
    yield Target("Their slowest read", storm["latency_ms"].get("max"), 100, " ms")
    yield Target("Memory after the nodes leave, with nine tenths given back", storm["left_mib"],
                 storm["left_target_mib"], " MiB")


def _lists(results: _Results) -> Iterator[Target]:
    ours, theirs = results.get("storm:kubefront"), results.get("storm:haproxy-l4")
    if ours and theirs:
        yield Target("A storm of lists: others' median, against HAProxy",
                     ours["median_ms"] / theirs["median_ms"], 0.05, "×")
        yield Target("Their failures", ours["failed"], 0)
        yield Target("The apiservers' memory, against HAProxy",
                     ours["memory_mib"] / theirs["memory_mib"], 0.6, "×")
        yield Target("Lists that HAProxy serves, against ours", theirs["lists"] / ours["lists"], 2,
                     "×")
    for key, (title, _) in honest.LOADS.items():
        if seconds := results.get(key, {}).get("list_seconds"):
            yield Target(f"{title}, against direct", seconds["kubefront"] / seconds["direct"], 1.2,
                         "×")


def _address(results: _Results) -> Iterator[Target]:
    for name, taken in results.get("keepalived", {}).get("seconds", {}).items():
        yield Target(f"{virtual_address.FAULTS[name][0]}: the address moves", max(taken),
                     _ADDRESS_SECONDS[name], " s")


def _clusters(results: _Results) -> Iterator[Target]:
    if idle := results.get("idle-clusters"):
        yield Target("An idle cluster's memory", idle["mib_each"], 4, " MiB")
        yield Target("Its CPU, of one core", idle["cores_each"] * 100, 0.1, "%")
    if costs := results.get("routing", {}).get("connection"):
        yield Target("A routed connection, against a direct one",
                     ratio_by_round(costs["router"], costs["direct"])[0], 1.1, "×")


def report(results: _Results) -> str:
    groups = _cost, _takeover, _sharing, _fleet, _lists, _address, _clusters
    return grid(["What", "Result", "At most", "Verdict"],
                (target.cells() for group in groups for target in group(results)))
