"""Resolve and install a job's dependencies, with uv and the package index of this node."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from shoal.errors import Error

INDEX_VARIABLE = "SHOAL_PACKAGE_INDEX"
# Their versions decide how drivers and runners understand one another.
_FIXED = ("cloudpickle", "msgspec")


class DependencyError(Error):
    """A job's dependencies cannot be resolved or installed."""


def installed_versions() -> dict[str, str]:
    return {found.name: found.version for found in metadata.distributions() if found.name}


def resolve(requirements: Iterable[str], preferred: Mapping[str, str]) -> str:
    """Exact versions and hashes, for every platform. `preferred` versions are kept if they suit."""
    wanted = sorted(requirements)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wanted").write_text("\n".join(wanted))
        Path(folder, "fixed").write_text("".join(f"{n}=={metadata.version(n)}\n" for n in _FIXED))
        Path(folder, "locked").write_text("".join(f"{n}=={v}\n" for n, v in preferred.items()))
        options = ["--universal", "--generate-hashes", "--no-header", "--no-annotate"]
        options += ["--no-emit-package", "shoal", "--python", sys.executable]
        command = ["pip", "compile", "wanted", "-c", "fixed", "-o", "locked", *options]
        _uv(f"cannot resolve {', '.join(wanted)}", folder, *command, *_index())
        return Path(folder, "locked").read_text()


def install(locked: str, folder: Path) -> None:
    """Make a virtual environment that has exactly these packages."""
    problem = "cannot install the job's dependencies"
    _uv(problem, folder.parent, "venv", "--no-project", "--python", sys.executable, str(folder))
    (folder / "locked").write_text(locked)
    options = ["--no-deps", "--compile-bytecode", "--python", str(folder / "bin/python")]
    _uv(problem, folder, "pip", "install", "-r", "locked", *options, *_index())


def _index() -> list[str]:
    index = os.environ.get(INDEX_VARIABLE, "")
    return ["--no-index", "--find-links", index] if index and "://" not in index else []


def _uv(problem: str, folder: str | Path, *arguments: str) -> None:
    from uv import find_uv_bin

    environment = os.environ | {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
    if "://" in (index := os.environ.get(INDEX_VARIABLE, "")):
        # Not as an argument, because a command line shows its password to all.
        environment["UV_DEFAULT_INDEX"] = index
    command = [find_uv_bin(), "--quiet", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise DependencyError(f"{problem}:\n{done.stderr.strip()}")
