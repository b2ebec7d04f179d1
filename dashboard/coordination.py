"""Pages for queues, locks and streams. Their buttons call the REST API."""

from typing import get_args

from django.db.models.functions import Left
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from accounts.access import user_of
from cluster import locks
from dashboard.listing import page_of
from jobs import queues, streams
from jobs.models import Queue, Stream
from shoal.errors import UsageError
from shoal.protocol.coordination import ItemState

_ROWS = 100
_SHOWN = 300


def queue_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Queue.objects.all(), "name", _ROWS)
    page["items"] = [(queue, queues.counts(queue.name)) for queue in page["items"]]
    return render(request, "dashboard/queues.html", page)


def queue_page(request: HttpRequest, name: str) -> HttpResponse:
    if (queue := Queue.objects.filter(name=name).first()) is None:
        return redirect("/queues/")
    counts, state = queues.counts(name), request.GET.get("state")
    items = queues.items_of(name, state if state in get_args(ItemState) else None)  # type: ignore[arg-type]
    brief = items.defer("value", "result").annotate(
        value_start=Left("value", _SHOWN), result_start=Left("result", _SHOWN)
    )
    try:
        page = page_of(request, brief, "id", _ROWS)
    except UsageError as error:
        raise Http404(error) from None
    page |= {"queue": queue, "states": {s: getattr(counts, s) for s in get_args(ItemState)}}
    return render(request, "dashboard/queue.html", page)


def lock_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, locks.all_leases(), "name", _ROWS)
    return render(request, "dashboard/locks.html", page | {"items": locks.describe(page["items"])})


def stream_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Stream.objects.defer("point"), "name", _ROWS)
    page["items"] = [
        (stream, streams.is_running(stream.name), streams.may_steer(user_of(request), stream))
        for stream in page["items"]
    ]
    return render(request, "dashboard/streams.html", page)


urlpatterns = [
    path("queues/", queue_list),
    path("queues/<name>/", queue_page),
    path("locks/", lock_list),
    path("streams/", stream_list),
]
