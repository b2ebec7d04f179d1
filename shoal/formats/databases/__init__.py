"""SQLite and PostgreSQL: read from one snapshot, and written exactly once."""

from shoal.errors import UsageError
from shoal.formats.databases.base import Database


def database_at(url: str, cwd: str | None) -> Database:
    scheme = url.partition("://")[0].partition("+")[0].lower() if "://" in url else ""
    if scheme in ("postgres", "postgresql"):
        from shoal.formats.databases.postgres import Postgres

        return Postgres.at(url)
    if scheme == "sqlite":
        from shoal.formats.databases.sqlite import Sqlite

        return Sqlite.at(url, cwd)
    raise UsageError(
        "a database's URL is postgresql://user@host/name, sqlite:///relative/path or "
        "sqlite:////absolute/path"
    )
