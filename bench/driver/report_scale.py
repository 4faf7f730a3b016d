"""The report's sections on large fleets, and the sizing that follows from them."""

from statistics import mean, median
from typing import Any, Iterator, Mapping

from driver.markdown import figure, grid, paragraphs, verdict

_FLAT = 1.25
_EVEN = 1.2
_Check = tuple[str, str, str, bool]  # what, result, target, met


def _kib_per_node(fleet: Any) -> float:
    return float((fleet["mib"] - fleet["empty_mib"]) * 1024 / fleet["nodes"])


def _micros_per_node(fleet: Any) -> float:
    return float(fleet["cores"] * 1e6 / fleet["nodes"])


def _seconds(value: float | None) -> str:
    return "more than the time allowed" if value is None else f"{value:.1f} s"


def _fleet_checks(small: Any, large: Any) -> Iterator[_Check]:
    yield (f"{large['nodes']:,} nodes",
           f"{figure(large['mib'])} MiB and {large['cores']:.1%} of one core",
           "under 300 MiB and 25%", large["mib"] < 300 and large["cores"] < 0.25)
    if small:
        memory = _kib_per_node(large) / _kib_per_node(small)
        cpu = _micros_per_node(large) / _micros_per_node(small)
        yield (f"Cost per node, {large['nodes']:,} against {small['nodes']:,}",
               f"{memory:.2f}× the memory, {cpu:.2f}× the CPU", f"≤ {_FLAT}×",
               max(memory, cpu) <= _FLAT)


def _kill_checks(kill: Any) -> Iterator[_Check]:
    late = "" if kill["lost_only_in_flight"] else ", some sent after its death"
    yield ("A backend is killed: lease renewals",
           f"{kill['renewals_lost']:,} lost and {kill['renewals']:,} answered{late}",
           "none lost but those in flight", kill["lost_only_in_flight"])
    harm = kill["watches_cut"], kill["missed_events"], kill["wrong_events"]
    yield (f"Its {kill['watches_on_victim']:,} watches",
           f"moved in {_seconds(kill['moved_seconds'])}; {harm[0]:,} cut, {harm[1]:,} events "
           f"missed, {harm[2]:,} repeated or wrong",
           "all moved within 10 s", (kill["moved_seconds"] or 99) <= 10 and not any(harm))


def _storm_checks(storm: Any, empty_mib: float) -> Iterator[_Check]:
    yield ("All nodes reconnect at once",
           f"back in {_seconds(storm['back_seconds'])}, with {storm['connections_dropped']:,} "
           f"tries dropped; memory peaks at {figure(storm['peak_mib'])} MiB",
           "all back within 6 s", (storm["back_seconds"] or 99) <= 6)
    times = storm["latency_ms"]
    took = (f"; median {figure(times['p50'])} ms, slowest {figure(times['max'])} ms"
            if times["count"] else "")
    yield ("Established clients meanwhile",
           f"{storm['reads_lost']:,} reads lost and {storm['reads']:,} answered{took}",
           "none lost, and none over 100 ms",
           storm["reads"] > 0 and storm["reads_lost"] == 0 and times["max"] < 100)
    yield ("Memory after the nodes leave",
           f"{figure(storm['left_mib'])} MiB after {storm['left_seconds']:.0f} s; "
           f"{figure(empty_mib)} MiB before they came",
           "nine tenths given back", storm["left_mib"] <= storm["left_target_mib"])


def _checks(results: Mapping[str, Any]) -> Iterator[_Check]:
    if large := results.get("large-fleet"):
        yield from _fleet_checks(results.get("small-fleet"), large)
        yield from _kill_checks(large["kill"])
        yield from _storm_checks(large["storm"], large["empty_mib"])
    if "spread" in results:
        counts = results["spread"]["connections"]
        yield (f"{sum(counts):,} connections on {len(counts)} workers", ", ".join(map(str, counts)),
               f"none above {_EVEN}× its share", max(counts) <= _EVEN * mean(counts))


def scale(results: Mapping[str, Any]) -> str:
    fleets = [results[key] for key in ("small-fleet", "large-fleet") if key in results]
    return paragraphs(
        grid(["Nodes", "Memory, MiB", "Per node, KiB", "CPU, of one core", "Per node, µs a second",
              "CPU to join, ms per node"],
             ([f"{fleet['nodes']:,}", figure(fleet["mib"]), figure(_kib_per_node(fleet)),
               f"{fleet['cores']:.1%}", figure(_micros_per_node(fleet)),
               figure(fleet["join_cpu_seconds"] * 1000 / fleet["nodes"])] for fleet in fleets)),
        grid(["Scenario", "Result", "Target"],
             ([what, result, f"{target}: {verdict(met)}"]
              for what, result, target, met in _checks(results))))


def pods(results: Mapping[str, Any]) -> str:
    return grid(
        ["Nodes", "Pods", "Memory, MiB", "Per pod, KiB", "CPU with nodes alone",
         "CPU while naming", "CPU afterwards", "Token reviews", "All named after"],
        ([f"{row['nodes']:,}", f"{row['pods']:,}", figure(row["mib"]),
          figure((row["mib"] - row["nodes_mib"]) * 1024 / row["pods"]),
          *(f"{row[key]:.1%}" for key in ("nodes_cores", "naming_cores", "cores")),
          f"{row['reviews']:,}", f"{row['naming_seconds']:.0f} s"]
         for row in (results[key] for key in ("few-pods", "many-pods") if key in results)))


def _sizes(small: Any, large: Any) -> Iterator[list[str]]:
    """Straight lines through the two fleets; the storm's peak is in proportion to the large one."""
    def between(field: str, nodes: int) -> float:
        share = (nodes - small["nodes"]) / (large["nodes"] - small["nodes"])
        return float(small[field] + share * (large[field] - small[field]))

    storm_per_node = (large["storm"]["peak_mib"] - large["empty_mib"]) / large["nodes"]
    for nodes in (small["nodes"], large["nodes"] // 5, large["nodes"] // 2, large["nodes"]):
        peak = max(between("mib", nodes), large["empty_mib"] + nodes * storm_per_node)
        yield [f"{nodes:,}", f"{between('mib', nodes):.0f}", f"{peak:.0f}",
               f"{between('cores', nodes):.1%}", f"{between('join_cpu_seconds', nodes):.1f}"]


def _rates(results: Mapping[str, Any]) -> Iterator[list[str]]:
    for key, what, per_second in (("h2", "Small HTTP/2 requests", 1e6),
                                  ("events-json", "Watch events of 1 KB", 1e6),
                                  ("handshakes", "New connections", 1e6),
                                  ("lists", "MiB of lists", 1024e3)):
        if samples := results.get(key, {}).get("samples", {}).get("kubefront"):
            yield [what, figure(per_second / median(samples))]


def sizing(results: Mapping[str, Any]) -> str:
    small, large = results.get("small-fleet"), results.get("large-fleet")
    comparable = small and large and small["nodes"] < large["nodes"]
    return paragraphs(
        grid(["Nodes", "Memory at rest, MiB", "When all reconnect, MiB", "CPU at rest, of one core",
              "CPU seconds for all to connect"], _sizes(small, large) if comparable else []),
        grid(["Other traffic", "Each second, on one full core"], _rates(results)))
