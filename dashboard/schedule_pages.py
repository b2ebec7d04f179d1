"""The pages of schedules."""

from itertools import islice

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from accounts.access import needs, require_owner, user_of
from accounts.models import Role
from cluster.names import check_name
from dashboard.job_form import Field, JobForm, as_typed
from dashboard.listing import page_of
from jobs import definitions, schedules
from jobs.models import Schedule
from shoal.errors import UsageError
from shoal.protocol.options import parse_options


@require_safe
def schedule_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Schedule.objects.select_related("owner"), "name")
    rows = [(s, schedules.in_words(s), s.runs().first()) for s in page["items"]]
    return render(request, "dashboard/schedules.html", {"page": page, "rows": rows})


@require_http_methods(["GET", "POST"])
def schedule_page(request: HttpRequest, name: str) -> HttpResponse:
    """Its form backfills."""
    schedule, error = schedules.find(name), ""
    start, end = (request.POST.get(field, "") for field in ("from", "to"))
    if request.method == "POST":
        try:
            count = len(schedules.backfill(user_of(request), name, start, end))
            messages.success(request, f"{count:,} due time{pluralize(count)} queued.")
            return redirect("schedule", name)
        except UsageError as refusal:
            error = str(refusal)
    context = {
        "schedule": schedule,
        "words": schedules.in_words(schedule),
        "coming": list(islice(schedules.due_after(schedule, timezone.now()), 3)),
        "page": page_of(request, schedule.runs(), "-due"),
        "range": [
            Field("from", "From", start, type="date", error=error),
            Field("to", "To", end, type="date"),
        ],
    }
    return render(request, "dashboard/schedule.html", context)


@needs(Role.SUBMITTER)
@require_http_methods(["GET", "POST"])
def schedule_form(request: HttpRequest, name: str | None = None) -> HttpResponse:
    user, chosen = user_of(request), request.GET.get("definition", "")
    schedule = Schedule(name=chosen, definition=chosen, cron="0 6 * * *", timezone="UTC")
    if name:
        schedule = schedules.find(name)
        require_owner(user, schedule.owner_id, f"schedule {name}")
    typed = {field: getattr(schedule, field) for field in ("name", "cron", "timezone")}
    typed |= as_typed(schedule.params, schedule.options) | request.POST.dict()
    form = JobForm(definitions.find(schedule.definition).check(), typed, templated=True)
    called = Field("name", "Name", name or typed["name"])
    cron = Field("cron", "Cron line", typed["cron"], "minute hour day month weekday")
    zone = Field("timezone", "Time zone", typed["timezone"], "like Europe/Paris")
    if request.method == "POST":
        called.check(check_name if name else _check_unused)
        cron.check(lambda line: schedules.first_due(Schedule(cron=line, timezone="UTC")))
        zone.check(lambda text: parse_options({"timezone": text}))
        try:
            if form.check() and not (called.error or cron.error or zone.error):
                timing = cron.value, zone.value
                schedules.save(user, called.value, schedule.definition, *timing, *form.given())
                return redirect("schedule", called.value)
        except UsageError as error:
            messages.error(request, str(error))
    fields = [cron, zone] if name else [called, cron, zone]
    context = {"schedule": schedule, "timing": fields, "form": form}
    return render(request, "dashboard/schedule_form.html", context)


def _check_unused(name: str) -> None:
    if Schedule.objects.filter(name=check_name(name)).exists():
        raise UsageError(f"there is a schedule {name} already")
