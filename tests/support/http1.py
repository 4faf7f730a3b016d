"""HTTP/1.1 framing. The reader is strict: what it does not expect is a ValueError."""

from __future__ import annotations

import re

from support.message import Headers, Message, to_bytes, to_text
from support.wire import CHUNK, Wire

LAST_CHUNK = b"0\r\n\r\n"
_FIELD = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):([^\r\n\0]*)")


def head(start_line: str, headers: Headers) -> bytes:
    lines = [start_line, *(f"{name}: {value}" for name, value in headers), "", ""]
    return to_bytes("\r\n".join(lines))


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data) if data else b""


def read_fields(wire: Wire) -> Headers:
    fields = []
    while line := to_text(wire.read_line()):
        if not (match := _FIELD.fullmatch(line)):
            raise ValueError(f"not a header line: {line!r}")
        fields.append((match[1].lower(), match[2].strip(" \t")))
    return fields


def is_framed(message: Message) -> bool:
    framings = message.values("content-length") + message.values("transfer-encoding")
    if len(framings) > 1:
        raise ValueError(f"ambiguous framing: {framings}")
    return bool(framings)


def read_body(wire: Wire, message: Message) -> None:
    """A message with no framing has no body."""
    if is_framed(message) and message.header("transfer-encoding") == "chunked":
        while size := int(wire.read_line(), 16):
            _read_count(wire, message, size)
            if wire.read_exactly(2) != b"\r\n":
                raise ValueError("a chunk is longer than it says")
        message.trailers = read_fields(wire)
    else:
        _read_count(wire, message, int(message.header("content-length") or 0))


def read_until_closed(wire: Wire, message: Message) -> None:
    try:
        _read_count(wire, message, 2**62)
    except ConnectionError:
        pass


def _read_count(wire: Wire, message: Message, count: int) -> None:
    while count:
        message.wait_while_stalled(lambda: wire.closed)
        data = wire.read_some(min(count, CHUNK))
        count -= len(data)
        message.on_data(data)
