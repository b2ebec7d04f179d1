"""Errors that show the record that cannot be used, and where it came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from shoal.errors import InputError
from shoal.runtime import origins
from shoal.runtime.batches import Batch, rows


class RecordError(InputError):
    shown = ""


def refuse(record: Any, reason: object) -> NoReturn:
    error = RecordError(f"cannot use the record {origins.brief(record)}: {reason}")
    error.shown = repr(record)
    raise error from None


@contextmanager
def located(batch: Batch) -> Iterator[None]:
    """Adds the file and line to a refusal. Enter it as soon as the batch has come."""
    origin = origins.of(batch)
    try:
        yield
    except RecordError as error:
        for index, record in enumerate(rows(batch) if origin else ()):
            if origin and repr(record) == error.shown:
                raise InputError(f"{origin(index)}: {error}") from None
        raise
