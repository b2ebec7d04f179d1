"""Run a mapper, combiner or reducer as Hadoop does: in a folder of its own, with its variables."""

import os
import re
import shlex
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections import Counter as Sums
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from filelock import FileLock

from shoal.errors import InputError
from shoal.protocol import limits
from shoal.protocol.plans import digest_of
from shoal.runtime.attempt import Attempt
from shoal.runtime.piping import run_piped
from shoal.runtime.resources import JobFile
from shoal.runtime.shared import Counter

_CHUNK = 64 * limits.KB
_COUNTER = re.compile(rb"reporter:counter:([^,]*),(.*),\s*([-+]?\d+)\s*")
_STATUS = b"reporter:status:"


@dataclass(frozen=True)
class Command:
    words: list[str]
    is_map: bool
    variables: dict[str, str]
    archives: list[str]
    checks_exit: bool

    def run(
        self, attempt: Attempt, chunks: Iterable[bytes], more: dict[str, str] | None = None
    ) -> Iterator[list[bytes]]:
        """The lines that it writes, in batches."""
        if not self.words:
            yield from (chunk.split(b"\n")[:-1] for chunk in chunks)
            return
        sums: Sums[str] = Sums()
        attempt.output.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=attempt.output.parent) as folder,
            run_piped(
                attempt,
                self._words(folder, variables := self._variables(attempt, folder) | (more or {})),
                chunks,
                variables,
                self.checks_exit,
                shlex.join(self.words),
                folder,
                partial(_report, sums),
            ) as output,
        ):
            for name, amount in sums.items():
                Counter(name).add(amount)
            while chunk := output.read(_CHUNK):
                chunk += b"" if chunk.endswith(b"\n") else output.readline()
                yield chunk.removesuffix(b"\n").split(b"\n")

    def _words(self, folder: str, variables: dict[str, str]) -> list[str]:
        """Furnish the folder, and find the program in it or on the path."""
        for entry in os.scandir(JobFile.folder):
            target = _unpacked(entry.path) if entry.name in self.archives else entry.path
            os.symlink(target, os.path.join(folder, entry.name))
        name, path = self.words[0], variables.get("PATH", os.environ.get("PATH"))
        program = shutil.which(os.path.join(folder, name)) or shutil.which(name, path=path)
        if program is None:
            raise InputError(f"there is no program {name} on this node; send it with -files")
        # Through the shell's `exec`, which also runs a script that has no `#!` line.
        return ["/bin/sh", "-c", 'exec "$0" "$@"', program, *self.words[1:]]

    def _variables(self, attempt: Attempt, folder: str) -> dict[str, str]:
        job = attempt.client.briefing.job
        task = f"{job}_0001_{'m' if self.is_map else 'r'}_{attempt.partition:06d}"
        facts = {
            ("mapreduce_job_id", "mapred_job_id"): f"job_{job}_0001",
            ("mapreduce_task_id", "mapred_tip_id"): f"task_{task}",
            ("mapreduce_task_attempt_id", "mapred_task_id"): f"attempt_{task}_{attempt.number}",
            ("mapreduce_task_ismap", "mapred_task_is_map"): str(self.is_map).lower(),
            ("mapreduce_task_partition", "mapred_task_partition"): str(attempt.partition),
            ("mapreduce_job_local_dir", "job_local_dir"): folder,
        }
        return {name: text for names, text in facts.items() for name in names} | self.variables


def _report(sums: Sums[str], line: bytes) -> bool:
    """Whether this line of standard error was meant for the framework."""
    if match := _COUNTER.fullmatch(line):
        name = (match[1] + b"." + match[2]).decode(errors="backslashreplace")
        sums[name] += int(match[3])
    elif line.startswith(_STATUS):
        print("status:", line[len(_STATUS) :].decode(errors="backslashreplace").strip())
        sys.stdout.flush()
    return bool(match) or line.startswith(_STATUS)


def _unpacked(archive: str) -> str:
    """An archive's folder, which the job's tasks on this node share."""
    folder = Path(JobFile.folder).with_name(f"archive-{digest_of(archive.encode())}")
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            fresh = Path(tempfile.mkdtemp(dir=folder.parent))
            try:
                _extract(archive, fresh)
            except (tarfile.TarError, zipfile.BadZipFile, EOFError, InputError) as error:
                name = os.path.basename(archive)
                raise InputError(f"cannot unpack {name} (a zip, jar or tar): {error}") from None
            fresh.rename(folder)
    return str(folder)


def _confined(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A packed environment links to the node's Python. Nothing is written through such a link."""
    return (tarfile.tar_filter if member.issym() else tarfile.data_filter)(member, folder)


def _check_sizes(sizes: Iterable[int]) -> None:
    """Before anything is written, and without reading on past the limit."""
    for count, total in enumerate(accumulate(sizes), 1):
        if total > limits.UNPACKED:
            raise InputError(f"it holds more than {limits.UNPACKED // limits.GB} GB")
        _check_count(count)


def _check_count(members: int) -> None:
    if members > limits.ARCHIVE_MEMBERS:
        raise InputError(f"it has more than {limits.ARCHIVE_MEMBERS:,} members")


def _extract(archive: str, folder: Path) -> None:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            _check_sizes(member.size for member in tar)
            tar.extractall(folder, filter=_confined)
        return
    # Opening a zip loads its whole directory, and nothing public gives the count at its end.
    internals: Any = zipfile
    with open(archive, "rb") as file:
        if end := internals._EndRecData(file):
            _check_count(end[internals._ECD_ENTRIES_TOTAL])
    with zipfile.ZipFile(archive) as zipped:
        # No member gives more than it declares.
        _check_sizes(member.file_size for member in zipped.infolist())
        for member in zipped.infolist():
            os.chmod(zipped.extract(member, folder), 0o755)
