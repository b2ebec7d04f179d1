"""The calls about named tables that drivers make with their job's token."""

from jobs import tables
from jobs.coordination_internal import job_call
from jobs.models import Table
from shoal.protocol.tables import NamedTable


def _get(name: str, job: str) -> list[NamedTable]:
    return [tables.described(table)] if (table := tables.find(name)) else []


def _put(table: NamedTable, job: str) -> None:
    tables.put(table)


routes = [
    job_call("/tables/get", str, _get),
    job_call(
        "/tables/names", type(None), lambda *_: list(Table.objects.values_list("name", flat=True))
    ),
    job_call("/tables/put", NamedTable, _put),
    job_call("/tables/columns", NamedTable, lambda table, _: tables.note_columns(table)),
    job_call("/tables/drop", str, lambda name, _: tables.drop(name)),
]
