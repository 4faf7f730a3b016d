"""The report's sections on large fleets, and the sizing that follows from them."""

from statistics import median
from typing import Any, Iterator, Mapping

from driver.markdown import figure, grid, paragraphs


def seconds(value: float | None) -> str:
    return "more than the time allowed" if value is None else f"{value:.1f} s"


def fleet_faults(results: Mapping[str, Any]) -> str:
    if not (large := results.get("large-fleet")):
        return ""
    kill, storm = large["kill"], large["storm"]
    times = storm["latency_ms"]
    slowest = f", the slowest in {figure(times['max'])} ms" if times["count"] else ""
    return grid([f"Fault under {large['nodes']:,} nodes", "Result"], [
        ["One of three backends is killed",
         f"Its {kill['watches_on_victim']:,} watches move in {seconds(kill['moved_seconds'])}: "
         f"{kill['watches_cut']:,} cut, {kill['missed_events']:,} events missed, "
         f"{kill['wrong_events']:,} wrong. {kill['renewals_lost']:,} of "
         f"{kill['renewals'] + kill['renewals_lost']:,} lease renewals fail"],
        ["Then all nodes reconnect",
         f"Back in {seconds(storm['back_seconds'])}, with {storm['connections_dropped']:,} tries "
         f"dropped. Other clients lose {storm['reads_lost']:,} reads and get {storm['reads']:,}"
         f"{slowest}"]])


def pods(results: Mapping[str, Any]) -> str:
    return grid(
        ["Nodes", "Pods", "Memory, MiB", "Per pod, KiB", "CPU without pods", "With them",
         "CPU for all to connect"],
        ([f"{row['nodes']:,}", f"{row['pods']:,}", figure(row["mib"]),
          figure((row["mib"] - row["nodes_mib"]) * 1024 / row["pods"]),
          *(f"{row[key]:.1%}" for key in ("nodes_cores", "cores")),
          f"{row['join_cpu_seconds']:.1f} s"]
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
               f"{between('cores', nodes):.1%}"]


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
        grid(["Nodes", "Memory at rest, MiB", "When all reconnect, MiB", "CPU, of one core"],
             _sizes(small, large) if comparable else []),
        grid(["Other traffic", "Each second, on one full core"], _rates(results)))
