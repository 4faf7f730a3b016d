"""Debian with real systemd, under qemu. tests/support/debian.sh makes its disk."""

import contextlib
import json
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from support import dist
from support.process import Command, Daemon, run

FOLDER = dist.CACHE / "machine"
ADDRESS = "10.0.0.2"
# Go's and OpenSSL's cryptography is faster with these, even when they are emulated.
_PROCESSOR = "qemu64,+aes,+pclmulqdq,+ssse3,+sse4.1,+sse4.2,+popcnt"
# A starved kernel would fall back to a far slower clock, and qemu would translate a program anew
# at each random address.
_FOR_EMULATION = "mitigations=off tsc=reliable norandmaps"


@dataclass(frozen=True)
class Hardware:
    """`name` is also that of its tap device. Without a `disk`, what it writes is not kept."""

    name: str = "machine"
    address: str = ADDRESS
    folder: Path = FOLDER
    is_large: bool = False  # enough for kubeadm
    disk: Path | None = None

    def flags(self) -> Command:
        disk = f"{self.disk},cache=unsafe" if self.disk else f"{self.folder}/disk,snapshot=on"
        gateway = self.address.rpartition(".")[0] + ".254"
        mac = "52:54:" + socket.inet_aton(self.address).hex(":")
        # Always emulated: inside another virtual machine, KVM may open and then fail the guest.
        # One processor: qemu 7.2 can crash a kernel that patches itself while a second runs.
        return [
            "-accel", "tcg", "-cpu", _PROCESSOR,
            "-m", "2G" if self.is_large else "1G",
            "-nodefaults", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
            "-kernel", self.folder / "kernel", "-initrd", self.folder / "initrd", "-append",
            f"root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 {_FOR_EMULATION} "
            f"systemd.hostname={self.name} ip={self.address}::{gateway}:255.255.255.0::eth0:off",
            "-drive", f"file={disk},if=virtio",
            "-nic",
            f"tap,ifname={self.name},script=no,downscript=no,model=virtio-net-pci,mac={mac}"]


class Machine:
    """Runs inside `with`: from its boot, or paused in the state that `save` left on its disk."""

    def __init__(self, directory: Path, hardware: Hardware = Hardware(),
                 from_saved: bool = False, patience: float = 300) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.name, self.address = hardware.name, hardware.address
        self._directory, self._patience = directory, patience
        self._flags = [*hardware.flags(), *(["-loadvm", "saved", "-S"] if from_saved else [])]
        self._options: Command = [
            "-F", "none", "-i", hardware.folder / "key", "-oBatchMode=yes", "-oConnectTimeout=20",
            "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR",
            f"-oControlPath={directory}/ssh"]

    def __enter__(self) -> "Machine":
        monitor = self._directory / "qmp"
        monitor.unlink(missing_ok=True)
        self._qemu = Daemon(
            ["qemu-system-x86_64", *self._flags, "-qmp", f"unix:{monitor},server=on,wait=off"],
            self._directory / "console.log")
        self._qemu.wait_for(monitor.exists, "qemu")
        return self

    def __exit__(self, *_: object) -> None:
        self._qemu.kill()

    def pause(self) -> None:
        self._tell_qemu("stop")

    def resume(self) -> None:
        self._tell_qemu("cont")

    def save(self) -> None:
        self._tell_qemu("savevm saved")

    def power_off(self) -> None:
        self.run("systemctl poweroff", check=False)
        self._qemu.wait(self._patience)

    @contextlib.contextmanager
    def connected(self) -> Iterator[None]:
        """Waits for it to boot, and holds one ssh connection, since each takes seconds."""
        control = self._directory / "ssh"
        control.unlink(missing_ok=True)
        self._qemu.wait_for(lambda: self.run("true", check=False).returncode == 0, "ssh",
                            self._patience)
        with Daemon(["ssh", *self._options, "-MN", f"root@{self.address}"],
                    self._directory / "ssh.log") as connection:
            connection.wait_for(control.exists, "ssh")
            yield

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Goes back to the saved state, with today's time."""
        self._tell_qemu("loadvm saved")
        with self.connected():
            self.set_clock()
            yield

    def set_clock(self) -> None:
        self.run(f"date --set @{time.time() + 1}")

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
        return run(["ssh", *self._options, f"root@{self.address}", f"set -e; {script}"], check,
                   stdin, self._patience)

    def output(self, script: str) -> str:
        return self.run(script).stdout.strip()

    def copy(self, source: Path, target: str) -> None:
        self._scp(source.resolve(), f"root@{self.address}:{target}")

    def fetch(self, source: str, target: Path) -> None:
        self._scp(f"root@{self.address}:{source}", target)

    def _scp(self, source: str | Path, target: str | Path) -> None:
        run(["scp", *self._options, "-rpq", source, target], timeout=self._patience)

    def write(self, path: str, text: str, mode: str = "644") -> None:
        self.run(f"install -D -m {mode} /dev/stdin {path}", stdin=text)

    def show(self, name: str, unit: str = "kubefront") -> str:
        """One property of a unit."""
        return self.output(f"systemctl show --value --property={name} {unit}")
