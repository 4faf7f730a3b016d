"""The report's sections on faults."""

from typing import Any, Callable, Mapping

from driver.failover import BALANCERS, SCENARIOS
from driver.markdown import grid, paragraphs
from support.faults import WATCHES

_BUSY = "† Other work was running on the machine, so trust the counts and not the times."


def _failures(result: Any, kind: str) -> str:
    return f"{result[kind]['failed']:,} of {result[kind]['done']:,} {kind} fail"


def _traffic(result: Any) -> str:
    text = _failures(result, "reads")
    if result["writes"]["done"]:
        text += f"; {_failures(result, 'writes')}, {result['repeated_writes']} run twice"
    return f"{text}; slowest read {result['reads']['slowest']:.1f} s"


def _restart(result: Any) -> str:
    return f"{_traffic(result)}; over in {result['seconds']:.0f} s"


def _intact(result: Any) -> str:
    return f"{result['intact_watches']} of {WATCHES} watches intact"


def _watches(result: Any) -> str:
    all_intact = result["intact_watches"] == WATCHES
    delay = f"; caught up after {result['watch_delay']:.1f} s" if all_intact else ""
    return _intact(result) + delay


def _cached_reads(result: Any) -> str:
    return f"{_failures(result, 'reads')}; {_intact(result)}"


_CELLS: dict[str, Callable[[Any], str]] = {
    "crash": _traffic, "freeze": _traffic, "restart": _restart, "watches": _watches,
    "etcd-stall": _cached_reads, "etcd-link": _watches}


def faults(results: Mapping[str, Any]) -> str:
    def cell(key: str, name: str) -> str:
        if (result := results.get(f"{key}:{name}")) is None:
            return ""
        text = _CELLS[key](result)
        return text + " †" * (result["machine"]["busy"] and text.endswith(" s"))

    rows = [[SCENARIOS[key].title, *(cell(key, name) for name in BALANCERS)] for key in _CELLS]
    text = grid(["Fault", *(each.title for each in BALANCERS.values())],
                (row for row in rows if any(row[1:])))
    return paragraphs(text, _BUSY * ("†" in text))


def controllers(results: Mapping[str, Any]) -> str:
    return grid(["Through", "LISTs at start", "After a crash", "During a rolling restart",
                 "Leases kept"],
                ([balancer.title, *(str(result[f"lists_{when}"])
                                    for when in ("at_start", "after_crash", "after_restarts")),
                  "yes" if result["kept_leases"] else "no"]
                 for name, balancer in BALANCERS.items()
                 if (result := results.get(f"controllers:{name}"))))
