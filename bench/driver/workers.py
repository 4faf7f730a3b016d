"""How throughput grows from one worker to two."""

import contextlib
from typing import Any

from driver import proxies, table
from driver.loads import Trial
from driver.proxies import Role
from driver.stage import Stage
from support.ports import free_address

COUNTS = (1, 2)


def measure(stage: Stage) -> dict[str, Any]:
    results: dict[str, dict[str, list[float]]] = {
        str(count): {"per_second": [], "micros": []} for count in COUNTS}
    with contextlib.ExitStack() as stack:
        runs = []
        for count in COUNTS:
            backend = stack.enter_context(stage.backend(address := free_address()))
            proxy = stack.enter_context(proxies.running(
                stage, "kubefront", proxies.static_upstream(stage, address), Role(workers=count)))
            sample = stack.enter_context(table.go_requests(Trial(stage, proxy, backend)))
            runs.append((results[str(count)], backend, sample))
        for _ in range(stage.settings.rounds):
            for result, backend, sample in runs:
                before = backend.count("requests")
                result["micros"].append(round(sample() * 1e6, 2))
                result["per_second"].append(
                    round((backend.count("requests") - before) / stage.settings.seconds))
    return {"workers": results}
