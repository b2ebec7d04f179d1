"""An unknown address: a page for people, and a problem document under the API."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster.problems import CONTENT_TYPE, document


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/v1/"):
        problem = document(404, "the API has no such path")
        return HttpResponse(problem, status=404, content_type=CONTENT_TYPE)
    return render(request, "404.html", status=404)
