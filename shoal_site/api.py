"""The public REST API. Every error is an RFC 9457 problem document."""

from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from accounts.access import SignInError
from accounts.authentication import signed_in
from cluster import api as cluster_api
from cluster import locks_api
from cluster.problems import CONTENT_TYPE, document, status_and_detail
from jobs import api as jobs_api
from jobs import definitions_api, queues_api
from shoal.errors import Error

api = NinjaAPI(title="Shoal", version="1", auth=signed_in(), docs_url=None)
api.add_router("/jobs", jobs_api.router)
api.add_router("/definitions", definitions_api.router)
api.add_router("/locks", locks_api.router)
api.add_router("/queues", queues_api.router)
api.add_router("", cluster_api.router)


def _problem(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    assert isinstance(error, Exception)
    if isinstance(error, AuthenticationError):
        status, detail = status_and_detail(SignInError())
    elif isinstance(error, HttpError):
        status, detail = error.status_code, error.message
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
