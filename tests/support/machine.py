"""Debian 12 with real systemd, under qemu. tests/release/prepare makes its disk."""

import contextlib
import json
import socket
import subprocess
import time
from pathlib import Path
from typing import Iterator

from support import dist
from support.process import Command, Daemon, run

FOLDER = dist.CACHE / "machine"
ADDRESS = "10.0.0.2"


class Machine:
    """Runs inside `with`, on the tap device `cable`. What it writes to its disk is not kept."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._options: Command = [
            "-F", "none", "-i", FOLDER / "key", "-oBatchMode=yes", "-oConnectTimeout=20",
            "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR",
            f"-oControlPath={directory}/ssh"]

    def __enter__(self) -> "Machine":
        # Always emulated: inside another virtual machine, KVM may open and then fail the guest.
        self._qemu = Daemon([
            "qemu-system-x86_64", "-accel", "tcg", "-m", "1G", "-nodefaults",
            "-display", "none", "-serial", "stdio", "-snapshot", "-device", "virtio-rng-pci",
            "-qmp", f"unix:{self._directory}/qmp,server=on,wait=off",
            "-kernel", FOLDER / "kernel", "-initrd", FOLDER / "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
            "-drive", f"file={FOLDER}/disk,format=raw,if=virtio",
            "-nic", "tap,ifname=cable,script=no,downscript=no,model=virtio-net-pci"],
            self._directory / "console.log")
        self._qemu.wait_for(lambda: self.run("true", check=False).returncode == 0, "ssh", 300)
        return self

    def __exit__(self, *_: object) -> None:
        self._qemu.kill()

    def save(self) -> None:
        self._tell_qemu("savevm clean")

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Goes back to the saved state, and holds one ssh connection, since each takes seconds."""
        self._tell_qemu("loadvm clean")
        control = self._directory / "ssh"
        control.unlink(missing_ok=True)
        with Daemon(["ssh", *self._options, "-MN", f"root@{ADDRESS}"],
                    self._directory / "ssh.log") as connection:
            connection.wait_for(control.exists, "ssh")
            self.run(f"date --set @{time.time() + 1}")
            yield

    def _tell_qemu(self, line: str) -> None:
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self._directory / "qmp"))
            monitor.sendall(json.dumps({"execute": "qmp_capabilities"}).encode() + json.dumps(
                {"execute": "human-monitor-command", "arguments": {"command-line": line}}).encode())
            answers = (each for each in map(json.loads, monitor.makefile())
                       if {"return", "error"} & each.keys())
            assert (next(answers), next(answers)) == ({"return": {}}, {"return": ""})

    def run(self, script: str, check: bool = True,
            stdin: str = "") -> "subprocess.CompletedProcess[str]":
        return run(["ssh", *self._options, f"root@{ADDRESS}", f"set -e; {script}"], check, stdin,
                   timeout=300)

    def output(self, script: str) -> str:
        return self.run(script).stdout.strip()

    def copy(self, source: Path, target: str) -> None:
        run(["scp", *self._options, "-rpq", source.resolve(), f"root@{ADDRESS}:{target}"],
            timeout=300)

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.run(f"install -D -m {mode} /dev/stdin {path}", stdin=text)

    def show(self, name: str, unit: str = "kubefront") -> str:
        """One property of a unit."""
        return self.output(f"systemctl show --value --property={name} {unit}")
