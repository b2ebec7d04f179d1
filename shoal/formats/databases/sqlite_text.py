"""Rewrite a SQLite statement where SQLite would silently read it in another way than was meant."""

import re
from collections.abc import Container

# Text, comments and names come first, so that nothing inside one is taken for something else.
_TOKEN = re.compile(
    r"""'[^']*' | `[^`]*` | \[[^]]*] | --[^\n]* | /\*.*?(?:\*/|\Z) | \w[\w$]*
    | "(?P<name>(?:[^"]|"")*)" | (?P<mark>\?\d*|[:@$]\w+)""",
    re.VERBOSE | re.DOTALL,
)


def with_strict_names(statement: str) -> str:
    """SQLite takes "name" for text if there is no such column, but never `name`.

    Python can turn that off only from 3.12, and then also for the views that rely on it.
    """

    def strict(token: re.Match[str]) -> str:
        if token["name"] is None:
            return token[0]
        return "`" + token["name"].replace('""', '"').replace("`", "``") + "`"

    return _TOKEN.sub(strict, statement)


def with_numbers(statement: str, params: Container[int | str]) -> str:
    """These parameters, by name or by place from 0, are given as text and count as numbers.

    Text would be greater than any sum, and a float would not equal the stored text '1.10'.
    """
    places: dict[str, int] = {}
    count = 0

    def cast(token: re.Match[str]) -> str:
        nonlocal count
        if not (mark := token["mark"]):
            return token[0]
        if mark[0] == "?":
            place = int(mark[1:]) - 1 if mark[1:] else count
        else:
            place = places.setdefault(mark, count)
        count = max(count, place + 1)
        return f" CAST({mark} AS NUMERIC) " if place in params or mark[1:] in params else mark

    return _TOKEN.sub(cast, statement)
