"""Store and find named tables, and start the jobs that answer the SQL page."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from accounts.models import User
from jobs import submission
from jobs.definitions import Program
from jobs.models import Job, Table
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.tables import NamedTable

_NAME = re.compile(r"[a-z]\w{0,99}", re.ASCII)
_LONGEST_PATH = 4096
_CREDENTIAL = re.compile(
    r"""
    ://[^/:\[]*:(?!\d*/).*@  # a password, whatever it holds; digits and a slash are a port
    | https?://[^/]*@        # over HTTP, a lone user is a token
    | ://.*[?&;\#][\w.-]*(auth|credential|jwt|key|pass(word|wd)?|pwd|secret|sig(nature)?|token)=
    """,
    re.IGNORECASE | re.VERBOSE,
)
_URL_QUERY = re.compile(r"(https?://[^?]*\?).+", re.IGNORECASE | re.DOTALL)
# The query and its values are this program's parameters, never part of its text.
_QUERY = '''from shoal.sql.preview import preview


def main(sc, query: str, params: str = "null"):
    """Answer a SQL query."""
    return preview(sc, query, params)
'''


def put(table: NamedTable) -> Table:
    """Names ignore letter case, as they do in SQL."""
    name = table.name.lower()
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{table.name!r} cannot name a table: use a letter, then letters, digits and _"
        )
    if len(table.path) > _LONGEST_PATH:
        raise UsageError(f"a table's path has at most {_LONGEST_PATH:,} characters")
    if not (table.path.startswith("/") or "://" in table.path):
        raise UsageError(f"a table's path must be absolute or a URL, not {table.path!r}")
    if _CREDENTIAL.search(table.path):
        raise UsageError(
            "every viewer can read a table's path, so it cannot hold a password or a token; "
            "store credentials with `shoal secret set`"
        )
    fields = {"path": table.path, "format": table.format or ""}
    stored = fields | {"options": table.options, "columns": table.columns}
    return Table.objects.update_or_create(name=name, defaults=stored)[0]


def path_for(user: User, table: Table) -> str:
    """A token may have any name, so one who cannot read secrets anyway sees no URL's query."""
    return table.path if user.can_submit else _URL_QUERY.sub(r"\1…", table.path)


def find(name: str) -> Table | None:
    return (
        Table.objects.filter(name=name.lower()).first() if _NAME.fullmatch(name.lower()) else None
    )


def described(table: Table) -> NamedTable:
    fields = {"name": table.name, "path": table.path, "format": table.format or None}
    return msgspec.convert(
        fields | {"options": table.options, "columns": table.columns}, NamedTable
    )


def drop(name: str) -> None:
    if table := find(name):
        table.delete()


def note_columns(table: NamedTable) -> None:
    Table.objects.filter(name=table.name, path=table.path).update(columns=table.columns)


def ask(owner: User, query: str, params: Any, options: Mapping[str, Any], key: str | None) -> Job:
    if len(query) > limits.SQL_TEXT:
        raise UsageError(f"the query is longer than {limits.SQL_TEXT:,} characters")
    program = Program(
        name=" ".join(["sql:", *query.split()])[:80], filename="sql.py", source=_QUERY
    )
    given = {"query": query, "params": msgspec.json.encode(params).decode()}
    return submission.submit(owner, program, given, options, key=key)
