"""Builds the load tools."""

import subprocess
import sys
from pathlib import Path
from typing import Sequence

from driver import machine
from driver.stage import say
from support.process import SOURCE_DIR

FOLDER = SOURCE_DIR / "build-bench"


def build_tools(folder: Path, options: Sequence[str] = ()) -> None:
    say("== building the load tools")
    commands: list[list[str | Path]] = [
        ["cmake", "-S", SOURCE_DIR, "-B", folder, "-G", "Ninja", "--log-level=WARNING",
         "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF", "-DKUBEFRONT_BENCH=ON", *options],
        ["taskset", "--cpu-list", ",".join(map(str, machine.CORES)),
         "ninja", "-C", folder, f"-j{len(machine.CORES)}", "bench_backend", "bench_fleet"]]
    for command in commands[(folder / "build.ninja").exists():]:
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            sys.exit("bench/run: the build failed")
