"""Find the program's own modules, which no node has installed."""

import functools
import os
import site
import sys
import sysconfig
from pathlib import Path
from tokenize import open as open_source

import shoal
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.plans import Environment

_PROJECT = Path(shoal.__file__).parent.parent
_SHOAL_PACKAGES = ("shoal", "shoal_site", "accounts", "cluster", "coordinator", "dashboard", "jobs")


class LoadedModules:
    """The source of what this process has imported from outside its installation."""

    def __init__(self) -> None:
        self._seen = 0
        self._files: dict[str, str] = {}
        self._stamps: list[int] = []
        self._environment = Environment()

    def __call__(self) -> Environment:
        if len(sys.modules) != self._seen:
            self._seen, self._files = len(sys.modules), _own_files()
        files = {name: path for name, path in self._files.items() if os.path.exists(path)}
        stamps = [os.stat(path).st_mtime_ns for path in files.values()]
        if stamps != self._stamps:
            self._stamps, self._environment = stamps, _read(files)
        return self._environment


def _read(files: dict[str, str]) -> Environment:
    modules = {name: read_source(path) for name, path in files.items()}
    if sum(map(len, modules.values())) > limits.MODULES:
        raise UsageError(
            f"the program's own modules are larger than {limits.MODULES // limits.MB} MB; "
            "install the large ones on the nodes"
        )
    main = modules.pop("__main__.py", None)
    return Environment(modules, {} if main is None else {files["__main__.py"]: main})


def read_source(path: str | Path) -> str:
    with open_source(path) as file:
        return file.read()


def _own_files() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and path.endswith(".py") and _is_own(path):
            is_package = os.path.basename(path) == "__init__.py"
            files[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = path
    files.pop("__mp_main__.py", None)
    return files


@functools.cache
def _is_own(path: str) -> bool:
    return not os.path.abspath(path).startswith(_installed())


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    folders += [str(_PROJECT / package) for package in _SHOAL_PACKAGES]
    return tuple(os.path.join(folder, "") for folder in folders)
