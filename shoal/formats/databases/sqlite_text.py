"""Rewrite a SQLite statement where SQLite would silently read it in another way than was meant."""

import re

# Text, comments and names come first, so that nothing inside one is taken for something else.
_TOKEN = re.compile(
    r"""'[^']*' | `[^`]*` | \[[^]]*] | --[^\n]* | /\*.*?(?:\*/|\Z)
    | "(?P<name>(?:[^"]|"")*)" """,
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
