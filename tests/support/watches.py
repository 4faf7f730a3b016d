"""Watch events as an apiserver writes them, and a history that scripted backends share."""

from __future__ import annotations

import json
import threading
from typing import Any

from support.calls import Call

JSON = "application/json"
PROTOBUF = "application/vnd.kubernetes.protobuf;stream=watch"
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket", "Origin": "https://kubernetes",
             "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}
WEBSOCKET_CLOSE = b"\x88\x02\x03\xe8"
INITIAL_EVENTS_END = "k8s.io/initial-events-end"


def event(kind: str, version: int | str, encoding: str = JSON, *, note: str = "",
          ends_initial_events: bool = False) -> bytes:
    annotations = {INITIAL_EVENTS_END: "true"} if ends_initial_events else {}
    if note:
        annotations["note"] = note
    if encoding == JSON:
        metadata = {"annotations": annotations, "resourceVersion": str(version)}
        return _json_event(kind, {"kind": "Pod", "apiVersion": "v1", "metadata": metadata})
    fields = _field(6, str(version).encode()) + b"".join(
        _field(12, _field(1, key.encode()) + _field(2, value.encode()))
        for key, value in annotations.items())
    return _protobuf_event(kind, "Pod", _field(1, fields))


def error(code: int, encoding: str = JSON) -> bytes:
    if encoding == JSON:
        return _json_event("ERROR", {"kind": "Status", "apiVersion": "v1", "metadata": {},
                                     "status": "Failure", "code": code})
    status = _field(1, b"") + _field(2, b"Failure") + _varint(6 << 3) + _varint(code)
    return _protobuf_event("ERROR", "Status", status)


def begin(call: Call, data: bytes = b"", encoding: str = JSON) -> Call:
    call.send_head(200, {"content-type": encoding})
    call.send(data)
    return call


class History:
    """Changes 2, 3, 4 and so on. As a handler, it serves those above the request's version."""

    def __init__(self) -> None:
        self.version = 1
        self._changed = threading.Condition()

    def change(self) -> None:
        with self._changed:
            self.version += 1
            self._changed.notify_all()

    def since(self, version: int, until: int | None = None) -> bytes:
        later = range(version + 1, (until or self.version) + 1)
        return b"".join(event("MODIFIED", each) for each in later)

    def __call__(self, call: Call) -> None:
        if "sendInitialEvents" in call.query:
            call.respond(422)  # as an apiserver without WatchList does
            return
        sent = int(call.query["resourceVersion"])
        begin(call)
        while call.open:
            with self._changed:
                self._changed.wait_for(lambda: self.version > sent, 1)
                latest = self.version
            call.send(self.since(sent, latest))
            sent = latest


def _json_event(kind: str, content: Any) -> bytes:
    return json.dumps({"type": kind, "object": content}, separators=(",", ":")).encode() + b"\n"


def _protobuf_event(kind: str, object_kind: str, content: bytes) -> bytes:
    unknown = _field(1, _field(1, b"v1") + _field(2, object_kind.encode())) + _field(2, content)
    message = _field(1, kind.encode()) + _field(2, _field(1, b"k8s\0" + unknown))
    return len(message).to_bytes(4, "big") + message


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
