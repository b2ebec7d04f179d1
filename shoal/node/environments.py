"""A node's cache of virtual environments, one for each set of resolved dependencies."""

import fcntl
import os
import shutil
import site
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from shoal.protocol import limits
from shoal.protocol.plans import digest_of
from shoal.runtime import packages


def folder_for(cache: Path, locked: str) -> Path:
    return cache / digest_of(f"{sys.version} {os.path.realpath(sys.executable)} {locked}".encode())


def take(cache: Path, locked: str) -> Path:
    """The environment's interpreter. It is safe from pruning for as long as this process lives."""
    cache.mkdir(parents=True, exist_ok=True)
    folder = folder_for(cache, locked)
    in_use = os.open(folder.with_suffix(".use"), os.O_CREAT | os.O_RDWR)
    os.set_inheritable(in_use, True)
    fcntl.flock(in_use, fcntl.LOCK_SH)
    with folder.with_suffix(".build").open("w") as building:
        fcntl.flock(building, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            print("installing the job's dependencies on this node", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            packages.install(locked, folder)
            _prune(cache)
        _add_own_packages(folder)
        (folder / "ready").touch()
    return folder / "bin/python"


def _add_own_packages(folder: Path) -> None:
    """Shoal and whatever else the node has come after the job's packages, which hide them."""
    own = [path for path in sys.path if path in [*site.getsitepackages(), site.USER_SITE]]
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    lines = "".join(f"import site; site.addsitedir({path!r})\n" for path in own)
    (libraries / "node.new").write_text(lines)
    (libraries / "node.new").replace(libraries / "~node.pth")


def _prune(cache: Path) -> None:
    ready = sorted(cache.glob("*/ready"), key=_last_use, reverse=True)
    for marker in ready[limits.ENVIRONMENTS_KEPT :]:
        with marker.parent.with_suffix(".use").open("w") as in_use, suppress(BlockingIOError):
            fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            marker.unlink(missing_ok=True)
            shutil.rmtree(marker.parent, ignore_errors=True)


def _last_use(marker: Path) -> float:
    with suppress(FileNotFoundError):
        return marker.stat().st_mtime
    return 0
