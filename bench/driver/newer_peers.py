"""Debian 13's peers, unpacked with their libraries, so that nothing on the system changes."""

import platform
import shutil
from pathlib import Path

from driver.builds import FOLDER
from driver.stage import say
from support.process import SOURCE_DIR, run

SUFFIX = "-13"
_PACKAGES = ("haproxy", "nginx", "nghttp2-proxy")
_ROOT = FOLDER / "debian-13"
_LIBRARIES = _ROOT / f"usr/lib/{platform.machine()}-linux-gnu"
CRYPTO_LIBRARY = _LIBRARIES / "libcrypto.so.3"


def install() -> None:
    if _ROOT.exists():
        return
    say("== fetching Debian 13's peers")
    work = FOLDER / "debian-13.partial"
    shutil.rmtree(work, ignore_errors=True)
    apt: list[str | Path] = [SOURCE_DIR / "scripts/debian-apt", work / "apt"]
    run([*apt, "update"], timeout=600)
    run([*apt, "install", "--download-only", "--no-install-recommends", "--yes", *_PACKAGES],
        timeout=600)
    for package in (work / "apt/archives").glob("*.deb"):
        run(["dpkg-deb", "--extract", package, work / "root"])
    (work / "root").rename(_ROOT)
    shutil.rmtree(work)


def command(program: str) -> list[str | Path]:
    return [next(_LIBRARIES.glob("ld-linux*")), "--library-path", _LIBRARIES,
            _ROOT / "usr/sbin" / program]
