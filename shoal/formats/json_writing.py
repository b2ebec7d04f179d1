"""Write JSON Lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from shoal.errors import OutputError
from shoal.formats.files import Writer

if TYPE_CHECKING:
    import pyarrow as pa

_ESCAPED = bytes(range(32)) + b'"\\'


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__iter__") and hasattr(value, "__len__"):
        return list(value)
    raise TypeError(f"JSON has no form for {type(value).__name__}")


encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


class JsonWriter(Writer):
    suffix = ".jsonl"

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[Any], None]]:
        def write(batch: list[Any] | pa.RecordBatch) -> None:
            try:
                file.write(encoder.encode_lines(batch) if isinstance(batch, list) else _rows(batch))
            except TypeError as error:
                raise OutputError(f"cannot write these records as JSON: {error}") from None

        yield write


def _rows(batch: pa.RecordBatch) -> Any:
    """The bytes that its dicts would give, without making them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from shoal.formats.buffers import contents, lines_of

    parts, before = [], "{"
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        quote = ""
        if pa.types.is_integer(column.type):
            column = column.cast(pa.string()).fill_null("null")
        elif column.type == pa.string() and not column.null_count and _is_plain(contents(column)):
            quote = '"'
        else:
            column = lines_of(encoder.encode_lines(column.to_pylist()))
        parts += [f"{before}{encoder.encode(name).decode()}:{quote}", column]
        before = quote + ","
    if not parts:
        return b"{}\n" * len(batch)
    return contents(pc.binary_join_element_wise(*parts, before[:-1] + "}\n", ""))


def _is_plain(text: pa.Buffer) -> bool:
    return len(bytes(text).translate(None, _ESCAPED)) == len(text)
