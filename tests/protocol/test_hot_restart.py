"""Replacing the binary of a running proxy with SIGUSR2."""

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from support.backend import Backend, hold
from support.clients import PROTOCOLS, connect
from support.pki import Pki
from support.ports import free_address
from support.process import run
from support.proxy import Proxy, binary, upgraded
from support.relay import relayed
from support.rig import HEALTH
from support.wait import wait_for

PODS = "/api/v1/namespaces/default/pods"
EVENT = b'{"type":"ADDED","object":{"kind":"Pod","metadata":{"name":"a","resourceVersion":"8"}}}\n'


@pytest.fixture
def site(tmp_path):
    """A proxy that was started through a symbolic link, by a stand-in for systemd."""
    pki, link = Pki(tmp_path / "pki"), tmp_path / "kubefront"
    link.symlink_to(binary())
    with (Backend(pki) as backend, Backend(pki) as spare,
          socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd):
        name = f"kubefront-test-{backend.port}"
        systemd.bind(f"\0{name}")
        config = {"backends": [backend.address, spare.address], "pki": pki.folder, "health": HEALTH}
        with Proxy(tmp_path, config, executable=link, env={"NOTIFY_SOCKET": f"@{name}"}) as proxy:
            proxy.wait_state("ready")
            run([binary(), "drain", spare.address, "--admin", proxy.admin_address])
            alice = pki.ca.client("alice")
            yield SimpleNamespace(
                proxy=proxy, backend=backend, spare=spare, link=link, systemd=systemd,
                connect=lambda alpn: connect(alpn, proxy.address, pki.ca, certificate=alice))


@contextlib.contextmanager
def load(site):
    """Writes on fresh connections from before the block until after it; each must run once."""
    stop, sent = threading.Event(), []

    def write(protocol):
        while not stop.wait(0.005):
            body = os.urandom(8).hex().encode()
            with site.connect(protocol) as client:
                response = client.request("POST", PODS, body=body)
            assert (response.status, response.body) == (200, body)
            sent.append(body)

    def wait_for_more():
        enough = len(sent) + 20
        wait_for(lambda: len(sent) >= enough or any(each.done() for each in writers), "writes")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, protocol) for protocol in PROTOCOLS * 2]
        try:
            wait_for_more()
            yield
            wait_for_more()
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    assert sorted(call.body for call in site.backend.calls) == sorted(sent)


@contextlib.contextmanager
def stopped_thread(thread):
    """SIGSTOP would stop them all."""
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, thread, None, None) == ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_child)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


def notifications(systemd):
    lines = []
    with contextlib.suppress(BlockingIOError):
        while True:
            lines += systemd.recv(4096, socket.MSG_DONTWAIT).decode().splitlines()
    return lines


def test_upgrades_under_load_refuse_nothing(site, tmp_path):
    proxy = site.proxy
    new_binary = Path(shutil.copy(binary(), tmp_path / "kubefront-new"))
    site.link.unlink()
    site.link.symlink_to(new_binary)
    assert "READY=1" in notifications(site.systemd)

    with contextlib.ExitStack() as successors, load(site):
        second = successors.enter_context(upgraded(proxy))
        assert Path(f"/proc/{second}/exe").resolve() == new_binary
        assert proxy.daemon.wait() == 0
        told = notifications(site.systemd)
        assert f"MAINPID={second}" in told and "STOPPING=1" not in told

        successors.enter_context(upgraded(proxy))
        assert proxy.backend(site.spare.address)["draining"]
    assert site.spare.calls == []
    new_binary.unlink()


