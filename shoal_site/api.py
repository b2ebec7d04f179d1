"""The public REST API. Every error is an RFC 9457 problem document."""

from typing import Any

import msgspec
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

from accounts.access import SignInError, needs
from accounts.authentication import signed_in
from accounts.models import Role
from cluster import accounts_api, locks_api
from cluster import api as cluster_api
from cluster.files import api as files_api
from cluster.files import layout
from cluster.problems import CONTENT_TYPE, document, status_and_detail
from jobs import api as jobs_api
from jobs import (
    definitions_api,
    inspection_api,
    queues_api,
    schedules_api,
    status_api,
    streams_api,
    tables_api,
    webhooks_api,
)
from shoal.errors import Error
from shoal.protocol.nesting import check_nesting


class _StrictJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        """Refuses what a database cannot store: NaN, half a surrogate pair, and NUL."""
        if b"\\u0000" in request.body.replace(b"\\\\", b""):
            raise ValueError("text cannot hold the character NUL")
        check_nesting(request.body, "it")
        return msgspec.json.decode(request.body)


api = NinjaAPI(
    title="Shoal",
    version="1",
    description="Lists take `?cursor=`. Errors are RFC 9457 problem documents.",
    auth=signed_in(),
    parser=_StrictJson(),
    docs_url=None,
    docs_decorator=needs(Role.VIEWER),
)
api.add_router("/jobs", jobs_api.router)
api.add_router("/jobs", inspection_api.router)
api.add_router("", status_api.router)
api.add_router("", layout.router)
api.add_router("/schedules", schedules_api.router)
api.add_router("/webhooks", webhooks_api.router)
api.add_router("", accounts_api.router)
api.add_router("/definitions", definitions_api.router)
api.add_router("/locks", locks_api.router)
api.add_router("/queues", queues_api.router)
api.add_router("/streams", streams_api.router)
api.add_router("", tables_api.router)
api.add_router("", cluster_api.router)
api.add_router("", files_api.router)


def _problem(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    assert isinstance(error, Exception)
    if isinstance(error, AuthenticationError):
        status, detail = status_and_detail(SignInError())
    elif isinstance(error, HttpError):
        status, detail = error.status_code, error.message
        detail += f": {error.__cause__}" if error.__cause__ else ""
    elif isinstance(error, ValidationError):
        places = (f"{'.'.join(map(str, e['loc'][1:]))}: {e['msg']}" for e in error.errors)
        status, detail = 422, "; ".join(places)
    else:
        status, detail = status_and_detail(error)
    return HttpResponse(document(status, detail), status=status, content_type=CONTENT_TYPE)


for _kind in (
    AuthenticationError,
    Error,
    Http404,
    HttpError,
    InterfaceError,
    OperationalError,
    ValidationError,
):
    api.add_exception_handler(_kind, _problem)
