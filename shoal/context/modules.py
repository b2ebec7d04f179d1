"""The code of a program that runs in the user's own process: what no node has installed."""

import functools
import os
import site
import sys
import sysconfig
from pathlib import Path

import shoal
from shoal.context.imports import reachable, read_modules
from shoal.protocol.plans import Environment, Payload

_PROJECT = Path(shoal.__file__).parent.parent
_SHOAL_PACKAGES = ("shoal", "shoal_site", "accounts", "cluster", "coordinator", "dashboard", "jobs")


class LoadedModules:
    """The source of what this process has imported from outside its installation, or may yet."""

    def __init__(self) -> None:
        self.files: dict[str, Payload] = {}
        self.requirements = ""
        self._seen = 0
        self._paths: dict[str, str] = {}
        self._stamps: list[int] = []
        self._modules: dict[str, str] = {}
        self._sources: dict[str, str] = {}

    def __call__(self) -> Environment:
        if len(sys.modules) != self._seen or self._stamps != _stamps(self._paths):
            self._seen = len(sys.modules)
            folders = [os.path.abspath(folder) for folder in sys.path]
            paths = reachable(_loaded(), list(filter(_is_own, folders)), _is_own)
            if (stamps := _stamps(paths)) != self._stamps or paths != self._paths:
                self._modules = read_modules(paths)
                main = self._modules.pop("__main__.py", None)
                self._sources = {} if main is None else {paths["__main__.py"]: main}
                self._paths, self._stamps = paths, stamps
        return Environment(self._modules, self._sources, self.files, self.requirements)


def _stamps(paths: dict[str, str]) -> list[int]:
    try:
        return [os.stat(path).st_mtime_ns for path in paths.values()]
    except OSError:
        return []


def _loaded() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if (
            isinstance(path, str)
            and path.endswith(".py")
            and _is_own(path)
            and os.path.isfile(path)
        ):
            is_package = os.path.basename(path) == "__init__.py"
            files[name.replace(".", "/") + ("/__init__.py" if is_package else ".py")] = path
    files.pop("__mp_main__.py", None)
    return files


@functools.cache
def _is_own(path: str) -> bool:
    return not os.path.join(os.path.abspath(path), "").startswith(_installed())


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    folders += [str(_PROJECT / package) for package in _SHOAL_PACKAGES]
    return tuple(os.path.join(folder, "") for folder in folders)
