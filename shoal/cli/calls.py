"""How commands call the cluster. The client is imported only once one does."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from shoal.cli.listing import print_listing

if TYPE_CHECKING:
    from shoal.client.http import Connection


def reach(*, may_start: bool = True) -> "AbstractContextManager[Connection]":
    from shoal.local.discovery import reach_cluster

    return reach_cluster(may_start=may_start)


def call(method: str, path: str, **arguments: Any) -> Any:
    with reach() as connection:
        return connection.rest(method, path, **arguments)


def print_all(path: str, columns: list[str], *, as_json: bool) -> None:
    with reach() as connection:
        items = list(connection.pages(path))
    print_listing(items, columns, as_json=as_json)


def segment(name: str) -> str:
    """A name as one part of a URL's path."""
    return quote(name, safe="")
