"""Turn an exception into a failure that shows the user's own code and the record."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from operator import length_hint
from os.path import basename
from typing import Any

import shoal
from shoal.errors import Error, InputError, OutputError
from shoal.protocol import limits
from shoal.protocol.messages import Failure, FailureKind, Location
from shoal.runtime import origins

_OWN = os.path.dirname(shoal.__file__) + os.sep
_EXAMPLES = _OWN + "examples"
_CULPRIT = "_shoal_culprit"
_SKIPPING = "_shoal_skipping"
# Where a node keeps a job's modules, which the user knows by their paths in the program's folder.
_UNPACKED = re.compile(r'File "[^"\n]*/code-[0-9a-f]{16,}/')
_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)$', re.MULTILINE)
_INSTALLED = re.compile(r"^<frozen |/lib(64)?/python|/site-packages/|^<string>")


class FetchError(BaseException):
    """An input could not be read. Not an `Exception`, so that user code does not swallow it."""

    def __init__(self, source: Location, reason: str, *, unreachable: bool = False) -> None:
        super().__init__(f"cannot read the output of {source.attempt} on {source.node}: {reason}")
        self.source, self.unreachable = source, unreachable


class Culprit:
    """Iterates over a batch and, if the block raises, notes the record that it had reached.

    A list iterator knows how much is left, so jobs that succeed pay nothing for each record.
    """

    __slots__ = ("batch", "each", "function")

    def __init__(self, batch: list[Any], function: str) -> None:
        self.batch, self.function = batch, function

    def __enter__(self) -> Iterator[Any]:
        self.each = iter(self.batch)
        return self.each

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception) and self.batch:
            index = len(self.batch) - length_hint(self.each) - 1
            if index >= 0:
                blame(error, self.function, self.batch[index], origins.of(self.batch), index)


def blame(
    error: Exception, function: str, record: Any, origin: origins.Origin | None, index: int
) -> None:
    """Note the record that caused an error, unless an earlier operator has done so."""
    if _CULPRIT not in vars(error):
        place = ""
        # Finding a line reads the file again, and no trouble with that may hide the error.
        with suppress(Exception):
            place = origin(index) if origin else ""
        vars(error)[_CULPRIT] = function, origins.brief(record), place


def advise_skipping(error: Exception, allowed: int) -> None:
    more = f"it has set aside {allowed:,} already; raise max_bad_records"
    vars(error)[_SKIPPING] = more if allowed else "--max-bad-records 10, or max_bad_records=10"


def unwrapped(error: BaseException) -> BaseException:
    """Generators turn StopIteration into RuntimeError, which says nothing of the user's code."""
    if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
        vars(error.__cause__).update(vars(error))
        return error.__cause__
    return error


def describe(error: BaseException) -> Failure:
    if isinstance(error, FetchError):
        return Failure(
            "fetch",
            str(error),
            source=error.source.attempt,
            source_node=error.source.node,
            unreachable=error.unreachable,
        )
    if isinstance(error, InputError | OutputError):
        return Failure("input" if isinstance(error, InputError) else "output", clip(str(error)))
    error = unwrapped(error)
    function, record, origin = vars(error).get(_CULPRIT, ("the task", "", ""))
    summary = "".join(traceback.format_exception_only(error)).strip()
    kind: FailureKind = "memory" if isinstance(error, MemoryError) else "error"
    message = clip(f"{function} raised {summary}{advice_on_importing(error)}")
    shown = users_traceback(error)
    skipping = vars(error).get(_SKIPPING, "")
    return Failure(kind, message, shown, clip(record), clip(origin), skipping=skipping)


def advice_on_importing(error: BaseException) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return ""
    return "\n  to install a package on the nodes, name it in the job's dependencies option"


def explain(failure: Failure) -> str:
    """What a user reads of a task that failed for good."""
    lines = [f"{failure.origin}: {failure.message}" if failure.origin else failure.message]
    frames = _FRAME.findall(failure.traceback)
    places = [f"{basename(file)}:{line} in {name}" for file, line, name in frames if is_users(file)]
    details = {
        "record": failure.record,
        "at": places[-1] if places else "",
        "debug": failure.attempt and f"shoal replay {failure.attempt}",
        "or skip": failure.skipping,
    }
    lines += (f"  {name + ':':8} {text}" for name, text in details.items() if text)
    if failure.traceback.startswith("Traceback"):
        lines += ["", failure.traceback.rstrip()]
    return "\n".join(lines)


def describe_driver_error(error: BaseException) -> str:
    """Shoal's own errors explain themselves; anything else needs its traceback."""
    return clip(str(error)) if isinstance(error, Error) else users_traceback(error).rstrip()


def users_traceback(error: BaseException) -> str:
    """The traceback without Shoal's own frames."""
    shown = traceback.TracebackException.from_exception(error)
    pending = [shown]
    while pending:
        link = pending.pop()
        link.stack[:] = [frame for frame in link.stack if not _is_own(frame.filename)]
        pending.extend(cause for cause in (link.__cause__, link.__context__) if cause)
    return clip(_UNPACKED.sub('File "', "".join(shown.format())))


def is_users(filename: str) -> bool:
    """Whether this file is neither Shoal's nor an installed library's."""
    return not (_is_own(filename) or _INSTALLED.search(filename))


def _is_own(filename: str) -> bool:
    return filename.startswith(_OWN) and not filename.startswith(_EXAMPLES)


def clip(text: str) -> str:
    """Text that fits in a message and in the database."""
    text = text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    half = limits.ERROR_TEXT // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n…\n{text[-half:]}"
