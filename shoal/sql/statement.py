"""A query's text as the user wrote it, and errors that point into it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import duckdb
import msgspec

from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.sql import duck, syntax
from shoal.sql.syntax import SyntaxProblemError, Tree
from shoal.storage.filesystems import shown

_EXPLAIN = re.compile(r"explain(\s+analy[sz]e)?\b", re.IGNORECASE)
_SHOWN = 100


def _tokens(text: str) -> list[int]:
    """Where each starts, in bytes."""
    return [at for at, kind in duckdb.tokenize(text) if kind != duckdb.token_type.comment]


def split(text: str) -> tuple[list[str], bool]:
    """The queries of a script, and whether the last one has its semicolon."""
    data, queries, start, open_ = text.encode(errors="replace"), [], 0, False
    for at in _tokens(text):
        if data[at] == ord(";"):
            queries += [data[start:at].decode()] * open_
            start = at + 1
        open_ = data[at] != ord(";")
    return queries + [data[start:].decode()] * open_, start > 0 and not open_


@dataclass
class Statement:
    written: str
    # What DuckDB is given: the text with no EXPLAIN, and with its files replaced by names.
    text: str
    explain: bool = False
    analyze: bool = False
    # For each replacement, where it starts in the text before it, and both its lengths.
    _edits: list[tuple[int, int, int]] = field(default_factory=list)

    @classmethod
    def of(cls, written: str) -> Statement:
        if not isinstance(written, str):
            raise UsageError(f"a query is text, not {type(written).__name__}")
        if len(written) > limits.SQL_TEXT:
            raise UsageError(f"the query is longer than {limits.SQL_TEXT:,} characters")
        if "\0" in written:
            raise UsageError("the query has a NUL character; pass such text as a parameter")
        statement = cls(written, written)
        data = written.encode(errors="replace")
        tokens = _tokens(written)
        while tokens and data[tokens[-1]] == ord(";"):
            statement.text = data[: tokens.pop()].decode()
        if not tokens:
            raise UsageError("the query is empty")
        start = len(data[: tokens[0]].decode())
        if found := _EXPLAIN.match(statement.text, start):
            statement.explain, statement.analyze = True, bool(found[1])
            statement._replace(start, found.end(), "")
        return statement

    def tree(self) -> Tree:
        try:
            answer = syntax.statements(self.text)
        except SyntaxProblemError as problem:
            if problem.position is None and "SELECT" in str(problem):
                raise UsageError(
                    "Shoal runs one query at a time, such as SELECT, and PIVOT needs its values "
                    "listed with IN. To store a result, use write_parquet on it"
                ) from None
            raise self.error(str(problem), problem.position) from None
        if len(answer) != 1:
            raise UsageError(f"Shoal runs one query at a time, and this text has {len(answer)}")
        return answer[0]

    def _characters(self, size: int) -> int:
        """DuckDB's positions count bytes."""
        return len(self.text.encode()[:size].decode(errors="ignore"))

    def replace(self, part: Tree, text: str) -> None:
        """Parts are replaced from the last to the first, so that their places stay true."""
        stop = part["query_location"] + part["query_location_length"]
        self._replace(self._characters(part["query_location"]), self._characters(stop), text)

    def _replace(self, start: int, stop: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[stop:]
        self._edits.append((start, stop - start, len(text)))

    def problem(self, connection: duck.Cursor) -> Tree:
        """Why DuckDB cannot bind the text, with the position that its exceptions leave out."""
        rows = connection.execute("SELECT json_serialize_plan(?)", [self.text]).fetchall()
        answer: Tree = msgspec.json.decode(rows[0][0])
        return answer if answer["error"] else {}

    def error(self, message: str, position: int | None) -> UsageError:
        if position is None:
            return UsageError(message)
        position = self._characters(position)
        for start, old, new in reversed(self._edits):
            if position >= start:
                position = position - new + old if position >= start + new else start
        before = self.written[:position].split("\n")
        column = len(shown(before[-1]))
        line = shown(self.written.split("\n")[len(before) - 1]).replace("\t", " ")
        cut = max(0, column - _SHOWN // 2)
        first, _, rest = message.partition("\n")
        lines = [f"line {len(before)}, column {len(before[-1]) + 1}: {first}"]
        lines += [f"  {line[cut : cut + _SHOWN].rstrip()}", "  " + " " * (column - cut) + "^"]
        return UsageError("\n".join([*lines, *filter(None, rest.split("\n"))]))
