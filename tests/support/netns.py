"""Network namespaces: several hosts, and faults between them, on one machine.

Making one needs root, if only in a user namespace. ctest arranges that, through
scripts/with-namespaces, for every test file that mentions this module.
"""

import contextlib
import ctypes
import itertools
import os
import subprocess
from pathlib import Path
from typing import Iterator

from support.process import Command, run, spawn

_CLONE_NEWNET = 0x40000000
_serial = itertools.count()


def _join(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot join a network namespace")


class Namespace:
    """A host with only a loopback device, which has 127.0.0.0/8 and the given addresses."""

    def __init__(self, *addresses: str) -> None:
        self._holder = spawn(["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"],
                             stdout=subprocess.PIPE)
        assert self._holder.stdout
        with self._holder.stdout as output:
            if not output.readline():
                raise RuntimeError("cannot make a network namespace: run this command through "
                                   "scripts/with-namespaces")
        self.path = Path(f"/proc/{self._holder.pid}/ns/net")
        self.ip("link set lo up")
        for address in addresses:
            self.ip(f"address add {address} dev lo")

    def __enter__(self) -> "Namespace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._holder.kill()
        self._holder.wait()

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Puts this thread inside. The sockets, threads and processes that it makes stay there."""
        with open("/proc/thread-self/ns/net") as outside, self.path.open() as inside:
            _join(inside.fileno())
            try:
                yield
            finally:
                _join(outside.fileno())

    def run(self, command: Command, check: bool = True,
            stdin: str = "") -> "subprocess.CompletedProcess[str]":
        with self.entered():
            path = os.environ["PATH"] + ":/usr/sbin:/sbin"
            return run(command, check, stdin, env={**os.environ, "PATH": path})

    def ip(self, arguments: str) -> None:
        self.run(["ip", *arguments.split()])

    def nft(self, script: str) -> None:
        self.run(["nft", "--file", "-"], stdin=script + "\n")

    def connect(self, address: str, peer: "Namespace", peer_address: str) -> str:
        """Joins two hosts by a cable; addresses are like 10.0.1.1/24. Returns the device's name."""
        device = f"cable{next(_serial)}"
        self.ip(f"link add {device} type veth peer name {device} netns {peer._holder.pid}")
        for host, own in (self, address), (peer, peer_address):
            host.ip(f"address add {own} dev {device}")
            host.ip(f"link set {device} up")
        return device

    @contextlib.contextmanager
    def dropping(self, host: str) -> Iterator[None]:
        """Silently drops every packet that arrives here from or for an IPv4 address."""
        table = f"ip loss{next(_serial)}"
        self.nft(f"add table {table}\n"
                 f"add chain {table} input {{ type filter hook input priority 0; }}\n"
                 f"add rule {table} input ip saddr {host} drop\n"
                 f"add rule {table} input ip daddr {host} drop")
        try:
            yield
        finally:
            self.nft(f"delete table {table}")


@contextlib.contextmanager
def isolated(*addresses: str) -> Iterator[Namespace]:
    """Makes a namespace and enters it."""
    with Namespace(*addresses) as namespace, namespace.entered():
        yield namespace
