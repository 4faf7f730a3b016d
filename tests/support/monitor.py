"""What an operator would see of a running kubefront: its admin listener and its memory."""

import re
import threading
from pathlib import Path

from support.proxy import Proxy


def memory(proxy: Proxy, field: str = "VmRSS") -> int:
    """In bytes. VmRSS is the resident memory now, and VmHWM its peak."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{proxy.pid}/status").read_text())
    assert found
    return int(found[1]) * 1024


class Monitor:
    """Polls /status inside `with`, and keeps the peaks."""

    def __init__(self, proxy: Proxy) -> None:
        self.failures: list[str] = []
        self.connections = self.requests = self.watches = self.buffered_bytes = 0
        self._proxy = proxy
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> "Monitor":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _poll(self) -> None:
        while not self._stop.wait(0.1):
            try:
                status = self._proxy.status()
            except Exception as error:
                self.failures.append(f"the admin listener: {error!r}")
                return
            backends = status["backends"]
            self.requests = max(self.requests, sum(each["open_requests"] for each in backends))
            self.watches = max(self.watches, sum(each["open_watches"] for each in backends))
            self.connections = max(self.connections, status["connections"])
            self.buffered_bytes = max(self.buffered_bytes, status["buffered_bytes"])
