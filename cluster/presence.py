"""Keeps servers and a restore off one database at the same time, however they were started.

The leader's lease would not do: web has none, and a killed coordinator's runs on.
"""

import functools
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from django.db import connection

from shoal.errors import UsageError
from shoal.local.home import Home

# Of PostgreSQL's advisory lock. It spells "shoal".
_KEY = 0x73686F616C
_OTHERS = """SELECT 1 FROM pg_stat_activity WHERE pid != pg_backend_pid()
    AND datname = current_database() AND application_name = current_setting('application_name')"""


def enter() -> None:
    """For a server, which waits here until a restore is over."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            _lock_for_life()
        else:
            cursor.execute("SELECT pg_advisory_xact_lock_shared(%s)", [_KEY])


def alone() -> AbstractContextManager[Any]:
    """For a restore. On PostgreSQL it lasts as long as the process."""
    if connection.vendor == "sqlite":
        if lock := _lock():
            return lock
    else:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_KEY])
            cursor.execute(_OTHERS)
            if not cursor.fetchone():
                return nullcontext()
    name = connection.settings_dict["NAME"]
    raise UsageError(f"web or a coordinator is running on the database {name}; stop it first")


@functools.cache
def _lock_for_life() -> IO[bytes] | None:
    return _lock(shared=True, wait=True)


def _lock(**how: bool) -> IO[bytes] | None:
    """Beside the database, since homes can share one; and spared by `rm shoal.sqlite3*`."""
    database = Path(connection.settings_dict["NAME"]).resolve()
    return Home(database.parent).lock(f"servers-of-{database.name}", **how)
