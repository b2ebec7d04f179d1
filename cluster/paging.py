"""Lists in the REST API: a page of items, and the cursor of the next page."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Field, Schema

from shoal.errors import UsageError
from shoal.protocol import limits

T = TypeVar("T")


class Page(Schema, Generic[T]):
    items: list[T]
    next: str | None


class Paging(Schema):
    cursor: str | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 200

    def page(self, rows: QuerySet[Any, Any], order: str, size: Any = None) -> dict[str, Any]:
        """`order` is a unique field, so rows that come and go do not shift the pages.

        `size` is an expression for the length of a row that may be large.
        """
        field = order.removeprefix("-")
        if self.cursor:
            try:
                after = rows.model._meta.get_field(field).clean(self.cursor, None)
            except ValidationError:
                raise UsageError(f"{self.cursor!r} is not a cursor of this list") from None
            rows = rows.filter(**{f"{field}__{'gt' if field == order else 'lt'}": after})
        rows, limit = rows.order_by(order), self.limit
        if size is not None:
            limit = fitting(rows.values_list(size, flat=True)[:limit], limits.PAGE_TEXT)
        items = list(rows[: limit + 1])
        if len(items) <= limit:
            return {"items": items, "next": None}
        del items[-1]
        last = items[-1] if isinstance(items[-1], dict) else vars(items[-1])
        return {"items": items, "next": str(last[field])}


def fitting(sizes: Iterable[int], room: int) -> int:
    """How many of these fit, from the first; and at least one, so that a reader moves on."""
    return max(1, bisect_right(list(accumulate(sizes)), room))


def plain_json(value: object) -> HttpResponse:
    """For answers so large that checking them against a schema would take most of the time."""
    return HttpResponse(msgspec.json.encode(value), content_type="application/json")
