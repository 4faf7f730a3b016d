"""The report's sections on cost beside the peers, and on added latency."""

from dataclasses import dataclass
from statistics import median
from typing import Any, Mapping

from driver import chart
from driver.interval import median_with_interval, ratio_by_round
from driver.markdown import figure, grid, ratio
from driver.proxies import NAMES, OTHER_BUILD, best_versions, is_peer
from driver.table import ROWS, Row


@dataclass(frozen=True)
class Comparison:
    row: Row
    samples: dict[str, list[float]]  # by program

    @property
    def medians(self) -> dict[str, float]:
        return {name: median(taken) for name, taken in self.samples.items()}

    @property
    def best_peer(self) -> str | None:
        peers = sorted(filter(is_peer, self.samples), key=self.medians.__getitem__)
        return peers[0] if peers else None

    @property
    def ratios(self) -> tuple[float, float, float] | None:
        return self.against(self.best_peer)

    def against(self, name: str | None) -> tuple[float, float, float] | None:
        if name not in self.samples or "kubefront" not in self.samples:
            return None
        return ratio_by_round(self.samples["kubefront"], self.samples[name])

    def cells(self, names: list[str]) -> list[str]:
        return [self.row.work, f"{self.row.measure.title}, {self.row.measure.unit}",
                *(figure(self.medians[name]) if name in self.samples else "" for name in names),
                ratio(*self.ratios) if self.ratios else ""]


def comparisons(results: Mapping[str, Any]) -> dict[str, Comparison]:
    return {key: Comparison(row, best_versions(results[key]["samples"], median))
            for key, row in ROWS.items() if key in results}


def table(results: Mapping[str, Any]) -> str:
    rows = comparisons(results).values()
    names = [name for name in NAMES if any(name in each.samples for each in rows)]
    return grid(["Work", "Measure", *(NAMES[name] for name in names), "Against the best peer"],
                (each.cells(names) for each in rows))


def builds(results: Mapping[str, Any]) -> str:
    return grid(["Work", "Against the other build"], (
        [each.row.label, "{:.3f}× ({:.3f} to {:.3f})".format(*ratios)]
        for each in comparisons(results).values() if (ratios := each.against(OTHER_BUILD))))


def headline(results: Mapping[str, Any]) -> str:
    return grid(["Work", "Measure", "kubefront", "Best peer", "Ratio"], (
        [each.row.label, each.row.measure.title,
         f"{figure(each.medians['kubefront'])} {each.row.measure.unit}",
         f"{NAMES[peer]}, {figure(each.medians[peer])} {each.row.measure.unit}",
         f"{each.ratios[0]:.2f}×"]
        for each in comparisons(results).values() if each.ratios and (peer := each.best_peer)))


def svg(results: Mapping[str, Any]) -> str:
    return chart.render([
        chart.Group(each.row.label, each.row.measure.title, [
            chart.Bar(NAMES[name], value / each.medians[peer],
                      f"{figure(value)} {each.row.measure.unit}")
            for name, value in each.medians.items()])
        for each in comparisons(results).values() if (peer := each.best_peer)])


def added_latency(results: Mapping[str, Any]) -> dict[str, tuple[float, float, float]]:
    turns = results.get("latency", {}).get("medians_ms", {})
    added = {name: [through - alone for through, alone in zip(taken, turns["direct"])]
             for name, taken in turns.items() if name != "direct"}
    return {name: median_with_interval(each) for name, each in best_versions(added, median).items()}


def latency(results: Mapping[str, Any]) -> str:
    if not (added := added_latency(results)):
        return ""
    direct = median(results["latency"]["medians_ms"]["direct"])
    return grid(["Through", f"Added to a read of {direct:.2f} ms"],
                ([NAMES[name], "{:.2f} ms ({:.2f} to {:.2f})".format(*each)]
                 for name, each in added.items()))


def cipher_floor(results: Mapping[str, Any]) -> str:
    if "lists" not in results:
        return ""
    return ("The floor for lists, which is decrypting and encrypting alone (the system's `openssl "
            f"speed`), is {figure(results['lists']['cipher_floor'])} ms per GiB.")


def workers(results: Mapping[str, Any]) -> str:
    return grid(["Workers", "Requests a second", "CPU per request, µs"], (
        [count, figure(median(taken["per_second"])), figure(median(taken["micros"]))]
        for count, taken in results.get("two-workers", {}).get("workers", {}).items()))
