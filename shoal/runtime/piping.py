"""Pass a partition through another program, one record on each line."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import PIPE
from typing import IO, Any

from shoal.protocol.limits import KB
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, rows

_STDERR_SHOWN = 4 * KB


def pipe(
    command: str,
    env: dict[str, str],
    check_code: bool,
    attempt: Attempt,
    partition: int,
    batches: Iterator[Batch],
) -> Iterator[Batch]:
    """Threads copy what it prints to files, so it never waits, and timing decides nothing."""
    with attempt.temporary_file() as output, attempt.temporary_file() as errors:
        arguments, environment = shlex.split(command), os.environ | env
        with (
            subprocess.Popen(
                arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
            ) as process,
            ThreadPoolExecutor(2) as threads,
        ):
            streams = (process.stdout, output), (process.stderr, errors)
            copies = [threads.submit(_copy, process, *ends) for ends in streams]
            try:
                _feed(process, batches)
                code = process.wait()
            finally:
                process.kill()
        for copy in copies:
            copy.result()
        errors.seek(0)
        shutil.copyfileobj(errors, sys.stderr.buffer)
        if code and check_code:
            errors.seek(max(0, errors.tell() - _STDERR_SHOWN))
            said = errors.read().decode(errors="backslashreplace").strip()
            raise ChildProcessError(f"{command!r} exited with code {code}: {said}")
        output.seek(0)
        yield from batched(line.removesuffix(b"\n").decode() for line in output)


def _copy(process: subprocess.Popen[bytes], source: Any, target: IO[bytes]) -> None:
    try:
        shutil.copyfileobj(source, target)
    except OSError:
        process.kill()
        raise


def _feed(process: subprocess.Popen[bytes], batches: Iterator[Batch]) -> None:
    assert process.stdin
    try:
        for batch in map(rows, batches):
            lines = "".join([str(record).rstrip("\n") + "\n" for record in batch])
            try:
                process.stdin.write(lines.encode())
            except BrokenPipeError:
                # A program such as `head` may stop reading early.
                break
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
