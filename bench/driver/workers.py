"""How throughput grows from one worker to two."""

import contextlib
import time
from typing import Any

from driver import proxies, table
from driver.loads import Trial
from driver.proxies import Role
from driver.stage import Stage
from support.ports import free_address

COUNTS = (1, 2)
ROUNDS = 15
SECONDS = 2  # long enough that a turn's start and end do not show in its rate


def measure(stage: Stage) -> dict[str, Any]:
    results: dict[str, dict[str, list[float]]] = {
        str(count): {"per_second": [], "micros": []} for count in COUNTS}
    with contextlib.ExitStack() as stack:
        runs = []
        for count in COUNTS:
            backend = stack.enter_context(stage.backend(address := free_address()))
            proxy = stack.enter_context(proxies.running(
                stage, "kubefront", proxies.static_upstream(stage, address), Role(workers=count)))
            sample = stack.enter_context(
                table.go_requests(Trial(stage, proxy, backend), seconds=SECONDS))
            runs.append((results[str(count)], backend, sample))
        for _ in range(ROUNDS):
            for result, backend, sample in runs:
                before, started = backend.count("requests"), time.monotonic()
                result["micros"].append(round(sample() * 1e6, 2))
                result["per_second"].append(
                    round((backend.count("requests") - before) / (time.monotonic() - started)))
    return {"workers": results}
