"""REST for definitions."""

from datetime import datetime
from typing import Any

from django.db.models import Max
from django.http import Http404, HttpRequest
from ninja import Query, Router, Schema, Status

from accounts.authentication import user_of
from cluster.paging import Page, Paging
from jobs import definitions
from jobs.models import Definition
from jobs.schemas import ProgramIn
from shoal.errors import UsageError

router = Router(tags=["definitions"])


class DefinitionSummary(Schema):
    name: str
    version: int
    created_at: datetime


class DefinitionOut(DefinitionSummary):
    source: str
    modules: dict[str, str]


@router.post("", response={201: DefinitionOut})
def define(request: HttpRequest, body: ProgramIn) -> Any:
    """Store a program under a name. A changed one becomes the next version."""
    program = body.program()
    if program is None or not body.name:
        raise UsageError("a definition needs a `name` and its `source`")
    return Status(201, definitions.define(user_of(request), program))


@router.get("", response=Page[DefinitionSummary])
def list_definitions(request: HttpRequest, paging: Query[Paging]) -> Any:
    """The latest version of each."""
    latest = Definition.objects.values("name").annotate(latest=Max("id")).values("latest")
    return paging.page(Definition.objects.filter(id__in=latest), "name")


@router.get("/{name}", response=DefinitionOut)
def get_definition(request: HttpRequest, name: str) -> Any:
    definition = definitions.latest_version(name)
    if definition is None:
        raise Http404(f"there is no definition {name}")
    return definition
