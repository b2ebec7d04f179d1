"""Read a job file, with the modules beside it that it imports."""

import ast
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from shoal.errors import UsageError
from shoal.protocol.parameters import read_signature


def read_program(path: Path) -> dict[str, Any]:
    """The fields that REST takes for a program. A syntax error is reported here, at once."""
    source = _read(path)
    read_signature(source, path.name)
    modules: dict[str, str] = {}
    pending = [(path.name, source)]
    while pending:
        for name in _files_imported(*pending.pop()):
            if name not in modules and (path.parent / name).is_file():
                modules[name] = _read(path.parent / name)
                pending.append((name, modules[name]))
    return {"source": source, "path": str(path.absolute()), "modules": modules}


def _read(path: Path) -> str:
    try:
        return decode_source(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (SyntaxError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not Python source: {error}") from None


def _files_imported(filename: str, source: str) -> Iterator[str]:
    """Every relative path at which one of its imports could be found."""
    try:
        tree = ast.parse(source, filename)
    except SyntaxError as error:
        raise UsageError(f"{filename}, line {error.lineno}: SyntaxError: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = filename.split("/")[: -node.level] if node.level else []
            base = package + (node.module.split(".") if node.module else [])
            names = [[*base, alias.name] for alias in node.names]
        else:
            continue
        for parts in names:
            for end in range(1, len(parts) + 1):
                yield "/".join(parts[:end]) + ".py"
                yield "/".join(parts[:end]) + "/__init__.py"
