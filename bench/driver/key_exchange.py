"""What the post-quantum key exchange adds to a new connection's cost."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from driver import builds, loads, proxies
from driver.interval import ratio_by_round
from driver.markdown import ratio
from driver.stage import Failure, Stage
from support.ports import free_address

_CLASSIC, _POST_QUANTUM = "X25519", "X25519MLKEM768"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
_OPENSSL = _CACHE / "kubefront/release/libraries-amd64/openssl"


def measure(stage: Stage) -> dict[str, Any]:
    # The system's OpenSSL may not know the group, so the clients get the release's.
    if not _OPENSSL.exists():
        raise Failure("this row needs a release's OpenSSL, so run `scripts/release amd64` first")
    tools = builds.FOLDER / "release-openssl"
    builds.build_tools(tools, [f"-DOPENSSL_ROOT_DIR={_OPENSSL}", "-DOPENSSL_USE_STATIC_LIBS=ON"])
    own = Stage(replace(stage.settings, tools=tools / "bench"), stage.folder("key-exchange"))
    with contextlib.ExitStack() as stack:
        samplers = {}
        for group in _CLASSIC, _POST_QUANTUM:
            backend = stack.enter_context(own.backend(address := free_address()))
            proxy = stack.enter_context(
                proxies.running(own, "kubefront", proxies.static_upstream(own, address)))
            samplers[group] = stack.enter_context(
                loads.new_connections(loads.Trial(own, proxy, backend), group))
        micros = loads.take_turns(samplers, stage.settings.rounds, 1e6)
    return {"micros": micros}


def report(results: Mapping[str, Any]) -> str:
    if "key-exchange" not in results:
        return ""
    micros = results["key-exchange"]["micros"]
    cost = ratio(*ratio_by_round(micros[_POST_QUANTUM], micros[_CLASSIC]))
    return (f"With {_POST_QUANTUM}, which Go clients choose where they can, a new connection costs "
            f"kubefront\n{cost} as much.")