def test_the_old_process_finishes_requests_ends_watches_and_keeps_tunnels(site):
    proxy, backend = site.proxy, site.backend
    backend.handler = hold
    with site.connect("h2") as client, site.connect("http/1.1") as terminal:
        write = client.start("POST", PODS, body=b"{}")
        write_call = backend.next_call()
        watch = client.start("GET", f"{PODS}?watch=true&resourceVersion=7")
        watch_call = backend.next_call()
        watch_call.send_head()
        watch_call.send(EVENT)
        watch.wait_events(1)
        upgrade = {"connection": "Upgrade", "upgrade": "SPDY/3.1"}
        tunnel = terminal.start("POST", f"{PODS}/a/exec", upgrade)
        tunnel_call = backend.next_call()
        tunnel_call.send_head(101, upgrade)
        assert tunnel.wait_head().status == 101

        with upgraded(proxy):
            assert watch.wait_complete().body == EVENT
            # systemd would not notice the death of another process's child.
            assert psutil.Process(proxy.pid).children() == []
            write_call.respond(201)
            assert write.wait_complete().status == 201
            tunnel_call.send(b"still here")
            tunnel.wait(lambda: tunnel.body == b"still here")
            terminal.close()
            tunnel_call.connection.close()
            assert proxy.daemon.wait() == 0


def test_the_watchdog_gets_no_answer_while_one_worker_hangs(site):
    def answered():
        return "WATCHDOG=1" in notifications(site.systemd)

    def let_two_ticks_pass():
        goal = len(site.backend.probes) + 25
        wait_for(lambda: len(site.backend.probes) > goal, "health checks")

    wait_for(answered, "an answer")
    worker = next(int(task.name) for task in Path(f"/proc/{site.proxy.pid}/task").iterdir()
                  if (task / "comm").read_text() == "kubefront-work\n")
    with stopped_thread(worker):
        let_two_ticks_pass()
        answered()
        let_two_ticks_pass()
        assert not answered()
    wait_for(answered, "an answer")


def test_tunnels_end_at_the_deadline(site):
    assert site.proxy.reload({"timeouts": {"upgrade": "1s"}})
    upgrade = {"connection": "Upgrade", "upgrade": "SPDY/3.1"}
    site.backend.handler = lambda call: call.send_head(101, upgrade)
    with site.connect("http/1.1") as terminal:
        assert terminal.open("POST", f"{PODS}/a/exec", upgrade).status == 101
        with upgraded(site.proxy):
            terminal.wait_ended()
            assert site.proxy.daemon.wait() == 0


def test_the_old_process_carries_on_when_the_new_one_fails(site):
    proxy = site.proxy

    def fails_with(*causes):
        proxy.signal(signal.SIGUSR2)
        proxy.daemon.wait_for(lambda: all(cause in proxy.log() for cause in causes), str(causes))
        assert proxy.status()["pid"] == proxy.pid

    with load(site):
        site.link.unlink()
        fails_with(f"cannot start {site.link}: No such file")
        site.link.write_text("#!/bin/sh\nkill -KILL $$\n")
        site.link.chmod(0o755)
        fails_with("was ended by signal 9")
        site.link.unlink()
        site.link.symlink_to(binary())
        proxy.configure({"bakends": []})
        fails_with("bakends", "exited with status 1")
    assert not any(line.startswith("MAINPID=") and line != f"MAINPID={proxy.pid}"
                   for line in notifications(site.systemd))

    proxy.configure({"bakends": None})
    with upgraded(proxy):
        assert proxy.daemon.wait() == 0


def test_a_new_process_that_reaches_no_backend_does_not_take_over(site):
    proxy = site.proxy
    proxy.configure({"backends": [free_address()]})
    proxy.signal(signal.SIGUSR2)
    proxy.daemon.wait_for(lambda: "exited with status 1" in proxy.log(), "the upgrade to fail")
    assert proxy.status()["pid"] == proxy.pid
    with site.connect("h2") as client:
        assert client.get(PODS).status == 200


def test_a_new_process_awaits_first_checks_that_are_slow(tmp_path):
    pki = Pki(tmp_path / "pki")
    patient = {"health": {"timeout": "60s"}, "timeouts": {"connect": "60s"}}
    with (Backend(pki) as backend, relayed(backend.address, latency=6.5) as port,
          Proxy(tmp_path, {"backends": [f"127.0.0.1:{port}"], "pki": pki.folder,
                           **patient}) as proxy):
        proxy.wait_state("ready")
        with upgraded(proxy):
            assert proxy.status()["ready"]
