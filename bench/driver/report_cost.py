"""The report's sections on cost beside the peers, and on added latency."""

from dataclasses import dataclass
from statistics import median
from typing import Any, Mapping

from driver import chart
from driver.interval import median_with_interval
from driver.markdown import figure, grid, paragraphs, verdict
from driver.proxies import NAMES, OTHER_BUILD, is_peer
from driver.table import ROWS, Row

_LATENCY_TARGET_MS = 0.2


@dataclass(frozen=True)
class Comparison:
    row: Row
    samples: dict[str, list[float]]

    @property
    def medians(self) -> dict[str, float]:
        return {name: median(self.samples[name]) for name in NAMES if name in self.samples}

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.medians if is_peer(name)]
        return min(peers, key=self.medians.__getitem__) if peers else None

    @property
    def ratios(self) -> tuple[float, float, float] | None:
        return self.against(self.best_peer)

    def against(self, name: str | None) -> tuple[float, float, float] | None:
        """Round by round, since the machine's speed drifts by more than the proxies differ."""
        if name not in self.samples or "kubefront" not in self.samples:
            return None
        pairs = zip(self.samples["kubefront"], self.samples[name])
        return median_with_interval([ours / theirs for ours, theirs in pairs])

    def cells(self, names: list[str]) -> list[str]:
        row, peer = self.row, self.best_peer
        known = [row.work, f"{row.measure.title}, {row.measure.unit}",
                 *(figure(self.medians[name]) if name in self.samples else "" for name in names)]
        if self.ratios is None or peer is None:
            return [*known, "", f"≤ {row.target}×"]
        ratio, low, high = self.ratios
        met = ratio <= row.target
        digits = 2 if met or round(ratio, 2) > row.target else 3
        return [*known, f"**{ratio:.{digits}f}×** {NAMES[peer]} ({low:.2f} to {high:.2f})",
                f"≤ {row.target}×: {verdict(met)}"]


def comparisons(results: Mapping[str, Any]) -> list[Comparison]:
    return [Comparison(row, results[key]["samples"]) for key, row in ROWS.items() if key in results]


def table(results: Mapping[str, Any]) -> str:
    rows = comparisons(results)
    names = [name for name in NAMES if any(name in each.samples for each in rows)]
    header = ["Work", "Measure", *(NAMES[name] for name in names), "Against the best peer",
              "Target"]
    floor = ""
    if "lists" in results:
        floor = ("The floor for lists, which is decrypting and encrypting alone (`openssl speed`), "
                 f"is {figure(results['lists']['cipher_floor'])} ms per GiB.")
    return paragraphs(grid(header, (each.cells(names) for each in rows)), floor)


def builds(results: Mapping[str, Any]) -> str:
    return grid(["Work", "Against the other build"], (
        [each.row.label, "{:.3f}× ({:.3f} to {:.3f})".format(*ratios)]
        for each in comparisons(results) if (ratios := each.against(OTHER_BUILD))))


def headline(results: Mapping[str, Any]) -> str:
    return grid(["Work", "Measure", "kubefront", "Best peer", "Ratio"], (
        [each.row.label, each.row.measure.title,
         f"{figure(each.medians['kubefront'])} {each.row.measure.unit}",
         f"{NAMES[peer]}, {figure(each.medians[peer])} {each.row.measure.unit}",
         f"{each.ratios[0]:.2f}×"]
        for each in comparisons(results) if each.ratios and (peer := each.best_peer)))


def svg(results: Mapping[str, Any]) -> str:
    return chart.render([
        chart.Group(each.row.label, each.row.measure.title, each.row.target, [
            chart.Bar(NAMES[name], value / each.medians[peer],
                      f"{figure(value)} {each.row.measure.unit}")
            for name, value in each.medians.items()])
        for each in comparisons(results) if (peer := each.best_peer)])


def latency(results: Mapping[str, Any]) -> str:
    def cells(name: str) -> list[str]:
        added = [through - alone for through, alone in zip(turns[name], turns["direct"])]
        middle, low, high = median_with_interval(added)
        target = f"under {_LATENCY_TARGET_MS}: {verdict(middle < _LATENCY_TARGET_MS)}"
        return [NAMES[name], f"{median(turns[name]):.2f}",
                f"{middle:.2f} ({low:.2f} to {high:.2f})", target * (name == "kubefront")]

    if "latency" not in results:
        return ""
    turns = results["latency"]["medians_ms"]
    return grid([f"{results['latency']['rate']} reads a second", "Median, ms",
                 "Added, ms", "Target"],
                [["Direct", f"{median(turns['direct']):.2f}", "", ""],
                 *(cells(name) for name in NAMES if name in turns)])


def workers(results: Mapping[str, Any]) -> str:
    return grid(["Workers", "Requests a second", "CPU per request, µs"], (
        [count, figure(median(taken["per_second"])), figure(median(taken["micros"]))]
        for count, taken in results.get("two-workers", {}).get("workers", {}).items()))
