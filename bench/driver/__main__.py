"""The command line of bench/run."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
import traceback
from functools import partial
from pathlib import Path
from typing import Any, Callable, Collection

from driver import (builds, clusters, failover, honest, key_exchange, latency, machine,
                    newer_peers, proxies, report, rules, saved, scale, sharing, storm, table,
                    takeover, virtual_address, workers)
from driver.stage import Failure, Settings, Stage, say
from support.process import SOURCE_DIR

BUILD = builds.FOLDER
DESCRIPTORS = 17000
PARTS: dict[str, dict[str, Callable[[Stage], dict[str, Any]]]] = {
    "table": {key: partial(table.measure, key=key) for key in table.ROWS},
    "sharing": {key: partial(sharing.measure, key=key) for key in sharing.ROWS},
    "workers": {"two-workers": workers.measure},
    "scale": {**scale.STEPS},
    "takeover": {"takeover": takeover.measure},
    "latency": {"latency": latency.measure},
    "failover": {f"{key}:{name}": partial(failover.measure, key=key, name=name)
                 for key in failover.SCENARIOS for name in failover.BALANCERS},
    "containment": {**{f"storm:{name}": partial(storm.measure_storm, name=name)
                       for name in storm.BALANCERS}, "start": storm.measure_start},
    "honest": {key: partial(honest.measure, key=key) for key in honest.LOADS},
    "rules": {f"rules-{key}": partial(rules.measure, key=key) for key in rules.ROWS},
    "clusters": {"idle-clusters": clusters.measure_idle, "routing": clusters.measure_routing},
    "tls": {"key-exchange": key_exchange.measure},
    "address": {"keepalived": virtual_address.measure},
}
RELEASE = SOURCE_DIR / "build-dist/amd64/kubefront"
BALANCERS = {**failover.BALANCERS, **storm.BALANCERS}
HELP = """\
parts and their rows:
{rows}
  report       only renders the saved results

examples:
  bench/run                          all parts, for what `scripts/release amd64` has built
  bench/run h2 --proxies kubefront,haproxy --rounds 50
  bench/run lists --proxies kubefront --attach 'perf record -g -o perf.data -p {{pid}}'
  bench/run table --proxies kubefront --beside ../old/kubefront    judges a change
  bench/run freeze:haproxy-l7        one fault for kubefront, haproxy-l4 or haproxy-l7
  bench/run --publish                also updates bench/results/ and the docs
