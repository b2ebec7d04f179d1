"""Lists on pages, with the same cursors as in REST."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from cluster.paging import Paging


def page_of(
    request: HttpRequest, rows: QuerySet[Any], order: str, limit: int = 50
) -> dict[str, Any]:
    """For the template `dashboard/more.html`."""
    return Paging(cursor=request.GET.get("cursor"), limit=limit).page(rows, order)
