"""Read a query into a dataset, and write a dataset into a table."""

from collections.abc import Iterator
from dataclasses import replace

from shoal.dataset import steps
from shoal.dataset.session import Session
from shoal.errors import InputError, OutputError
from shoal.formats.databases import values
from shoal.formats.databases.base import SNAPSHOT_LOST, Database, Query, Write
from shoal.formats.splits import partition_count
from shoal.protocol import limits
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, rows
from shoal.runtime.capture import capture
from shoal.runtime.database_scan import ReadShares, Redivided
from shoal.runtime.endings import Writing
from shoal.runtime.operator import Operator


def read_query(
    session: Session, database: Database, query: Query, partitions: int | None
) -> Operator:
    """The rows are checkpointed, so the snapshot is short and no rerun needs it again."""
    readers = min(partitions or session.parallelism, limits.DATABASE_CONNECTIONS)
    # Of what is asked and not of the snapshot, so that a later driver finds the finished action.
    fingerprint = session.fingerprint((database.name, query))
    for tries_left in reversed(range(limits.DRIVER_STARTS)):
        try:
            with database.snapshot(query, readers) as shares:
                stored = session.checkpoint(ReadShares(capture(shares, fingerprint), readers))
            break
        except InputError as error:
            if SNAPSHOT_LOST not in str(error) or not tries_left:
                raise
    return Redivided(stored, partitions or partition_count(stored.size, session.parallelism))


def write_table(session: Session, operator: Operator, database: Database, write: Write) -> None:
    if (schema := getattr(operator, "schema", None)) is not None:
        columns = {column.name: values.kind_of_arrow(column.type) for column in schema}
    else:
        # The records wait on the nodes while their columns are gathered, so user code runs once.
        operator = steps.materialised(operator, "")
        columns = values.settle(session.summarise(operator, _kinds, "find columns"))
    if not columns and write.mode == "create":
        raise OutputError(f"cannot create {write.table}: there is no record to give it columns")
    sink = database.sink(replace(write, columns=columns))
    session.write(operator, Writing(sink), "write_database")


def _kinds(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    found: dict[str, set[str]] = {}
    for batch in batches:
        for name, kinds in values.kinds_in(rows(batch)).items():
            found.setdefault(name, set()).update(kinds)
    yield [{name: sorted(kinds) for name, kinds in found.items()}]
