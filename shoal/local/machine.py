"""The CPUs and memory that this process may use: the machine's, or less in a container."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMORY_SHARE = 0.7
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def machine_slots() -> int:
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cpus, *(math.ceil(quota / period) for quota, period in quotas)])


def machine_memory() -> int:
    sizes = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().total, *(size for (size,) in sizes)]) * _MEMORY_SHARE)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each limited cgroup from this process's own upwards.

    Version 2 of cgroups has one tree, with no controller's name.
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            # A container may see its own group as the root, and none below it.
            with suppress(OSError):
                folder = _GROUPS / controller / group
                words = [word for name in files for word in (folder / name).read_text().split()]
                # No limit is written as "max" or -1.
                if words[0].isdecimal():
                    yield list(map(int, words))
