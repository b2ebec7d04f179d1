"""Shoal runs map, shuffle and reduce jobs on one laptop or many machines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shoal.errors import (
    ClusterError,
    Error,
    InputError,
    JobError,
    LockLostError,
    LockTimeoutError,
    OutputError,
    TaskError,
    UsageError,
)

if TYPE_CHECKING:
    from shoal.context import Context, connect
    from shoal.dataset import Dataset

__all__ = [
    "ClusterError",
    "Context",
    "Dataset",
    "Error",
    "InputError",
    "JobError",
    "LockLostError",
    "LockTimeoutError",
    "OutputError",
    "TaskError",
    "UsageError",
    "connect",
]

# Imported on first use, so that `import shoal` and `shoal --help` stay quick.
_HOMES = {"Context": "shoal.context", "connect": "shoal.context", "Dataset": "shoal.dataset"}


def __getattr__(name: str) -> Any:
    if name in ("graph", "ml"):
        return import_module(f"shoal.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'shoal' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
