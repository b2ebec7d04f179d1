"""REST for definitions."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status

from accounts.access import user_of
from cluster.paging import Page, Paging
from jobs import definitions
from jobs.models import Definition
from jobs.schemas import ProgramIn
from shoal.errors import UsageError
from shoal.protocol.parameters import Signature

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
    return paging.page(definitions.latest_versions(), "name")


@router.get("/{name}", response=DefinitionOut)
def get_definition(request: HttpRequest, name: str, version: int | None = None) -> Any:
    return definitions.stored(name, version)


@router.get("/{name}/versions", response=Page[DefinitionSummary])
def list_versions(request: HttpRequest, name: str, paging: Query[Paging]) -> Any:
    return paging.page(Definition.objects.filter(name=definitions.stored(name).name), "-version")


@router.get("/{name}/signature", response=Signature)
def get_signature(request: HttpRequest, name: str) -> Any:
    """The parameters of a definition or bundled example."""
    return definitions.find(name).check()
