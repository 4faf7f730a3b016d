"""The keepalived example, on hosts that are network namespaces."""

import contextlib
import re
import shutil
from pathlib import Path
from typing import Iterator

from support import netns
from support.process import SOURCE_DIR, Daemon

VIRTUAL = "10.0.0.10"
NODES = ["10.0.0.11", "10.0.0.12"]
OUTSIDE = "10.0.0.1"
EXAMPLE = SOURCE_DIR / "examples/keepalived/keepalived.conf"


@contextlib.contextmanager
def network() -> Iterator[list[netns.Namespace]]:
    """Puts the NODES on a switch, and this thread on that switch, at OUTSIDE."""
    with netns.isolated() as switch, netns.Namespace() as first, netns.Namespace() as second:
        switch.ip("link add switch up type bridge")
        switch.ip(f"address add {OUTSIDE}/24 dev switch")
        for n, host in enumerate([first, second]):
            switch.ip(f"link add port{n} type veth peer name eth0 netns {host.path}")
            switch.ip(f"link set port{n} up master switch")
            host.ip(f"address add {NODES[n]}/24 dev eth0")
            host.ip("link set eth0 up")
        yield [first, second]


def holders(hosts: list[netns.Namespace]) -> list[netns.Namespace]:
    return [host for host in hosts
            if f" {VIRTUAL}/" in host.run(["ip", "address", "show", "eth0"]).stdout]


def can_run_scripts() -> bool:
    """In a user namespace it cannot."""
    return Path("/proc/self/setgroups").read_text() != "deny\n"


def _with_checks_outside(text: str, folder: Path, daemons: contextlib.ExitStack) -> str:
    """Runs the checks beside keepalived, which then reads their results from files."""
    def track_file(block: re.Match[str]) -> str:
        name, check = block.groups()
        (folder / name).write_text("1\n")
        loop = f'while sleep 1; do {check}; echo $? >"$0.new"; mv "$0.new" "$0"; done'
        daemons.enter_context(Daemon(["sh", "-c", loop, folder / name], folder / "check.log"))
        return f"track_file {name} {{\nfile {folder / name}\nweight 0\n}}"

    return re.sub(r'vrrp_script (\w+) {\s*script "(.*)"[^}]*}', track_file,
                  text.replace("track_script", "track_file"))


@contextlib.contextmanager
def running(folder: Path, source: Path = EXAMPLE) -> Iterator[Daemon]:
    """As root, the file runs unchanged."""
    text = source.read_text()
    with contextlib.ExitStack() as daemons:
        config = folder / "keepalived.conf"
        if not can_run_scripts():
            text = _with_checks_outside(text, folder, daemons)
        config.write_text(text)
        config.chmod(0o644)
        daemon = Daemon([shutil.which("keepalived") or "/usr/sbin/keepalived", "--dont-fork",
                         "--log-console", "--no-syslog", "--vrrp", f"--use-file={config}",
                         f"--pid={folder}/keepalived.pid", f"--vrrp_pid={folder}/vrrp.pid"],
                        folder / "keepalived.log")
        daemons.callback(daemon.wait)
        daemons.callback(daemon.process.terminate)  # SIGKILL would orphan its child
        yield daemon