"""


def _names(allowed: Collection[str], text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in allowed]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(allowed)}")
    return list(dict.fromkeys(text.split(",")))


def _parse() -> argparse.Namespace:
    rows = {part: dict.fromkeys(key.partition(":")[0] for key in PARTS[part]) for part in PARTS}
    listed = "\n".join(textwrap.fill(" ".join(rows[part]), 79, initial_indent=f"  {part:13}",
                                     subsequent_indent=" " * 15, break_on_hyphens=False)
                       for part in PARTS)
    parser = argparse.ArgumentParser(
        "bench/run", description="Measures kubefront beside HAProxy, nginx and nghttpx.",
        epilog=HELP.format(rows=listed), formatter_class=argparse.RawDescriptionHelpFormatter)
    known = dict.fromkeys(name for part in PARTS for name in (part, *rows[part], *PARTS[part]))
    known |= {"report": None}
    add = parser.add_argument
    add("what", nargs="*", type=partial(_names, known), metavar="PART|ROW", help="default: all")
    usual = proxies.USUAL
    add("--proxies", type=partial(_names, usual), default=usual[:], metavar="A,B",
        help=f"default: {','.join(usual)}")
    add("--rounds", type=int, default=150, help="samples of each proxy (default: %(default)s)")
    add("--seconds", type=float, default=0.04, help="of each sample (default: %(default)s)")
    add("--nodes", type=int, default=5000, help="size of the large fleet (default: %(default)s)")
    add("--kubefront", type=Path, metavar="PATH", default=RELEASE, help="default: the release")
    add("--beside", type=Path, metavar="PATH", help="another build, to take turns with the first")
    add("--attach", metavar="COMMAND", help="runs during each row, with {pid} for kubefront's")
    add("--publish", action="store_true", help="save in bench/results/, and update the docs")
    options = parser.parse_intermixed_args()
    options.what = [name for names in options.what for name in names] or list(PARTS)
    if (options.rounds < 1 or not 0.02 <= options.seconds <= 0.2
            or not 100 <= options.nodes <= 15000):
        parser.error("give --rounds from 1, --seconds from 0.02 to 0.2, --nodes from 100 to 15000")
    for binary in options.kubefront, options.beside:
        if binary and options.what != ["report"] and not os.access(binary, os.X_OK):
            parser.error(f"{binary} is not an executable file; run `scripts/release amd64`, or "
                         "name a build with --kubefront")
    if options.beside and options.publish:
        parser.error("the published figures are of one build, so leave out --beside or --publish")
    if options.publish and options.proxies != usual:
        parser.error("the published figures are of all proxies, so leave out --proxies")
    options.proxies += [proxies.OTHER_BUILD] * bool(options.beside)
    return options


def _chosen(part: str, key: str, options: argparse.Namespace) -> bool:
    row, _, balancer = key.partition(":")
    if balancer and BALANCERS[balancer].proxy not in options.proxies:
        return False
    if not balancer and part not in ("table", "latency") and "kubefront" not in options.proxies:
        return False
    return bool({part, row, key} & set(options.what))


def _prepare_machine() -> None:
    if len(machine.CORES) < 2:
        sys.exit("bench/run: needs two cores, one for the proxy and one for its load")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < DESCRIPTORS:
        sys.exit(f"bench/run: needs {DESCRIPTORS} descriptors, and `ulimit -Hn` allows {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))


def _run_step(stage: Stage, part: str, key: str, results: Path) -> dict[str, Any] | None:
    """Measures one row, and replaces it in its part's file. A failure leaves no old figure."""
    say(f"== {part}: {key}")
    # Children inherit this. These parts are about time, and their apiservers need every core.
    needs_all = part in ("failover", "containment", "honest", "sharing", "address")
    os.sched_setaffinity(0, machine.CORES if needs_all else [machine.LOAD_CORE])
    result = None
    try:
        result = {"machine": machine.describe(proxies.versions(stage)),
                  "build": saved.build_of(stage.settings.kubefront), **PARTS[part][key](stage)}
    except (Failure, AssertionError, OSError, subprocess.SubprocessError) as error:
        say("".join(traceback.format_exception_only(type(error), error)))
    saved.replace(results / f"{part}.json", key, result, PARTS[part])
    return result


def _measure(options: argparse.Namespace, steps: list[tuple[str, str]], results: Path) -> bool:
    _prepare_machine()
    if any(name.endswith(newer_peers.SUFFIX) for name in options.proxies):
        newer_peers.install()
    settings = Settings(options.kubefront.absolute(), BUILD / "bench",
                        options.proxies, options.rounds, options.seconds, options.nodes,
                        options.attach, options.beside and options.beside.absolute())
    saved.drop_other_builds(results, saved.build_of(settings.kubefront))
    started = time.monotonic()
    fresh: dict[str, Any] = {}
    failed = []
    with tempfile.TemporaryDirectory(prefix="kubefront-bench-") as directory:
        stage = Stage(settings, Path(directory))
        for part, key in steps:
            if result := _run_step(stage, part, key, results):
                fresh[key] = result
            else:
                failed.append(key)
    print(report.summary(fresh))
    say(f"== {time.monotonic() - started:.0f} s" + f"; FAILED: {', '.join(failed)}" * bool(failed))
    return not failed


def main() -> int:
    options = _parse()
    steps = [(part, key) for part in PARTS for key in PARTS[part] if _chosen(part, key, options)]
    results = SOURCE_DIR / "bench/results" if options.publish else BUILD / "results"
    results.mkdir(parents=True, exist_ok=True)
    if steps:
        builds.build_tools(BUILD)
    succeeded = not steps or _measure(options, steps, results)
    say(f"== wrote {report.write(results, options.publish)}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
