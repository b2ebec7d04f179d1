"""The file browser."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cluster.files import api, names
from shoal.storage.names import stored_path


@require_safe
def browse(request: HttpRequest, path: str = "") -> HttpResponse:
    path = stored_path(path)
    if (entry := names.stat(path)) is None:
        raise names.absent(path)
    context = {"path": path, "name": path.rpartition("/")[2], "entry": api.describe(entry)}
    return render(request, "dashboard/files.html", context)
