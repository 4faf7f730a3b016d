"""Assertions about what kubefront sends, in either direction."""

from support.calls import Call
from support.clients import Response


def assert_our_error(response: Response, code: int, retry_after: str | None = None) -> None:
    response.wait_complete()
    assert (response.status, response.header("retry-after")) == (code, retry_after), response
    assert response.header("content-type") == "application/json", response
    status = response.json()
    assert (status["kind"], status["apiVersion"]) == ("Status", "v1"), status
    assert (status["status"], status["code"]) == ("Failure", code), status
    assert status["message"].startswith("kubefront: ") and "reason" in status, status


def identity(call: Call) -> list[tuple[str, str]]:
    """Every header that an apiserver, or something behind it, might take for an identity."""
    return [(name, value) for name, value in call.headers + call.trailers
            if name.replace("_", "-").startswith("x-remote-")]
