"""The report's section on shared watches."""

from statistics import median
from typing import Any, Iterator, Mapping

from driver.interval import median_with_interval
from driver.markdown import figure, grid, verdict
from driver.sharing import BALANCERS, ROWS


def _against(ours: list[float], theirs: list[float], target: float) -> str:
    ratio, low, high = median_with_interval([one / other for one, other in zip(ours, theirs)])
    return f"**{ratio:.2f}×** ({low:.2f} to {high:.2f}); ≤ {target}×: {verdict(ratio <= target)}"


def _lines(title: str, micros: Mapping[str, list[list[float]]]) -> Iterator[list[str]]:
    columns = {name: [[each[0] for each in taken], [each[1] for each in taken],
                      [sum(each) for each in taken]] for name, taken in micros.items()}
    for name, balancer in BALANCERS.items():
        yield [title, balancer.title, *(figure(median(column)) for column in columns[name])]
        title = ""
    ours, theirs = columns["kubefront"], columns["haproxy-l4"]
    yield ["", "Against HAProxy, and the target", _against(ours[0], theirs[0], 0.05), "",
           _against(ours[2], theirs[2], 0.3)]


def sharing(results: Mapping[str, Any]) -> str:
    return grid(["Watched", "Through", "Apiservers, µs", "Proxy, µs", "Together, µs"],
                (line for key, row in ROWS.items() if key in results
                 for line in _lines(row.title, results[key]["micros"])))
