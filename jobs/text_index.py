"""Trigram indexes for the search of jobs by text. They change how long it takes, and nothing else.

Django has none that both databases share, so they are made after each migration. That also brings
back SQLite's triggers, which go whenever a migration rebuilds the table.
"""

import logging
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet

from jobs.models import Job

log = logging.getLogger(__name__)

# With more matches than this, going through the newest jobs fills a page sooner.
_FEW = 500
# Indexing megabytes would hold up every writer. This stands for them, and matches any search.
_UNINDEXED = "not~indexed"
_TEXT = f"""name || ' ' || error || ' ' || iif(length(params) > 20000, '{_UNINDEXED}', params)"""
_ADD = f"INSERT INTO jobs_text SELECT id, {_TEXT} FROM jobs_job"
_TRIGGERS = {
    "added": f"AFTER INSERT ON jobs_job BEGIN {_ADD} WHERE id = new.id; END",
    "failed": "AFTER UPDATE OF error ON jobs_job WHEN new.error != old.error "
    f"BEGIN {_ADD} WHERE id = new.id; END",
    "deleted": "AFTER DELETE ON jobs_job BEGIN DELETE FROM jobs_text "
    """WHERE job MATCH '"' || old.id || '"' AND job = old.id; END""",
}
_SQLITE = [
    "CREATE VIRTUAL TABLE IF NOT EXISTS jobs_text USING fts5(job, words, tokenize = trigram)",
    f"{_ADD} WHERE id NOT IN (SELECT job FROM jobs_text)",
    *(f"CREATE TRIGGER IF NOT EXISTS jobs_text_{name} {rest}" for name, rest in _TRIGGERS.items()),
]
# The expressions are those that Django's `icontains` compares, so the planner does the rest.
_COLUMNS = ", ".join(f"UPPER({name}::text) gin_trgm_ops" for name in ("name", "error", "params"))
_POSTGRES = [
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    f"CREATE INDEX IF NOT EXISTS jobs_text ON jobs_job USING gin ({_COLUMNS})",
]


def install(**_: Any) -> None:
    on_sqlite = connection.vendor == "sqlite"
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            for statement in _SQLITE if on_sqlite else _POSTGRES:
                cursor.execute(statement)
    except DatabaseError as error:
        if on_sqlite:
            raise
        # A database's administrator may not allow extensions.
        log.warning("a search for text will read every job: %s", error)


def narrow(jobs: QuerySet[Job], text: str) -> QuerySet[Job]:
    """Leave out jobs that cannot hold the text, where that is quicker than looking at each."""
    if connection.vendor != "sqlite" or len(text) < 3:
        return jobs
    phrase = text.replace('"', '""')
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT job FROM jobs_text WHERE jobs_text MATCH %s LIMIT %s",
            [f'"{phrase}" OR "{_UNINDEXED}"', _FEW + 1],
        )
        found = [job for (job,) in cursor.fetchall()]
    return jobs if len(found) > _FEW else jobs.filter(pk__in=found)
