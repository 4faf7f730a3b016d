"""Ports that stay free between choosing and binding, and across a server's restarts."""

import random
import socket

# Below the ephemeral range, so that no outgoing connection takes one.
_CANDIDATES = range(20000, 32000)
_claims: list[socket.socket] = []


def free_port() -> int:
    """A TCP port that nothing listens on, and that no other caller gets while we live."""
    for port in random.SystemRandom().sample(_CANDIDATES, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0kubefront-test-port-{port}")
            with socket.socket() as trial:
                trial.bind(("", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise RuntimeError(f"no free port in {_CANDIDATES}")


def free_address(host: str = "127.0.0.1") -> str:
    return f"{host}:{free_port()}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def accepts(address: str) -> bool:
    try:
        socket.create_connection(split_address(address), timeout=5).close()
    except ConnectionError:
        return False
    return True
