"""A request or response that is still arriving, in either version of HTTP."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

Headers = list[tuple[str, str]]
HeadersLike = Mapping[str, str] | Sequence[tuple[str, str]]
Ending = Literal["complete", "reset", "closed"]
Self = TypeVar("Self", bound="Message")

PATIENCE = 30.0


def header_list(headers: HeadersLike) -> Headers:
    return list(headers.items() if isinstance(headers, Mapping) else headers)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


class Message:
    """The connection's thread fills it in. Waits raise TimeoutError.

    `ending` is None while it is open, "reset" after RST_STREAM, and "closed" if the connection
    ended first. While `stalled`, the sender gets no credit.
    """

    def __init__(self, stalled: bool = False) -> None:
        self.headers: Headers = []  # names in lower case
        self.trailers: Headers = []
        self.has_head = False
        self.ending: Ending | None = None
        self.reset_code: int | None = None
        self.stalled = stalled
        self.give_credit: Callable[[int], None] = lambda count: None
        self._body = bytearray()
        self._credited = 0
        self._changed = threading.Condition()

    def header(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key == name.lower()]

    @property
    def body(self) -> bytes:
        """What has arrived so far."""
        return bytes(self._body)

    @property
    def size(self) -> int:
        return len(self._body)

    def json(self) -> Any:
        return json.loads(self.body)

    def events(self) -> list[Any]:
        """The whole lines of a JSON watch so far."""
        return [json.loads(line) for line in self.body.split(b"\n")[:-1]]

    def wait(self: Self, condition: Callable[[], object], timeout: float = PATIENCE) -> Self:
        """Raises ConnectionError if the message ends with the condition still false."""
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.ending, timeout):
                raise TimeoutError(f"still waiting for {self!r}")
            if not condition():
                raise ConnectionError(f"ended too early: {self!r}")
        return self

    def wait_head(self: Self, timeout: float = PATIENCE) -> Self:
        return self.wait(lambda: self.has_head, timeout)

    def wait_size(self: Self, size: int, timeout: float = PATIENCE) -> Self:
        return self.wait(lambda: self.size >= size, timeout)

    def wait_events(self, count: int, timeout: float = PATIENCE) -> list[Any]:
        return self.wait(lambda: self._body.count(b"\n") >= count, timeout).events()

    def wait_end(self: Self, timeout: float = PATIENCE) -> Self:
        """Any ending will do."""
        return self.wait(lambda: self.ending, timeout)

    def wait_complete(self: Self, timeout: float = PATIENCE) -> Self:
        return self.wait(lambda: self.ending == "complete", timeout)

    def resume(self) -> None:
        with self._changed:
            self.stalled = False
        self.on_data(b"")

    def wait_while_stalled(self, given_up: Callable[[], bool]) -> None:
        with self._changed:
            while self.stalled and not given_up():
                self._changed.wait(0.5)

    def on_head(self, headers: Headers) -> None:
        with self._changed:
            self.headers = headers
            self.has_head = True
            self._changed.notify_all()

    def on_data(self, data: bytes) -> None:
        with self._changed:
            self._body += data
            owed = 0 if self.stalled else self.size - self._credited
            self._credited += owed
            self._changed.notify_all()
        if owed:
            self.give_credit(owed)

    def on_end(self, ending: Ending, reset_code: int | None = None) -> None:
        with self._changed:
            if self.ending is None:
                self.reset_code = reset_code
                self.ending = ending
            self._changed.notify_all()

    def __repr__(self) -> str:
        head = [(name, value[:60]) for name, value in self.headers[:12]]
        return (f"<{type(self).__name__} {head} {self.size} bytes {self.body[-300:]!r} "
                f"ending={self.ending} reset_code={self.reset_code}>")
