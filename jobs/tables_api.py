"""REST for named tables and SQL queries."""

from typing import Any

from django.http import Http404, HttpRequest
from ninja import Query, Router, Schema, Status

from accounts.access import user_of
from cluster.paging import Page, Paging
from jobs import tables
from jobs.api import idempotency_key
from jobs.models import Table
from jobs.schemas import JobOut
from shoal.protocol.tables import Format, NamedTable

router = Router(tags=["sql"])


class TableIn(Schema):
    path: str
    format: Format | None = None
    options: dict[str, Any] = {}  # noqa: RUF012


class TableOut(TableIn):
    name: str
    columns: list[tuple[str, str]]

    @staticmethod
    def resolve_path(table: Table, context: Any) -> str:
        return tables.path_for(user_of(context["request"]), table)

    @staticmethod
    def resolve_format(table: Table) -> str | None:
        return table.format or None


class QueryIn(Schema):
    query: str
    params: dict[str, Any] | list[Any] | None = None
    options: dict[str, Any] = {}  # noqa: RUF012


@router.get("/tables", response=Page[TableOut])
def list_tables(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Table.objects.all(), "name")


@router.get("/tables/{name}", response=TableOut)
def get_table(request: HttpRequest, name: str) -> Table:
    """`columns` is empty until a job has read the table."""
    if (table := tables.find(name)) is None:
        raise Http404(f"there is no table {name}")
    return table


@router.put("/tables/{name}", response=TableOut)
def put_table(request: HttpRequest, name: str, body: TableIn) -> Table:
    """Store a name for a path, in place of any table of that name."""
    return tables.put(NamedTable(name, body.path, body.format, body.options))


@router.delete("/tables/{name}", response={204: None})
def drop_table(request: HttpRequest, name: str) -> Any:
    """Forget the name. The files stay."""
    get_table(request, name).delete()
    return Status(204, None)


@router.post("/sql", response={201: JobOut})
def ask(request: HttpRequest, body: QueryIn) -> Any:
    """Start a job whose result has the query's `columns`, its first `rows` and its `plan`."""
    key = idempotency_key(request)
    return Status(201, tables.ask(user_of(request), body.query, body.params, body.options, key))
