"""Find a CSV file's separator, and its first rows."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace

from shoal.errors import InputError
from shoal.formats.compression import format_suffix
from shoal.formats.csv.dialect import DELIMITERS, SAMPLE_ROWS, Dialect
from shoal.formats.csv.header import Row, is_headed, usual_width
from shoal.formats.csv.quotes import Marks

_WITH_COMMA = re.compile(r" *-?\d[\d.]*(,\d+)? *")
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)")
_COMMENT = r"(?:#[# ][^\r\n]*+[\r\n]++)"
# A spreadsheet's hint, and comments that would fill the sample. The last may be the header.
_PREAMBLE = re.compile(
    rf"(\xef\xbb\xbf)?(sep=.[\r\n]+)?({_COMMENT}{{{SAMPLE_ROWS // 2},}}(?={_COMMENT}[^#]))?"
)


def first_rows(path: str, text: str, dialect: Dialect) -> tuple[Marks, list[Row]]:
    """From the header's line, if that is given."""
    candidates = [dialect.delimiter] if dialect.delimiter else [d for d in DELIMITERS if d in text]
    parsed = {each: _sample(text, each, dialect) for each in candidates}
    if dialect.delimiter:
        return parsed[dialect.delimiter]
    if candidates == [","] and _is_one_column(parsed[","][1], dialect):
        return _sample(text, ";", dialect)
    scores = {each: _score(rows, dialect) for each, (_, rows) in parsed.items()}
    best = [each for each, score in scores.items() if score and score == max(scores.values())]
    if len(best) > 1 and not ("\t" in best and format_suffix(path) == ".tsv"):
        raise InputError(
            f"{path} could be separated by {best[0]!r} or by {best[1]!r}; pass delimiter="
        )
    if not (best or dialect.header or dialect.columns):
        _check_far_table(path, text, candidates)
    chosen = "\t" if "\t" in best else best[0] if best else ","
    return parsed.get(chosen) or _sample(text, chosen, dialect)


def _check_far_table(path: str, text: str, candidates: list[str]) -> None:
    """The first rows have one column, but they may be a long preamble."""
    lines = re.findall(r"[^\r\n]+", text)[SAMPLE_ROWS - 2 :][-SAMPLE_ROWS:]
    for delimiter in candidates:
        last = {line.count(delimiter) for line in lines[len(lines) // 2 :]}
        if delimiter != "," and len(lines) > 2 and len(last) == 1 and last != {0}:
            raise InputError(
                f"{path} begins with one column, but later lines are separated by {delimiter!r}; "
                "pass header= with the number of the header's line"
            )


def _sample(text: str, delimiter: str, dialect: Dialect) -> tuple[Marks, list[Row]]:
    marks = Marks(
        delimiter.encode(), dialect.quotes is not False, has_escapes=dialect.quotes == "escaped"
    )
    rows = _rows(text, marks, dialect)
    wide = [row.cells[1:] for row in rows if len(row.cells) > 1]
    spaced = [all(cell.startswith(" ") for cell in cells) for cells in wide]
    # Under a header without spaces they may belong to the values, unless quotes follow them.
    is_meant = any(spaced[:1]) or any(cell.startswith(' "') for cells in wide for cell in cells)
    if is_meant and 2 * sum(spaced) > len(spaced) > 1:
        marks = replace(marks, is_padded=True)
        rows = _rows(text, marks, dialect)
    return marks, rows


def _rows(text: str, marks: Marks, dialect: Dialect) -> list[Row]:
    """The first rows that are not empty."""
    stream = io.StringIO(text, newline="")
    stream.seek(start := 3 if text.startswith("\xef\xbb\xbf") else 0)
    for _ in range((dialect.header or 1) - 1):
        start += len(stream.readline())
    if dialect.header is None and not dialect.columns and (preamble := _PREAMBLE.match(text)):
        stream.seek(start := preamble.end())
    rows: list[Row] = []
    reader = marks.reader(stream)
    line = first_line = 1 + len(_LINE.findall(text, 0, start))
    with suppress(csv.Error):
        for cells in reader:
            if "".join(cells).strip(" \t"):
                rows.append(Row(cells, line, start, stream.tell()))
                if len(rows) == SAMPLE_ROWS:
                    break
            start, line = stream.tell(), first_line + reader.line_num
    return rows


def _is_one_column(rows: list[Row], dialect: Dialect) -> bool:
    """Whether one heading stands above numbers with a decimal comma, which need no quotes."""
    if not rows or len(rows[0].cells) > 1 or len(dialect.columns or ()) > 1:
        return False
    if rows[0].cells[0].startswith("#"):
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
