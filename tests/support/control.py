"""The commands that change a running kubefront's rules."""

import json
import subprocess
from pathlib import Path
from typing import Any

from support.process import run
from support.proxy import Proxy, binary


def command(proxy: Proxy, *arguments: str | Path,
            **options: Any) -> "subprocess.CompletedProcess[str]":
    """Takes the options of `process.run`."""
    return run([binary(), *arguments, "--state-dir", str(proxy.config["state_dir"])], **options)


def command_json(proxy: Proxy, *arguments: str | Path) -> Any:
    return json.loads(command(proxy, *arguments, "-o", "json").stdout)


def rules(proxy: Proxy) -> list[Any]:
    return list(command_json(proxy, "rules")["rules"])
