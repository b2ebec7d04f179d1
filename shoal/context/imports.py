"""Follow a program's imports to the modules and packages beside it, without running it."""

import ast
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import decode_source
from itertools import product, takewhile
from pathlib import Path

from shoal.errors import UsageError
from shoal.protocol import limits


def read_source(path: str | Path) -> str:
    try:
        return decode_source(Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not Python source: {error}") from None


def read_modules(files: Mapping[str, str]) -> dict[str, str]:
    if sum(map(os.path.getsize, files.values())) > limits.MODULES:
        raise UsageError(
            f"the program's own modules are larger than {limits.MODULES // limits.MB} MB; "
            "make the large ones dependencies"
        )
    return {name: read_source(path) for name, path in files.items()}


def reachable(
    start: Mapping[str, str], folders: Sequence[str], is_own: Callable[[str], bool] = bool
) -> dict[str, str]:
    """These files, and all that they may import from the folders, by their relative paths.

    That takes in imports inside functions, which have not run yet.
    """
    found, pending, tried = dict(start), list(start), set(start)
    while pending:
        path = found[importer := pending.pop()]
        names = _files_imported(importer, path, os.stat(path).st_mtime_ns)
        for name, folder in product([name for name in names if name not in tried], folders):
            for relative in _files_at(folder, name):
                if relative not in found and is_own(path := os.path.join(folder, relative)):
                    found[relative] = path
                    pending.append(relative)
        tried.update(names)
    return found


def _files_at(folder: str, name: str) -> Iterator[str]:
    """A name that ends in `/` stands for a whole package."""
    if not name.endswith("/"):
        if os.path.isfile(os.path.join(folder, name)):
            yield name
    elif Path(folder, name, "__init__.py").is_file():
        for module in sorted(Path(folder, name).rglob("*.py")):
            relative = module.relative_to(folder)
            if all(map(str.isidentifier, relative.parts[:-1])) and module.is_file():
                yield str(relative)


@functools.lru_cache(maxsize=4096)
def _files_imported(filename: str, path: str, version: int) -> tuple[str, ...]:
    """Every relative path at which one of its imports could be found."""
    try:
        tree = ast.parse(read_source(path), filename)
    except (SyntaxError, UsageError):
        return ()  # Importing it says what is wrong, if anything ever does.
    files: dict[str, None] = {}
    for node in ast.walk(tree):
        for parts in _names_imported(node, filename.split("/")):
            for end in range(1, len(list(takewhile(str.isidentifier, parts))) + 1):
                stem = "/".join(parts[:end])
                files |= dict.fromkeys([f"{stem}.py", f"{stem}/__init__.py"])
            is_open = isinstance(node, ast.Call) or parts[-1:] == ["*"]
            if is_open and all(map(str.isidentifier, parts[:-1])):
                files["/".join(parts[:-1]) + "/"] = None
    return tuple(name for name in files if name != "/")


def _names_imported(node: ast.AST, importer: list[str]) -> list[list[str]]:
    if isinstance(node, ast.Import):
        return [alias.name.split(".") for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        package = importer[: -node.level] if node.level else []
        base = package + (node.module.split(".") if node.module else [])
        return [[*base, alias.name] for alias in node.names]
    if not (isinstance(node, ast.Call) and node.args):
        return []
    if getattr(node.func, "attr", getattr(node.func, "id", "")) not in (
        "import_module",
        "__import__",
    ):
        return []
    # A name that is computed, as in f"plugins.{name}", may be any module of its package.
    texts = (each.value for each in ast.walk(node.args[0]) if isinstance(each, ast.Constant))
    named = str(next(texts, "."))
    return [[*importer[:-1], ""] if named.startswith(".") else named.split(".")]
