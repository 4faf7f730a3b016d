"""Badly behaved clients in a process of their own, which shares no GIL with the test.

    with BadLoad(proxy, UnfinishedHead(connections=1000)) as load:
        load.wait_delivered()
        wait_for(lambda: load.seen()["closed"])
"""

import asyncio
import collections
import contextlib
import json
import pickle
import resource
import ssl
import sys
import tempfile
from pathlib import Path

from support.async_wire import AsyncWire
from support.bad_clients import BadClient, Visit
from support.pki import replace_file
from support.process import SOURCE_DIR, Daemon
from support.proxy import Proxy

_LIFETIME = 600
_RECONNECT_PAUSE = 1


class BadLoad:
    """Runs inside `with`, for three minutes at most."""

    def __init__(self, proxy: Proxy, client: BadClient) -> None:
        self.client = client
        self._folder = Path(tempfile.mkdtemp(prefix="bad-load-", dir=proxy.directory))
        (self._folder / "job").write_bytes(pickle.dumps((client, proxy.address)))
        (self._folder / "seen").write_text("{}")

    def __enter__(self) -> "BadLoad":
        self._daemon = Daemon([sys.executable, "-B", "-m", __name__, self._folder],
                              self._folder / "log", {"PYTHONPATH": str(SOURCE_DIR / "tests")})
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._daemon:
            assert failure or self._daemon.running, f"the load ended early:\n{self._daemon.log()}"

    def seen(self) -> collections.Counter[str]:
        """`Visit.seen`, and how many connections were "opened", "delivered" and "closed"."""
        return collections.Counter(json.loads((self._folder / "seen").read_text()))

    def wait_delivered(self) -> None:
        """Waits until each client has done its worst once, or has been turned away."""
        self._daemon.wait_for(lambda: self.seen()["clients tried"] == self.client.connections,
                              f"the full load of {self.client}")


async def _keep_visiting(client: BadClient, address: str, context: ssl.SSLContext,
                         seen: collections.Counter[str]) -> None:
    tried = False

    def note_tried() -> None:
        nonlocal tried
        seen["clients tried"] += not tried
        tried = True

    def note_delivered() -> None:
        seen["delivered"] += 1
        note_tried()

    for _ in range(1 + client.reconnects):
        with contextlib.closing(AsyncWire(context)) as wire, contextlib.suppress(OSError):
            await wire.connect(address)
            seen["opened"] += 1
            await client.misbehave(Visit(wire, seen, note_delivered))
        seen["closed"] += 1
        note_tried()
        await asyncio.sleep(_RECONNECT_PAUSE)


async def _report(seen: collections.Counter[str], path: Path) -> None:
    while True:
        replace_file(path, json.dumps(seen).encode())
        await asyncio.sleep(0.1)


async def _run(folder: Path) -> None:
    client, address = pickle.loads((folder / "job").read_bytes())
    context = client.tls()
    seen: collections.Counter[str] = collections.Counter()
    visitors = [_keep_visiting(client, address, context, seen) for _ in range(client.connections)]
    await asyncio.wait_for(asyncio.gather(_report(seen, folder / "seen"), *visitors), _LIFETIME)


if __name__ == "__main__":
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    asyncio.run(_run(Path(sys.argv[1])))
