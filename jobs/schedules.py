"""Run a definition once for each due time of a cron line, one job at a time.

A due time becomes a row, which a constraint allows once, and the row gets its job in the
transaction that submits it. So a crash or a second coordinator neither skips nor repeats one.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.http import Http404
from django.utils import timezone

from accounts import audit
from accounts.access import ForbiddenError, require_owner
from accounts.models import User
from cluster.names import check_name
from jobs import definitions, submission
from jobs.models import UNENDED, Firing, Schedule
from shoal.errors import Error, UsageError
from shoal.protocol import limits
from shoal.protocol.options import parse_options
from shoal.protocol.parameters import Signature

_DUE = re.compile(r"\{due(?::([^{}]*))?\}")
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
_NICKNAMES |= {"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}


def _cron(line: str, start: datetime) -> CronSim:
    try:
        return CronSim(_NICKNAMES.get(line.lower(), line), start)
    except (CronSimError, ValueError) as error:
        advice = "write minute, hour, day, month and weekday, like '30 6 * * mon-fri'"
        raise UsageError(f"{line!r} is not a cron line: {str(error).lower()}; {advice}") from None


def due_after(schedule: Schedule, moment: datetime) -> Iterator[datetime]:
    times = _cron(schedule.cron, moment.astimezone(ZoneInfo(schedule.timezone)))
    return (due.astimezone(UTC) for due in times)


def first_due(schedule: Schedule) -> datetime:
    for due in due_after(schedule, timezone.now()):
        return due
    raise UsageError(f"{schedule.cron!r} is never due")


def in_words(schedule: Schedule) -> str:
    return _cron(schedule.cron, timezone.now()).explain()


def params_at(schedule: Schedule, signature: Signature, due: datetime) -> dict[str, Any]:
    """`{due}`, `{due:date}` and `{due:%Y/%m}` are filled in; a parameter `due` needs none."""
    local = due.astimezone(ZoneInfo(schedule.timezone))

    def spell(match: re.Match[str]) -> str:
        if match[1] and match[1] != "date" and "%" not in match[1]:
            raise UsageError(f"write {match[0]} as {{due}}, {{due:date}} or like {{due:%Y/%m}}")
        return local.strftime(match[1].replace("date", "%F")) if match[1] else local.isoformat()

    def fill(value: Any) -> Any:
        if isinstance(value, list):
            return [fill(item) for item in value]
        return _DUE.sub(spell, value) if isinstance(value, str) else value

    implied = {
        parameter.name: "{due:date}" if parameter.kind == "date" else "{due}"
        for parameter in signature.parameters
        if parameter.name == "due"
    }
    return {name: fill(value) for name, value in (implied | schedule.params).items()}


def find(name: str) -> Schedule:
    schedule = Schedule.objects.filter(name=name).first()
    if schedule is None:
        raise Http404(f"there is no schedule {name}")
    return schedule


def _own(user: User, name: str) -> Schedule:
    schedule = find(name)
    require_owner(user, schedule.owner_id, f"schedule {name}")
    return schedule


@transaction.atomic
def save(
    user: User,
    name: str,
    definition: str,
    cron: str,
    zone: str,
    params: Mapping[str, Any],
    options: Mapping[str, Any],
    cwd: str | None = None,
) -> Schedule:
    """Make or change a schedule. What would make its jobs be refused is refused now."""
    schedule, _ = Schedule.objects.get_or_create(name=check_name(name), defaults={"owner": user})
    require_owner(user, schedule.owner_id, f"schedule {name}")
    timing = " ".join(cron.split()), parse_options({"timezone": zone}).timezone
    if timing != (schedule.cron, schedule.timezone):
        schedule.cron, schedule.timezone = timing
        schedule.next_due = None if schedule.paused else first_due(schedule)
    schedule.definition, schedule.params, schedule.options = definition, {**params}, {**options}
    if cwd is not None:
        schedule.cwd = cwd
    signature = definitions.find(definition).check()
    signature.bind(params_at(schedule, signature, first_due(schedule)))
    submission.check_options(parse_options(options))
    schedule.save()
    audit.record(user, schedule, f"set to {schedule.cron} ({zone})")
    return schedule


@transaction.atomic
def set_paused(user: User, name: str, paused: bool) -> Schedule:
    """Times that pass during a pause are skipped; a backfill can run them."""
    schedule = _own(user, name)
    if paused != schedule.paused:
        schedule.paused, schedule.next_due = paused, None if paused else first_due(schedule)
        schedule.save()
        audit.record(user, schedule, "paused" if paused else "resumed")
    return schedule


@transaction.atomic
def delete(user: User, name: str) -> None:
    schedule = _own(user, name)
    audit.record(user, schedule, "deleted")
    schedule.delete()


@transaction.atomic
def backfill(user: User, name: str, start: str, end: str, *, again: bool = False) -> list[datetime]:
    """Queue the due times from `start` to `end` that have not succeeded, or with `again` all."""
    schedule = _own(user, name)
    first, last = _moment(schedule, start, "T00:00"), _moment(schedule, end, "T23:59:59")
    if first > min(last, timezone.now()):
        raise UsageError(f"{start} is after {end if first > last else 'the present'}")
    last = min(last, timezone.now())
    times = due_after(schedule, first - timedelta(seconds=1))
    dues = list(islice(takewhile(lambda due: due <= last, times), limits.BACKFILL + 1))
    if len(dues) > limits.BACKFILL:
        raise UsageError(f"that is more than {limits.BACKFILL:,} due times; backfill it in parts")
    _note_due(schedule, dues)
    firings = schedule.firings.filter(due__range=(first, last))
    redone = firings.exclude(job__state__in=UNENDED)
    if not again:
        redone = redone.filter(Q(job__state__in=("failed", "cancelled")) | ~Q(error=""))
    redone.update(waiting=True, job=None, error="")
    audit.record(user, schedule, f"backfilled from {start} to {end}")
    return list(firings.filter(waiting=True).order_by("due").values_list("due", flat=True))


def _moment(schedule: Schedule, text: str, time_of_day: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text + time_of_day if len(text) == 10 else text)
        if moment.year < 1970:
            raise ValueError
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(schedule.timezone)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a date like 2030-01-31 or 2030-01-31T08:00") from None


def _note_due(schedule: Schedule, dues: list[datetime]) -> None:
    rows = [Firing(schedule=schedule, due=due) for due in dues]
    Firing.objects.bulk_create(rows, ignore_conflicts=True)


def overdue(now: datetime | Now) -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_due__lte=now)


def with_waiting_times() -> QuerySet[Schedule]:
    waiting = Firing.objects.filter(waiting=True).values("schedule")
    return Schedule.objects.filter(pk__in=waiting, paused=False)


def fire_due(now: datetime) -> None:
    for schedule in overdue(now):
        _advance(schedule, now)
    for schedule in with_waiting_times():
        if not schedule.firings.filter(job__state__in=UNENDED).exists():
            _start_next(schedule)


@transaction.atomic
def _advance(schedule: Schedule, now: datetime) -> None:
    assert schedule.next_due
    dues, later = [schedule.next_due], due_after(schedule, schedule.next_due)
    while (following := next(later, None)) and following <= now and len(dues) < limits.BACKFILL:
        dues.append(following)
    if Schedule.objects.filter(pk=schedule.pk, next_due=dues[0]).update(next_due=following):
        _note_due(schedule, dues)


@transaction.atomic
def _start_next(schedule: Schedule) -> None:
    # Locks the row, so that two coordinators cannot both find that nothing is running.
    Schedule.objects.filter(pk=schedule.pk).update(cron=F("cron"))
    firing = schedule.firings.filter(waiting=True).order_by("due").first()
    if firing is None or schedule.firings.filter(job__state__in=UNENDED).exists():
        return
    try:
        if schedule.owner is None or not schedule.owner.is_active:
            raise ForbiddenError("the schedule's owner is no longer a user")
        program = definitions.find(schedule.definition)
        params = params_at(schedule, program.check(), firing.due)
        firing.job = submission.submit(
            schedule.owner, program, params, schedule.options, cwd=schedule.cwd
        )
    except (Error, Http404) as error:
        firing.error = str(error)
    firing.waiting = False
    firing.save()
