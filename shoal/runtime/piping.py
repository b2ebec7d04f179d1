"""Pass a partition through another program, one record on each line."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from subprocess import PIPE
from typing import IO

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
    chunks = (
        "".join([str(record).rstrip("\n") + "\n" for record in batch]).encode()
        for batch in map(rows, batches)
    )
    with run_piped(attempt, shlex.split(command), chunks, env, check_code, command) as output:
        yield from batched(_decoded(output, command))


def _decoded(output: IO[bytes], command: str) -> Iterator[str]:
    for number, line in enumerate(output, 1):
        try:
            yield line.removesuffix(b"\n").decode()
        except UnicodeDecodeError:
            raise ValueError(
                f"line {number:,} that {command!r} printed is not UTF-8: {line[:200]!r}. "
                "Have it print UTF-8, for example through iconv"
            ) from None


@contextmanager
def run_piped(
    attempt: Attempt,
    arguments: list[str],
    chunks: Iterable[bytes],
    env: dict[str, str],
    check_code: bool,
    name: str,
    cwd: str | None = None,
    intercept: Callable[[bytes], bool] = lambda line: False,
) -> Iterator[IO[bytes]]:
    """All that a program printed. Lines of its errors go to the log, unless `intercept` takes them.

    Threads take what it prints, so it never waits, and timing decides nothing.
    """
    said = bytearray()

    def relay(errors: IO[bytes]) -> None:
        for line in iter(partial(errors.readline, _STDERR_SHOWN), b""):
            if not intercept(line):
                sys.stderr.buffer.write(line)
                sys.stderr.flush()
                said[:] = (said + line)[-_STDERR_SHOWN:]

    with attempt.temporary_file() as output:
        with (
            subprocess.Popen(
                arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=os.environ | env, cwd=cwd
            ) as process,
            ThreadPoolExecutor(2) as threads,
        ):
            assert process.stderr
            copies = [threads.submit(_copy, process, output), threads.submit(relay, process.stderr)]
            try:
                _feed(process, chunks)
                code = process.wait()
            finally:
                process.kill()
        for copy in copies:
            copy.result()
        if code and check_code:
            words = said.decode(errors="backslashreplace").strip()
            raise ChildProcessError(f"{name!r} exited with code {code}: {words}")
        output.seek(0)
        yield output


def _copy(process: subprocess.Popen[bytes], target: IO[bytes]) -> None:
    assert process.stdout
    try:
        shutil.copyfileobj(process.stdout, target)
    except OSError:
        process.kill()
        raise


def _feed(process: subprocess.Popen[bytes], chunks: Iterable[bytes]) -> None:
    assert process.stdin
    try:
        for chunk in chunks:
            try:
                process.stdin.write(chunk)
            except BrokenPipeError:
                # A program such as `head` may stop reading early.
                break
    finally:
        with suppress(BrokenPipeError):
            process.stdin.close()
