"""Pass a partition through another program, one record on each line."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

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
    """The program writes to files, so it never waits for a reader and timing decides nothing."""
    with attempt.temporary_file() as output, attempt.temporary_file() as errors:
        process = subprocess.Popen(
            shlex.split(command),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            env=os.environ | env,
        )
        try:
            _feed(process, batches)
            code = process.wait()
        finally:
            process.kill()
        errors.seek(0)
        shutil.copyfileobj(errors, sys.stderr.buffer)
        if code and check_code:
            errors.seek(max(0, errors.tell() - _STDERR_SHOWN))
            said = errors.read().decode(errors="backslashreplace").strip()
            raise ChildProcessError(f"{command!r} exited with code {code}: {said}")
        output.seek(0)
        yield from batched(line.removesuffix(b"\n").decode() for line in output)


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
