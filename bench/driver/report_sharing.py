"""The report's section on shared watches."""

from statistics import median
from typing import Any, Mapping

from driver.interval import median_with_interval
from driver.markdown import figure, grid, verdict
from driver.sharing import BALANCERS


def _against(ours: list[float], theirs: list[float], target: float) -> str:
    ratio, low, high = median_with_interval([one / other for one, other in zip(ours, theirs)])
    return f"**{ratio:.2f}×** ({low:.2f} to {high:.2f}); ≤ {target}×: {verdict(ratio <= target)}"


def sharing(results: Mapping[str, Any]) -> str:
    if "shared-watches" not in results:
        return ""
    columns = {name: [[each[0] for each in taken], [each[1] for each in taken],
                      [sum(each) for each in taken]]
               for name, taken in results["shared-watches"]["micros"].items()}
    ours, theirs = columns["kubefront"], columns["haproxy-l4"]
    return grid(["Through", "Apiservers, µs", "Proxy, µs", "Together, µs"], [
        *([BALANCERS[name].title, *(figure(median(column)) for column in columns[name])]
          for name in BALANCERS),
        ["Against HAProxy, and the target", _against(ours[0], theirs[0], 0.1), "",
         _against(ours[2], theirs[2], 0.4)]])
