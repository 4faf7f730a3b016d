"""The last release can hand over to this one. The sample names fixed addresses, so each test has a
network of its own."""

import contextlib
import fcntl
import json
import os
import socket
import struct
from pathlib import Path

import pytest

from support import netns
from support.backend import Backend
from support.clients import connect
from support.message import PATIENCE
from support.pki import Pki
from support.ports import split_address
from support.process import spawn
from support.proxy import Proxy, binary
from support.rig import HEALTH, PODS

A, B = "192.0.2.11:6443", "192.0.2.12:6443"
SAMPLE = Path(__file__).parent / "handover.json"


def open_descriptor(recorded, far_end):
    if "file" in recorded:
        note = open(os.memfd_create("note"), "rb")
        os.pwrite(note.fileno(), recorded["file"].encode(), 0)
        return note
    if "listens_on" not in recorded:
        return far_end
    listener = socket.create_server(split_address(recorded["listens_on"]))
    listener.setblocking(recorded["blocking"])
    return listener


@contextlib.contextmanager
def successor(proxy):
    """Starts `proxy` as the last release starts its successor. Gives the process, and our end of
    the channel. Our copies of the listeners stay open, as the old process's do."""
    handover = json.loads(SAMPLE.read_text())
    channel, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    channel.settimeout(PATIENCE)
    with channel, contextlib.ExitStack() as stack:
        # Copies above the final numbers, so that placing one overwrites no other.
        copies = {number: fcntl.fcntl(stack.enter_context(open_descriptor(recorded, far_end)),
                                      fcntl.F_DUPFD_CLOEXEC, 100)
                  for number, recorded in handover["descriptors"].items()}
        moves = " ".join(f"{number}<&{copy}-" for number, copy in copies.items())
        process = spawn(["bash", "-c", f'exec "$@" {moves}', "bash", binary(), "run", "--config",
                         proxy.config_path], pass_fds=copies.values(),
                        env={**os.environ, **handover["environment"]})
        stack.callback(process.wait)
        stack.callback(process.kill)
        for copy in copies.values():
            os.close(copy)
        far_end.close()
        yield process, channel


@pytest.fixture
def pki(tmp_path):
    return Pki(tmp_path / "pki")


@pytest.fixture
def backends(pki):
    with netns.isolated("192.0.2.11", "192.0.2.12"), contextlib.ExitStack() as stack:
        yield [stack.enter_context(Backend(pki, *split_address(each))) for each in (A, B)]


@pytest.fixture
def upgraded(backends, pki, tmp_path):
    return Proxy(tmp_path, {"listen": ["0.0.0.0:8443", "127.0.0.1:7443"], "admin": "127.0.0.1:9443",
                            "metrics": "127.0.0.1:9444", "backends": [A, B], "pki": pki.folder,
                            "health": HEALTH})


def test_a_handover_passes_listeners_and_drained_backends(pki, upgraded):
    with successor(upgraded) as (process, channel):
        assert channel.recv(16) == struct.pack("=ci", b"R", process.pid)
        assert upgraded.control("/status")["pid"] == process.pid
        assert upgraded.each_backend("draining") == [False, True]
        for address in "127.0.0.1:8443", "127.0.0.1:7443":
            with connect("h2", address, pki.ca, certificate=pki.ca.client("alice")) as client:
                assert client.get(PODS).header("x-backend") == A
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_a_handover_from_a_ready_process_needs_a_ready_successor(backends, upgraded):
    backends[0].kill()  # and the other one is drained
    with successor(upgraded) as (process, channel):
        assert channel.recv(16) == b""
        assert process.wait(PATIENCE) == 1
