"""The report's section on shared watches."""

from statistics import median
from typing import Any, Iterator, Mapping

from driver.markdown import figure, grid
from driver.sharing import BALANCERS, ROWS


def costs(rounds: list[list[float]]) -> tuple[list[float], list[float], list[float]]:
    """The apiservers', the proxy's, and their sum, in which noise below zero counts as zero."""
    return ([servers for servers, _ in rounds], [proxy for _, proxy in rounds],
            [max(servers, 0) + proxy for servers, proxy in rounds])


def _lines(title: str, micros: Mapping[str, list[list[float]]]) -> Iterator[list[str]]:
    for name, balancer in BALANCERS.items():
        yield [title, balancer.title, *(figure(median(column)) for column in costs(micros[name]))]
        title = ""


def sharing(results: Mapping[str, Any]) -> str:
    return grid(["Watched", "Through", "Apiservers, µs", "Proxy, µs", "Together, µs"],
                (line for key, row in ROWS.items() if key in results
                 for line in _lines(row.title, results[key]["micros"])))
