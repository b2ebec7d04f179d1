"""Find a CSV file's separator and header from its first rows, or say why that is not possible."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from shoal.errors import InputError, UsageError
from shoal.formats.compression import format_suffix
from shoal.formats.csv.edges import Verdict
from shoal.formats.csv.header import (
    SAMPLE_ROWS,
    Row,
    count_titles,
    find_header,
    is_headed,
    remark,
    subheader,
    usual_width,
)
from shoal.formats.lines import UnreadableError

# "auto" is as many as look like no data, in each file. `None` refuses such rows.
Count: TypeAlias = int | Literal["auto"] | None

DELIMITERS = ",;\t|"
_WITH_COMMA = re.compile(r" *-?\d[\d.]*(,\d+)? *")


@dataclass(frozen=True)
class Dialect:
    """What the user said about the files. Whatever is `None` is found in each."""

    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    # The number of the header's line; 0 for a file with none.
    header: int | None = None
    # How many rows under the header, and lines at the end, are no data.
    subheader: Count = None
    footer: Count = None
    # Whether a row may leave out its last fields.
    ragged: bool = False

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            check_delimiter(self.delimiter)
        for name in ("header", "subheader", "footer"):
            number = getattr(self, name)
            is_auto = number == "auto" and name != "header"
            if not (number is None or is_auto or (isinstance(number, int) and number >= 0)):
                what = (
                    "the number of the header's line"
                    if name == "header"
                    else "a number of rows or 'auto'"
                )
                raise UsageError(f"{name}= is {what}, not {number!r}")
        if isinstance(self.subheader, int) and self.subheader >= SAMPLE_ROWS:
            raise UsageError(f"subheader= is at most {SAMPLE_ROWS - 1}")


def check_delimiter(delimiter: str) -> None:
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise UsageError(f"the delimiter must be one ASCII character, not {delimiter!r}")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    # An empty name is a column with no heading.
    names: tuple[str, ...]
    # Where the first row of data begins.
    start: int
    header: tuple[str, ...] = ()
    # Whether a space follows each separator.
    padded: bool = False
    # Whether lines end in CR alone.
    is_classic_mac: bool = False
    # If not 0, a row with this many fields may leave out the rest.
    shortest: int = 0

    def pads(self, fields: int) -> bool:
        """Whether a row with so many fields is short, and may be."""
        return 0 < self.shortest <= fields < len(self.names)


def find_layout(
    path: str, head: bytes, dialect: Dialect, decode: Callable[[bytes], str]
) -> Layout | None:
    """`None` for a file with no rows."""
    # Latin-1 keeps every character at its byte's offset.
    text = head.decode("latin-1")
    delimiter, rows = _choose_delimiter(path, text, dialect)
    if not rows:
        return None

    def cells(row: Row) -> tuple[str, ...]:
        try:
            return tuple(decode(cell.encode("latin-1")).strip() for cell in row.cells)
        except UnreadableError as error:
            raise InputError(f"{path}, line {row.line}: {error}") from None

    def start_after(header: Row) -> int:
        below = rows[rows.index(header) + 1 :]
        if isinstance(dialect.subheader, int):
            return [header, *below[: dialect.subheader]][-1].stop
        verdict, what = subheader(below)
        if verdict == Verdict.NO_DATA and dialect.subheader:
            return below[0].stop
        if verdict:
            raise InputError(f"{path}, line {below[0].line} {what}; {advice('subheader', verdict)}")
        return header.stop

    def layout(names: tuple[str, ...], start: int) -> Layout:
        data = [row.cells for row in rows if row.start >= start]
        # Some programs end every row but the header with a separator.
        if data and all(row[len(names) :] == [""] for row in data):
            names = (*names, "")
        # Others end only the header with one.
        is_overlong = not names[-1] and {len(row) for row in data} == {len(names) - 1}
        shortest = 1 if dialect.ragged else (len(names) - 1) * is_overlong
        return Layout(delimiter, names, start, shortest=shortest)

    if dialect.columns is not None and not dialect.header:
        # A header that names the same columns is no data, whatever their order.
        wanted = {name.casefold(): name for name in dialect.columns}
        for row in rows[: count_titles(rows) + 1] if dialect.header is None else ():
            with suppress(UnreadableError):
                given = [decode(c.encode("latin-1")).strip().casefold() for c in row.cells]
                if sorted(given) == sorted(wanted):
                    names = tuple(map(wanted.__getitem__, given))
                    return layout(names, start_after(row))
        if dialect.header is None and (line := remark(rows)):
            raise InputError(
                f"{path}, line {line} has words above numbers, like a header; pass "
                f"header={line} to replace it with columns=, or header=0 to read it as data"
            )
        return layout(dialect.columns, rows[0].start)
    header = rows[0] if dialect.header else find_header(path, rows, delimiter)
    names = dialect.columns or _distinct(cells(header))
    padded = len(names) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    return replace(layout(names, start_after(header)), header=cells(header), padded=padded)


def _distinct(headings: tuple[str, ...]) -> tuple[str, ...]:
    """A second `note` becomes `note_1`."""
    names, taken, repeats = dict[int, str](), set(headings), dict[str, int]()
    for at, heading in enumerate(headings):
        if heading and heading in repeats:
            while (name := f"{heading}_{repeats[heading]}") in taken:
                repeats[heading] += 1
            names[at] = name
            taken.add(name)
        repeats.setdefault(heading, 1)
    return tuple(names.get(at, heading) for at, heading in enumerate(headings))


def advice(option: str, verdict: Verdict, rows: int = 1) -> str:
    out = f"{option}='auto' to leave such rows out"
    if verdict == Verdict.DOUBTFUL:
        out = f"{option}={rows} to leave so many rows out of every file"
    return f"pass {out}, or {option}=0 to read it as data"


def _rows(text: str, delimiter: str, first_line: int) -> list[Row]:
    """The first rows that are not empty."""
    stream = io.StringIO(text, newline="")
    stream.seek(start := 3 if text.startswith("\xef\xbb\xbf") else 0)
    for _ in range(first_line - 1):
        start += len(stream.readline())
    rows: list[Row] = []
    reader, line = csv.reader(stream, delimiter=delimiter), first_line
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip(" \t"):
                rows.append(Row(cells, line, start, stream.tell()))
                if len(rows) == SAMPLE_ROWS:
                    break
            start, line = stream.tell(), first_line + reader.line_num
    return rows


def _choose_delimiter(path: str, text: str, dialect: Dialect) -> tuple[str, list[Row]]:
    first_line = dialect.header or 1
    if dialect.delimiter:
        return dialect.delimiter, _rows(text, dialect.delimiter, first_line)
    parsed = {each: _rows(text, each, first_line) for each in DELIMITERS if each in text}
    if list(parsed) == [","] and _is_one_column(parsed[","], dialect):
        return ";", _rows(text, ";", first_line)
    scores = {each: _score(rows, dialect) for each, rows in parsed.items()}
    best = [each for each, score in scores.items() if score and score == max(scores.values())]
    if len(best) > 1 and not ("\t" in best and format_suffix(path) == ".tsv"):
        raise InputError(
            f"{path} could be separated by {best[0]!r} or by {best[1]!r}; pass delimiter="
        )
    chosen = "\t" if "\t" in best else best[0] if best else ","
    return chosen, parsed.get(chosen) or _rows(text, chosen, first_line)


def _is_one_column(rows: list[Row], dialect: Dialect) -> bool:
    """Whether one heading stands above numbers with a decimal comma, which need no quotes."""
    if not rows or len(rows[0].cells) > 1 or len(dialect.columns or ()) > 1:
        return False
    has_commas = any(len(row.cells) > 1 for row in rows)
    return has_commas and all(_WITH_COMMA.fullmatch(",".join(row.cells)) for row in rows[1:])


def _score(rows: list[Row], dialect: Dialect) -> float:
    """The share of the rows that agree on a width, or 0 if this separator makes no table."""
    width, count = usual_width(rows)
    if dialect.columns is not None:
        count = sum(len(row.cells) == len(dialect.columns) > 1 for row in rows)
    elif rows and len(rows[0].cells) == 1:
        table = [row for row in rows if len(row.cells) == width]
        if dialect.header or not (2 * count > len(rows) or is_headed(table)):
            return 0
    return count and count / len(rows)
