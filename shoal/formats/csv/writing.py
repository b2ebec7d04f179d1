"""Write columns as CSV that reads back to the same values."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.formats.buffers import contents
from shoal.formats.csv.dialect import DELIMITERS, check_delimiter
from shoal.formats.files import Writer
from shoal.formats.json_writing import encoder
from shoal.formats.schemas import conform

# Text that a spreadsheet would run, perhaps escaped already. `-5` and `@name` call nothing.
_FORMULA = r"'*\s*(=|[-+@].*[(|!])"


def unescape_formulas(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"(?s)^'({_FORMULA})", r"\1", max_replacements=1)


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return str(value)
    text = encoder.encode(value)
    return text.decode().strip('"') if text.startswith(b'"') else text.decode()


def _spelled(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_duration(kind):
        return pa.array(map(as_text, column.to_pylist()), pa.string())
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:
        return pa.array(map(as_text, column.to_pylist()), pa.string())
    if pa.types.is_floating(kind):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        return pc.binary_join_element_wise(texts, pc.if_else(is_whole, ".0", ""), "")
    if pa.types.is_timestamp(kind):
        return pc.replace_substring(texts, ".000000", "") if kind.unit == "us" else texts
    return texts


@dataclass(frozen=True)
class CsvWriter(Writer):
    names: tuple[str, ...]
    delimiter: str = ","
    header: bool = True
    escape_formulas: bool = True
    suffix = ".csv"

    def __post_init__(self) -> None:
        check_delimiter(self.delimiter)

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[pa.RecordBatch], None]]:
        schema = pa.schema((name, pa.string()) for name in self.names)

        def write(batch: pa.RecordBatch) -> None:
            if len(batch) and self.names:
                texts = pa.RecordBatch.from_arrays(list(map(_spelled, batch)), batch.schema.names)
                file.write(self._lines(conform(texts, schema).columns, len(self.names) == 1))

        if self.header and self.names:
            file.write(self._lines([pa.array([name]) for name in self.names], True))
        yield write

    def _lines(self, columns: list[pa.Array], is_telling: bool) -> Any:
        """Where a reader might take the separator from these rows, every other one is quoted."""
        special = '"\r\n' + self.delimiter + (DELIMITERS if is_telling else "")
        fields = [self._field(column.fill_null(""), special) for column in columns]
        rows = pc.binary_join_element_wise(*fields, self.delimiter)
        return contents(pc.binary_join_element_wise(rows, "", "\n"))

    def _field(self, texts: pa.Array, special: str) -> pa.Array:
        data = bytes(contents(texts))
        if self.escape_formulas and any(mark in data for mark in b"=(|!"):
            texts = pc.replace_substring_regex(texts, f"(?s)^({_FORMULA})", r"'\1")
        if not (found := [mark for mark in special.encode() if mark in data]):
            return texts
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        pattern = "[" + "".join(f"\\x{mark:02x}" for mark in found) + "]"
        return pc.if_else(pc.match_substring_regex(texts, pattern), quoted, texts)
