"""The records of a JSON document, read one at a time."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from shoal.errors import InputError
from shoal.formats.lines import CHUNK
from shoal.protocol import limits
from shoal.protocol.nesting import too_deep
from shoal.storage.paths import InputFile

_BLANK = re.compile(r"[ \t\r\n]*")


def records_of(file: InputFile, stream: io.TextIOBase) -> Iterator[tuple[int, Any]]:
    """The elements of its outermost arrays, and its other outermost values, each with its line."""
    window = _Window(file, stream)
    while window.peek():
        if window.take("["):
            yield from window.elements()
        else:
            yield window.value()


def why_not_json(error: json.JSONDecodeError | RecursionError) -> str:
    if isinstance(error, RecursionError):
        return too_deep("it")
    return (
        f"it is not JSON: {error.msg}, near {error.doc[max(0, error.pos - 40) : error.pos + 40]!r}"
    )


class _Window:
    """The unread part of a document, which grows until it holds a whole value."""

    def __init__(self, file: InputFile, stream: io.TextIOBase) -> None:
        self._file, self._stream = file, stream
        self._text, self._at = stream.read(CHUNK).removeprefix("\ufeff"), 0
        self._line = 1
        self._parse = json.JSONDecoder().raw_decode

    def _error(self, what: str) -> InputError:
        return InputError(f"{self._file.path}, line {self._line:,}: {what}")

    def _grow(self) -> bool:
        if len(self._text) - self._at > limits.JSON_RECORD:
            raise self._error(
                "this value is malformed or larger than "
                f"{limits.JSON_RECORD // limits.MB} MB; save its records as JSON Lines"
            )
        if more := self._stream.read(max(CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        while True:
            self._advance(_BLANK.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._grow():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._parse(self._text, self._at)
            except RecursionError as error:
                raise self._error(why_not_json(error)) from None
            except json.JSONDecodeError as error:
                # No token spans lines, so more text cannot mend an error that a line end follows.
                if self._text.find("\n", error.pos) < 0 and self._grow():
                    continue
                self._advance(error.pos)
                raise self._error(why_not_json(error)) from None
            # A number at the window's edge may go on.
            if len(self._text) - end > 2 or not self._grow():
                line = self._line
                self._advance(end)
                return line, value

    def elements(self) -> Iterator[tuple[int, Any]]:
        while not self.take("]"):
            yield self.value()
            if not self.take(",") and self.peek() != "]":
                what = "a comma is missing" if self.peek() else "the file ends inside an array"
                raise self._error(what)
