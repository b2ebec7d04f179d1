"""Names that users choose must be safe in paths, URLs and Redis keys."""

import re

from shoal.errors import UsageError

NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot be a name: use letters, digits, '.', '-' and '_'")
    return name
