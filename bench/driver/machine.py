"""What the kernel tells about this machine and the processes on it."""

import os
import platform
import re
import shutil
import time
from pathlib import Path
from typing import Any

from support.process import run

CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, PROXY_CORE = CORES[0], CORES[-1]


def family(pid: int) -> list[int]:
    """A process and its children, as nginx has them."""
    members = [pid]
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                members.append(int(stat.parent.name))
        except OSError:
            continue
    return members


def cpu_seconds(pids: list[int]) -> float:
    """User and kernel time of all threads, from the scheduler's nanosecond counts."""
    threads = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def pss_kib(pids: list[int]) -> int:
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE)))


def rss_kib(pids: list[int]) -> int:
    """Far cheaper to read than the PSS of a large process."""
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^VmRSS:\s+(\d+)", statuses, re.MULTILINE)))


def clients_per_loop(pid: int, port: int) -> list[int]:
    """For each epoll set of a process that has any, its established connections on a port."""
    established = "01"
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    inodes = {int(fields[9]) for fields in sockets
              if fields[1].endswith(f":{port:04X}") and fields[3] == established}
    counts = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        watched = re.findall(r"^tfd:.* ino:(\w+)", info.read_text(), re.MULTILINE)
        counts.append(sum(int(inode, 16) in inodes for inode in watched))
    return [count for count in counts if count]


def is_busy() -> bool:
    """Whether other work takes over a fifth of the machine just now."""
    def ticks() -> list[int]:
        return [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]

    # Several looks, because the kernel may still be freeing the last row's sockets.
    for _ in range(4):
        before = ticks()
        time.sleep(0.3)
        spent = [now - then for now, then in zip(ticks(), before)]
        if spent[3] + spent[4] >= 0.8 * sum(spent):
            return False
    return True


def tls_library(program: str | Path) -> str:
    """The one that it loads, or else the one inside it."""
    path = shutil.which(program) or program
    linked = re.findall(r"libcrypto\S* => (\S+)", run(["ldd", path], check=False).stdout)
    found = re.search(rb"OpenSSL \d+\.\d+\.\d+", Path([*linked, path][0]).read_bytes())
    return found[0].decode() if found else "an unknown TLS library"


def describe(versions: dict[str, str]) -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo").read_text()
    models = re.findall(r"^model name\s*: (.*)", cpu_info, re.MULTILINE)
    return {
        "date": time.strftime("%Y-%m-%d"),
        "cpu": models[0] if models else platform.machine(),
        "cores": len(CORES),
        "virtual": " hypervisor" in cpu_info,
        "linux": platform.release().partition("-")[0],
        "busy": is_busy(),
        "versions": versions,
    }
