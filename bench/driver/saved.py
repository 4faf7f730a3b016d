"""The results in a folder: one file for each part, and all of one build of kubefront."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Iterable


def build_of(program: Path) -> str:
    return hashlib.sha256(program.read_bytes()).hexdigest()[:16]


def load(folder: Path) -> dict[str, Any]:
    return {key: result for path in sorted(folder.glob("*.json"))
            for key, result in json.loads(path.read_text()).items()}


def drop_other_builds(folder: Path, build: str) -> None:
    for path in folder.glob("*.json"):
        if any(result.get("build") != build for result in json.loads(path.read_text()).values()):
            path.unlink()


def replace(path: Path, key: str, result: Any, order: Iterable[str]) -> None:
    """Without a result, it only removes the old one."""
    results = {**(json.loads(path.read_text()) if path.exists() else {}), key: result}
    text = json.dumps({name: results[name] for name in order if results.get(name)}, indent=1,
                      ensure_ascii=False)
    path.write_text(re.sub(r"\n +(?=[-\d\]])", "", text) + "\n")  # samples on one line
