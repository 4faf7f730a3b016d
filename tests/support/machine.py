"""Debian 12 with real systemd, under qemu. tests/release/prepare makes its disk."""

import subprocess
from pathlib import Path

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
        self._qemu = Daemon([
            "qemu-system-x86_64", "-accel", "kvm", "-accel", "tcg", "-m", "1G", "-nodefaults",
            "-display", "none", "-serial", "stdio", "-snapshot", "-device", "virtio-rng-pci",
            "-kernel", FOLDER / "kernel", "-initrd", FOLDER / "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
            "-drive", f"file={FOLDER}/disk,format=raw,if=virtio",
            "-nic", "tap,ifname=cable,script=no,downscript=no,model=virtio-net-pci"],
            self._directory / "console.log")
        self._qemu.wait_for(lambda: self.run("true", check=False).returncode == 0, "ssh", 300)
        # Each new ssh connection takes seconds on an emulated processor.
        self._connection = Daemon(["ssh", *self._options, "-MN", f"root@{ADDRESS}"],
                                  self._directory / "ssh.log")
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.kill()
        self._qemu.kill()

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
