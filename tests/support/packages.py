"""The release build, installed or packaged into a folder of the test's."""

from pathlib import Path

from support.process import run
from support.proxy import binary


def _release_tree() -> Path:
    folder = binary("KUBEFRONT_RELEASE").parent
    assert (folder / "CPackConfig.cmake").exists(), "$KUBEFRONT_RELEASE must be in its build folder"
    return folder


def install(prefix: Path, build: Path | None = None) -> list[Path]:
    """Returns the files that cmake says it wrote."""
    output = run(["cmake", "--install", build or _release_tree(), "--prefix", prefix]).stdout
    mark = "-- Installing: "
    return [Path(line.removeprefix(mark)) for line in output.splitlines() if line.startswith(mark)]


def pack(folder: Path, generator: str) -> Path:
    """`generator` is DEB or TGZ."""
    run(["cpack", "--config", _release_tree() / "CPackConfig.cmake", "-G", generator, "-B", folder])
    (package,) = folder.glob({"DEB": "*.deb", "TGZ": "*.tar.gz"}[generator])
    return package


def unpack_deb(package: Path) -> Path:
    """Returns the folder that stands for `/`."""
    root = package.parent / "root"
    run(["dpkg-deb", "--raw-extract", package, root])
    return root
