"""The report's sections on a storm of lists, on honest loads of them, and on the cost of rules."""

from statistics import median
from typing import Any, Mapping

from driver import honest, rules, table
from driver.interval import ratio_by_round
from driver.markdown import figure, grid, ratio
from driver.storm import BALANCERS


def storm(results: Mapping[str, Any]) -> str:
    return grid(["Through", "Others' median (before)", "95th percentile", "Their failures",
                 "Apiservers' memory", "Lists served", "Refused"],
                ([balancer.title, f"{figure(run['median_ms'])} ms ({figure(run['calm_ms'])})",
                  f"{figure(run['p95_ms'])} ms", f"{run['failed']} of {run['requests']:,}",
                  f"+{run['memory_mib']:,} MiB", f"{run['lists']:,}", f"{run['lists_refused']:,}"]
                 for name, balancer in BALANCERS.items() if (run := results.get(f"storm:{name}"))))


def controllers_start(results: Mapping[str, Any]) -> str:
    if not (seconds := results.get("start", {}).get("start_seconds")):
        return ""
    queued, unqueued = (", ".join(f"{each:.1f}" for each in seconds[name])
                        for name in ("kubefront", "unqueued"))
    return (f"A controller manager and a scheduler were at work after {queued} s with the queue, "
            f"and after {unqueued} s without it.")


def honest_loads(results: Mapping[str, Any]) -> str:
    return grid(["Load", "Directly (429s)", "`queue_lists: false`", "kubefront"],
                ([title, *(f"{run['list_seconds'][way]:.1f} s ({run['refusals'][way]})"
                           for way in honest.WAYS)]
                 for key, (title, _) in honest.LOADS.items() if (run := results.get(key))))


def rules_cost(results: Mapping[str, Any]) -> str:
    def cells(key: str, costs: Any) -> list[str]:
        return [table.ROWS[key].label, figure(median(costs["none"])),
                figure(median(costs["hundred"])),
                ratio(*ratio_by_round(costs["hundred"], costs["none"]))]

    return grid(["Work", "No rules, µs", "100 rules, µs", "Ratio"],
                (cells(key, result["costs"]) for key in rules.ROWS
                 if (result := results.get(f"rules-{key}"))))
