"""Write or pick a program, and run it or store it."""

import secrets
from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from accounts.access import needs, user_of
from accounts.models import Role
from dashboard.job_form import Field, JobForm, as_typed
from dashboard.listing import page_of
from jobs import code_files, definitions, submission
from jobs.definitions import Program
from jobs.models import Definition, Job
from shoal import examples
from shoal.errors import Error

_STARTER = '''\
def main(sc, up_to: int = 1_000_000):
    """Count the last digits of squares."""
    digits = sc.range(up_to).map(lambda n: n * n % 10)
    return dict(sorted(digits.frequencies().collect()))
'''


def _starting_point(query: Mapping[str, Any]) -> tuple[Program, Job | None]:
    """The program that the address names, and the job that it is from."""
    if "job" in query:
        job = submission.find(query["job"])
        return Program.of(job.name, job), job
    if "version" in query:
        definition = _version(query.get("definition", ""), query["version"])
        return Program.of(definition.name, definition), None
    if query.get("definition"):
        return definitions.find(query["definition"]), None
    return Program("my-job", "job.py", _STARTER), None


def _version(name: str, version: str | None) -> Definition:
    if version and not (version.isdecimal() and len(version) < 10):
        raise Http404(f"{version!r} is not a version")
    return definitions.stored(name, int(version) if version else None)


def _read(request: HttpRequest) -> tuple[Program, Job | Definition | None, JobForm, str]:
    """The program as it stands in the editor, its origin, its form, and what is wrong with it."""
    program, job = _starting_point(request.GET)
    origin, typed = job or program.definition, as_typed(job.params, job.options) if job else {}
    if request.method == "POST":
        typed = {name: str(value) for name, value in request.POST.items()}
        # Browsers send a text area's line ends as CRLF.
        source = typed.get("source", "").replace("\r\n", "\n")
        if source != program.source:
            program.source, program.definition = source, None
        program.name = typed.get("name", "").strip()
    try:
        return program, origin, JobForm(program.check(), typed), ""
    except Error as error:
        return program, origin, JobForm(None, typed), str(error)


@needs(Role.SUBMITTER)
@require_http_methods(["GET", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    program, origin, form, flaw = _read(request)
    name = Field("name", "Name", program.name)
    # A form that is sent twice makes one job.
    key = request.POST.get("key", "")[:64]
    try:
        if request.method == "POST" and not flaw:
            if origin and ("store" in request.POST or not program.definition):
                program.files = code_files.all_of(origin)
            if "store" in request.POST:
                return _store(request, program)
            if form.check():
                program.name = program.name or "my-job"
                params, options = form.given()
                user = user_of(request)
                return redirect(submission.submit(user, program, params, options, key=key or None))
    except Error as error:
        if "store" in request.POST:
            name.error = str(error)
        else:
            messages.error(request, str(error))
    context = {
        "program": program,
        "name": name,
        "form": form,
        "flaw": flaw,
        "key": secrets.token_hex(16),
        "stored": definitions.latest_versions().order_by("name").values_list("name", flat=True),
        "examples": examples.sources(),
    }
    return render(request, "dashboard/submit.html", context)


def _store(request: HttpRequest, program: Program) -> HttpResponse:
    definition = definitions.define(user_of(request), program)
    messages.success(request, f"{definition.name} is at version {definition.version}.")
    return redirect("definition", definition.name)


@require_POST
def parameters(request: HttpRequest) -> HttpResponse:
    """The fields again, as the source changes."""
    *_, form, flaw = _read(request)
    return render(request, "dashboard/parameters.html", {"form": form, "flaw": flaw})


@require_safe
def definition_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, definitions.latest_versions().select_related("author"), "name")
    bundled = [Program(name, f"{name}.py", source) for name, source in examples.sources().items()]
    context = {
        "page": page,
        "stored": [(d, Program.of(d.name, d).check().summary) for d in page["items"]],
        "examples": [(program.name, program.check().summary) for program in bundled],
    }
    return render(request, "dashboard/definitions.html", context)


@require_safe
def definition_page(request: HttpRequest, name: str) -> HttpResponse:
    definition = _version(name, request.GET.get("version"))
    versions = Definition.objects.filter(name=name).select_related("author")
    context = {
        "definition": definition,
        "summary": Program.of(name, definition).check().summary,
        "page": page_of(request, versions.defer("source", "modules"), "-version"),
    }
    return render(request, "dashboard/definition.html", context)
