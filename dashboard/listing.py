"""Lists on pages, with the same cursors as in REST."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from cluster.paging import Paging

_ROWS = 50


def page_of(request: HttpRequest, rows: QuerySet[Any], order: str) -> dict[str, Any]:
    """For the template `dashboard/more.html`."""
    return Paging(cursor=request.GET.get("cursor"), limit=_ROWS).page(rows, order)
