"""REST for the cluster's page."""

from typing import Any

from django.http import HttpRequest
from ninja import Query, Router

from cluster.paging import Page, Paging
from jobs import status
from jobs.models import Event
from jobs.schemas import EventOut

router = Router(tags=["cluster"])


@router.get("/cluster", response=dict[str, Any])
def get_cluster(request: HttpRequest) -> Any:
    """At a glance: `leader`, `jobs`, `replication`, and `nodes` and `pools` with their work."""
    return status.now()


@router.get("/events", response=Page[EventOut])
def list_cluster_events(request: HttpRequest, paging: Query[Paging]) -> Any:
    """What happened to nodes, and why; the latest first."""
    return paging.page(Event.objects.filter(job=None), "-id")
