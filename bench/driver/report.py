"""Renders saved results into the marked places of the docs."""

import re
from pathlib import Path
from typing import Any, Callable, Mapping

from driver import (clusters, key_exchange, report_containment, report_cost, report_failover,
                    report_scale, report_sharing, saved, takeover, targets, virtual_address)
from driver.markdown import paragraphs
from driver.proxies import NAMES, program_of
from support.process import SOURCE_DIR

PAGE = SOURCE_DIR / "docs/performance.md"
PAGES = [PAGE, SOURCE_DIR / "README.md", SOURCE_DIR / "bench/README.md"]
_PLACE = re.compile(r"(<!-- bench:([\w-]+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def _conditions(results: Mapping[str, Any]) -> str:
    def describe(machine: Any) -> str:
        versions = ", ".join(f"{NAMES[program_of(name)]} {version}"
                             for name, version in machine["versions"].items())
        kind = "a virtual machine" if machine["virtual"] else "a machine"
        return (f"Measured on {kind} with {machine['cores']} cores ({machine['cpu']}) and Linux "
                f"{machine['linux']}: {versions}.")

    sentences = [describe(result["machine"]) for result in results.values()]
    sentences += [f"The real apiservers are Kubernetes {result['kubernetes']}."
                  for result in results.values() if "kubernetes" in result]
    if busy := [f"`{key}`" for key, result in results.items()
                if result["machine"]["busy"] and ":" not in key]:
        sentences.append(f"Other work was running during {', '.join(busy)}, which adds to those "
                         "times.")
    return "\n".join(dict.fromkeys(sentences))


_MEASURED: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "table": report_cost.table, "cipher-floor": report_cost.cipher_floor,
    "key-exchange": key_exchange.report, "builds": report_cost.builds,
    "takeover": takeover.report, "latency": report_cost.latency,
    "sharing": report_sharing.sharing, "workers": report_cost.workers,
    "fleet-faults": report_scale.fleet_faults, "pods": report_scale.pods,
    "faults": report_failover.faults, "controllers": report_failover.controllers,
    "address": virtual_address.report, "storm": report_containment.storm,
    "controllers-start": report_containment.controllers_start,
    "honest": report_containment.honest_loads, "rules": report_containment.rules_cost,
    "clusters": clusters.report, "targets": targets.report}
_SECTIONS = {**_MEASURED, "conditions": _conditions, "headline": report_cost.headline,
             "sizing": report_scale.sizing}


def summary(results: Mapping[str, Any]) -> str:
    return paragraphs(*(section(results) for section in _MEASURED.values()))


def fill(page: str, results: Mapping[str, Any]) -> str:
    def section(place: re.Match[str]) -> str:
        return f"{place[1]}\n{_SECTIONS[place[2]](results) or 'Not measured.'}\n\n{place[3]}"

    return _PLACE.sub(section, page)


def write(folder: Path, publish: bool) -> Path:
    """Writes the page and its chart beside the results, or with `publish` all pages in place."""
    results = saved.load(folder)
    page = PAGE if publish else folder / PAGE.name
    for source, filled in zip(PAGES, PAGES if publish else [page]):
        filled.write_text(fill(source.read_text(), results))
    page.with_suffix(".svg").write_text(report_cost.svg(results))
    return page
