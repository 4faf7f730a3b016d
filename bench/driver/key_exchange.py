"""What the release's OpenSSL and its post-quantum key exchange do to a new connection's cost."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, Mapping

from driver import builds, loads, machine, proxies
from driver.interval import median_with_interval
from driver.markdown import figure, grid
from driver.stage import Failure, Stage
from support.ports import free_address
from support.process import SOURCE_DIR

RELEASE = SOURCE_DIR / "build-dist/amd64/kubefront"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
_OPENSSL = _CACHE / "kubefront/release/libraries-amd64/openssl"


def measure(stage: Stage) -> dict[str, Any]:
    if not RELEASE.exists():
        raise Failure("this row measures a release, so run `scripts/release amd64` first")
    builds.build(builds.FOLDER, ["kubefront"])
    # The system's OpenSSL may not know the group, so the clients get the release's too.
    tools = builds.FOLDER / "release-openssl"
    builds.build(tools, ["bench_backend", "bench_fleet"],
                 [f"-DOPENSSL_ROOT_DIR={_OPENSSL}", "-DOPENSSL_USE_STATIC_LIBS=ON"])
    rows: list[dict[str, Any]] = []
    with contextlib.ExitStack() as stack:
        samplers = []
        for binary, group in [(builds.FOLDER / "kubefront", "X25519"), (RELEASE, "X25519"),
                              (RELEASE, "X25519MLKEM768")]:
            own = Stage(replace(stage.settings, kubefront=binary, tools=tools / "bench"),
                        stage.folder("key-exchange"))
            backend = stack.enter_context(own.backend(address := free_address()))
            proxy = stack.enter_context(
                proxies.running(own, "kubefront", proxies.static_upstream(own, address)))
            samplers.append(stack.enter_context(
                loads.new_connections(loads.Trial(own, proxy, backend), group)))
            rows.append({"release": binary == RELEASE, "library": machine.tls_library(binary),
                         "group": group, "micros": []})
        for first in range(stage.settings.rounds):
            for turn in range(len(rows)):
                n = (first + turn) % len(rows)
                rows[n]["micros"].append(round(samplers[n]() * 1e6, 1))
    return {"rows": rows}


def report(results: Mapping[str, Any]) -> str:
    rows = results.get("key-exchange", {}).get("rows", [])

    def ratio(row: Any) -> str:
        pairs = zip(row["micros"], rows[0]["micros"])
        middle, low, high = median_with_interval([own / first for own, first in pairs])
        return f"{middle:.2f}× ({low:.2f} to {high:.2f})" if row["release"] else ""

    return grid(["Build", "Key exchange", "CPU per connection, µs", "Against the first"], (
        [f"{'The release' if row['release'] else 'From source'}, on {row['library']}", row["group"],
         figure(median(row["micros"])), ratio(row)] for row in rows))
