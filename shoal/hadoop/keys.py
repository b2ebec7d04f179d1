"""A line's key, and the fields of it that options such as `-k2,2nr` choose."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from shoal.errors import UsageError

_OPTION = re.compile(
    r"\s*-(?:k\s*([1-9]\d*)(?:\.([1-9]\d*))?([nr]*)(?:,([1-9]\d*)(?:\.(\d+))?([nr]*))?|([nr]+))\s*"
)
_NUMBER = re.compile(rb"\s*(-?(?:\d+(?:\.\d*)?|\.\d+))")
_COMPLEMENT = bytes(range(255, -1, -1))


@dataclass(frozen=True)
class Splitter:
    """The key is what precedes the `fields`-th separator, or the whole of a line with fewer."""

    separator: bytes
    fields: int
    # Stands between key and value when the line is passed on.
    joiner: bytes

    def keys(self, lines: list[bytes]) -> list[bytes]:
        separator, fields = self.separator, self.fields
        if fields == 1:
            return [line.partition(separator)[0] for line in lines]
        return [separator.join(line.split(separator, fields)[:fields]) for line in lines]

    def rejoined(self, lines: list[bytes]) -> list[bytes]:
        if self.joiner == self.separator:
            return lines
        skip = len(self.separator)
        return [
            line if key == line else key + self.joiner + line[len(key) + skip :]
            for key, line in zip(self.keys(lines), lines, strict=True)
        ]


@dataclass(frozen=True)
class _Span:
    """Fields and their characters count from 1. A last one of 0 means up to the end."""

    first_field: int = 1
    first_character: int = 1
    last_field: int = 0
    last_character: int = 0
    flags: str = ""

    def of(self, fields: list[bytes], separator: bytes) -> bytes:
        chosen = fields[self.first_field - 1 : self.last_field or None]
        text = separator.join(chosen)
        stop = len(text)
        if self.last_character and chosen and self.last_field <= len(fields):
            stop -= max(0, len(chosen[-1]) - self.last_character)
        return text[self.first_character - 1 : stop]


@dataclass(frozen=True)
class KeyFields:
    spans: tuple[_Span, ...]
    separator: bytes
    # For the spans that have none of their own.
    flags: str

    @classmethod
    def parse(cls, options: str, separator: bytes) -> KeyFields:
        spans, flags, at = [], "", 0
        while at < len(options):
            if (match := _OPTION.match(options, at)) is None:
                raise UsageError(
                    f"the key option {options[at:]!r} is not supported; write it like -k2,2nr"
                )
            if match[1]:
                bounds = int(match[1]), int(match[2] or 1), int(match[4] or 0), int(match[5] or 0)
                spans.append(_Span(*bounds, match[3] + (match[6] or "")))
            flags, at = flags + (match[7] or ""), match.end()
        return cls(tuple(spans) or (_Span(),), separator, flags)

    def hash(self, key: bytes) -> int:
        fields = key.split(self.separator)
        return zlib.crc32(b"".join([span.of(fields, self.separator) for span in self.spans]))

    def order(self, key: bytes) -> tuple[Any, ...]:
        fields = key.split(self.separator)
        return tuple(
            [_ordered(s.of(fields, self.separator), s.flags or self.flags) for s in self.spans]
        )


def _ordered(text: bytes, flags: str) -> Any:
    if "n" in flags:
        match = _NUMBER.match(text)
        number = Decimal(match[1].decode() if match else 0)
        return number.copy_negate() if "r" in flags else number
    if "r" in flags:
        # The end mark puts a text after every longer one that begins with it.
        return (text.replace(b"\0", b"\0\1") + b"\0\0").translate(_COMPLEMENT)
    return text
