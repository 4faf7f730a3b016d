"""Work that goes on in the background."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


class Repeated:
    """Runs each task again and again, on a thread of its own."""

    def __init__(self, tasks: Sequence[Callable[[], None]]) -> None:
        self._tasks = tasks
        self._stop = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._stop.clear()
        with ThreadPoolExecutor(len(self._tasks)) as pool:
            self._threads = [pool.submit(self._repeat, task) for task in self._tasks]
            try:
                yield
            finally:
                self._stop.set()
        self.check()

    def check(self) -> None:
        """Raises what a task has raised."""
        for thread in self._threads:
            if thread.done():
                thread.result()

    def _repeat(self, task: Callable[[], None]) -> None:
        while not self._stop.is_set():
            task()
