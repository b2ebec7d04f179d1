"""The SQL page. Its queries run as jobs, which its script starts through REST."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import user_of
from accounts.models import Role


@require_safe
def sql_page(request: HttpRequest) -> HttpResponse:
    may_run = user_of(request).has_role(Role.SUBMITTER)
    return render(request, "dashboard/sql.html", {"may_run": may_run})
