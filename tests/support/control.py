"""The commands that talk to a running kubefront."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from support.process import run
from support.proxy import Proxy, binary


def command(proxy: Proxy, *arguments: str | Path,
            **options: Any) -> "subprocess.CompletedProcess[str]":
    """Takes the options of `process.run`."""
    return run([binary(), *arguments, "--config", proxy.config_path], **options)


def command_json(proxy: Proxy, *arguments: str | Path) -> Any:
    return json.loads(command(proxy, *arguments, "-o", "json").stdout)


def rules(proxy: Proxy) -> list[Any]:
    return list(command_json(proxy, "rules")["rules"])


def run_as_stranger(proxy: Proxy, *arguments: str) -> "subprocess.CompletedProcess[str]":
    """As `nobody`. Only root can become that, so others shut themselves out of the socket."""
    command_line = [*arguments, "--admin", proxy.admin_address]
    if os.geteuid() == 0:
        with binary().open() as program:  # `nobody` may be unable to follow its path
            return run([f"/proc/self/fd/{program.fileno()}", *command_line], check=False, cwd="/",
                       user="nobody", group="nogroup", extra_groups=[], pass_fds=[program.fileno()])
    socket = Path(proxy.control("/control")["folder"]) / "control.sock"
    socket.chmod(0)
    try:
        return run([binary(), *command_line], check=False)
    finally:
        socket.chmod(0o600)
