"""How sure a median is."""

from math import comb
from statistics import median
from typing import Sequence


def median_with_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The median, and its 95% confidence interval from the order of the values alone.

    With fewer than six values there is no such interval, and this gives their range.
    """
    ordered, count = sorted(values), len(values)
    outside, chance = 0, 0.5 ** count
    while (chance := chance + comb(count, outside + 1) * 0.5 ** count) <= 0.025:
        outside += 1
    return median(ordered), ordered[outside], ordered[-1 - outside]


def ratio_by_round(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, float, float]:
    """Round by round, since the machine's speed drifts by more than the proxies differ."""
    return median_with_interval([one / other for one, other in zip(ours, theirs)])
