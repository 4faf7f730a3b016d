"""The report's sections on a storm of lists, on honest loads of them, and on the cost of rules."""

from statistics import median
from typing import Any, Mapping

from driver import honest, rules, table
from driver.interval import median_with_interval
from driver.markdown import figure, grid, paragraphs, verdict
from driver.storm import BALANCERS

_RULES_TARGET = 1.05
_HONEST_TARGET = 1.2


def _against_haproxy(ours: Any, theirs: Any) -> list[str]:
    median_ms, memory, lists = (ours[key] / theirs[key]
                                for key in ("median_ms", "memory_mib", "lists"))
    return ["Against HAProxy, and the target",
            f"{median_ms:.3f}×; ≤ 0.05×: {verdict(median_ms <= 0.05)}", "",
            f"none: {verdict(ours['failed'] == 0)}",
            f"{memory:.2f}×; ≤ 0.6×: {verdict(memory <= 0.6)}",
            f"{lists:.2f}×; ≥ 0.5×: {verdict(lists >= 0.5)}", ""]


def storm(results: Mapping[str, Any]) -> str:
    runs = {name: run for name in BALANCERS if (run := results.get(f"storm:{name}"))}
    rows = [[BALANCERS[name].title, f"{figure(run['median_ms'])} ms ({figure(run['calm_ms'])})",
             f"{figure(run['p95_ms'])} ms",
             f"{run['failed']} of {run['requests']:,}", f"+{run['memory_mib']:,} MiB",
             f"{run['lists']:,}", f"{run['lists_refused']:,}"] for name, run in runs.items()]
    if {"kubefront", "haproxy-l4"} <= runs.keys():
        rows.append(_against_haproxy(runs["kubefront"], runs["haproxy-l4"]))
    start = ""
    if seconds := results.get("start", {}).get("start_seconds"):
        queued, unqueued = (", ".join(f"{each:.1f}" for each in seconds[name])
                            for name in ("kubefront", "unqueued"))
        start = ("With no storm, a controller manager and a scheduler were at work after "
                 f"{queued} s with the queue, and after {unqueued} s without it.")
    return paragraphs(grid(["Through", "Others' median (before the storm)", "Their 95th percentile",
                            "Their failures", "Apiservers' memory", "Lists served",
                            "Lists refused"], rows), start)


def honest_loads(results: Mapping[str, Any]) -> str:
    def cells(title: str, result: Any) -> list[str]:
        seconds, refusals = result["list_seconds"], result["refusals"]
        ratio = seconds["kubefront"] / seconds["direct"]
        return [title, *(f"{seconds[way]:.1f} s ({refusals[way]})" for way in honest.WAYS),
                f"{ratio:.2f}×; ≤ {_HONEST_TARGET}×: {verdict(ratio <= _HONEST_TARGET)}"]

    return grid(["Load", "Directly (429s)", "`queue_lists: false`", "kubefront",
                 "Against direct, and the target"],
                (cells(title, results[key]) for key, (title, _) in honest.LOADS.items()
                 if key in results))


def rules_cost(results: Mapping[str, Any]) -> str:
    def cells(key: str, costs: Any) -> list[str]:
        middle, low, high = median_with_interval(
            [ruled / plain for ruled, plain in zip(costs["hundred"], costs["none"])])
        return [table.ROWS[key].label, figure(median(costs["none"])),
                figure(median(costs["hundred"])), f"{middle:.3f}× ({low:.2f} to {high:.2f})",
                f"≤ {_RULES_TARGET}×: {verdict(middle <= _RULES_TARGET)}"]

    return grid(["Work", "No rules, µs", "100 rules, µs", "Ratio", "Target"],
                (cells(key, result["costs"]) for key in rules.ROWS
                 if (result := results.get(f"rules-{key}"))))
