"""Refusals: a page for people, and a problem document under the API."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from cluster.problems import CONTENT_TYPE, document, status_and_detail
from shoal.errors import Error


def _refuse(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    if request.path.startswith("/api/v1/"):
        return HttpResponse(document(status, detail), status=status, content_type=CONTENT_TYPE)
    return render(request, "400.html", {"exception": detail, "status": status}, status=status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    reason = exception.args[0] if exception.args else None
    return _refuse(request, 404, reason if isinstance(reason, str) else "there is nothing here")


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _refuse(request, *status_and_detail(error)) if isinstance(error, Error) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == 405 and request.path.startswith("/api/v1/"):
            response.content = document(405, f"this path does not take {request.method}")
            response["Content-Type"] = CONTENT_TYPE
        return response
