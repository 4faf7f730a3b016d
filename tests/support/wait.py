"""Waiting for conditions, so that no test depends on the speed of the machine."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str = "a condition", timeout: float = 60,
             interval: float = 0.05) -> T:
    """Polls until `condition` gives something true, and returns it. An OSError means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
            if value:
                return value
            last = repr(value)
        except OSError as error:
            last = repr(error)
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}; last saw {last}")
        time.sleep(interval)
