"""Renders saved results into the marked places of the docs."""

import json
import re
from pathlib import Path
from typing import Any, Callable, Mapping

from driver import (key_exchange, report_containment, report_cost, report_failover, report_scale,
                    report_sharing, takeover, virtual_address)
from driver.markdown import paragraphs
from driver.table import ROWS
from support.process import SOURCE_DIR

PAGE = SOURCE_DIR / "docs/performance.md"
_PLACE = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def _conditions(results: Mapping[str, Any]) -> str:
    def describe(machine: Any) -> str:
        versions = ", ".join(f"{name} {each}" for name, each in machine["versions"].items() if each)
        kind = "a virtual machine" if machine["virtual"] else "a machine"
        return (f"Measured on {machine['date']} on {kind} with {machine['cores']} cores "
                f"({machine['cpu']}) and Linux {machine['linux']}, with {versions}.")

    sentences = [describe(result["machine"]) for result in results.values()]
    sentences += [f"The real apiservers are Kubernetes {result['kubernetes']}."
                  for result in results.values() if "kubernetes" in result]
    sentences += [f"The first table was run with `--rounds "
                  f"{max(map(len, result['samples'].values()))} --seconds {result['seconds']:g}`."
                  for key, result in results.items() if key in ROWS and key != "memory"]
    if busy := [f"`{key}`" for key, result in results.items()
                if result["machine"]["busy"] and ":" not in key]:
        sentences.append(f"Other work was running during {', '.join(busy)}, which adds to those "
                         "times.")
    return "\n".join(dict.fromkeys(sentences))


_MEASURED: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "table": report_cost.table, "latency": report_cost.latency, "scale": report_scale.scale,
    "pods": report_scale.pods, "sharing": report_sharing.sharing, "workers": report_cost.workers,
    "faults": report_failover.faults, "controllers": report_failover.controllers,
    "storm": report_containment.storm, "honest": report_containment.honest_loads,
    "rules": report_containment.rules_cost, "builds": report_cost.builds,
    "takeover": takeover.report,
    "key-exchange": key_exchange.report, "address": virtual_address.report}
_SECTIONS = {**_MEASURED, "conditions": _conditions, "headline": report_cost.headline,
             "sizing": report_scale.sizing}


def summary(results: Mapping[str, Any]) -> str:
    return paragraphs(*(section(results) for section in _MEASURED.values()))


def fill(page: str, results: Mapping[str, Any]) -> str:
    def section(place: re.Match[str]) -> str:
        return f"{place[1]}\n{_SECTIONS[place[2]](results) or 'Not measured.'}\n\n{place[3]}"

    return _PLACE.sub(section, page)


def load(folder: Path) -> dict[str, Any]:
    return {key: result for path in sorted(folder.glob("*.json"))
            for key, result in json.loads(path.read_text()).items()}


def write(folder: Path, publish: bool) -> Path:
    """Writes the page and its chart beside the results, or with `publish` in place."""
    results = load(folder)
    page = PAGE if publish else folder / PAGE.name
    page.write_text(fill(PAGE.read_text(), results))
    page.with_suffix(".svg").write_text(report_cost.svg(results))
    readme = SOURCE_DIR / "README.md"
    if publish and readme.exists():
        readme.write_text(fill(readme.read_text(), results))
    return page
