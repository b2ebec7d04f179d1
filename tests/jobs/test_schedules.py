from datetime import UTC, datetime, timedelta

import pytest

from accounts.models import Role, User
from jobs import definitions, schedules
from jobs.definitions import Program
from jobs.models import Job, Schedule
from shoal.errors import UsageError
from tests.support.waiting import until

SOURCE = "from datetime import *\ndef main(sc, due: datetime, day: date): return str(due)"


@pytest.fixture
def owner(db):
    user = User.objects.create_user("owner", role=Role.SUBMITTER)
    definitions.define(user, Program("report", "report.py", SOURCE))
    return user


def save(owner, cron, zone="Europe/Paris", day="{due:date}"):
    return schedules.save(owner, "report", "report", cron, zone, {"day": day}, {})


def run_all(now, ending="succeeded"):
    """Fire, and end each job, until no more start. Returns the times that they were given."""
    started = []
    while True:
        schedules.fire_due(now)
        schedules.fire_due(now)
        queued = Job.objects.filter(state="queued")
        if not queued:
            return started
        started.append(queued.get().params["due"])
        queued.update(state=ending)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2030-03-30T01:30", ["03-30T02:30:00+01", "03-31T03:00:00+02", "04-01T02:30:00+02"]),
        ("2030-10-26T00:30", ["10-26T02:30:00+02", "10-27T02:30:00+02", "10-28T02:30:00+01"]),
    ],
)
def test_missed_times_fire_once_each_in_turn_also_when_clocks_change(owner, start, expected):
    save(owner, "30 2 * * *")
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    Schedule.objects.update(next_due=first)
    assert run_all(first + timedelta(hours=60)) == [f"2030-{time}:00" for time in expected]


def test_a_backfill_skips_what_has_succeeded_unless_asked(owner):
    save(owner, "@daily")
    now = datetime.now(UTC)
    schedules.backfill(owner, "report", "2020-01-01", "2020-01-02")
    assert run_all(now) == ["2020-01-01T00:00:00+01:00", "2020-01-02T00:00:00+01:00"]
    for _ in range(2):
        schedules.backfill(owner, "report", "2020-01-01", "2020-01-03")
        assert run_all(now, "failed") == ["2020-01-03T00:00:00+01:00"]
    assert len(schedules.backfill(owner, "report", "2020-01-01", "2020-01-03", again=True)) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cron": "61 * * * *"}, "not a cron line: bad minute"),
        ({"cron": "* * * * *", "zone": "Paris"}, "unknown timezone"),
        ({"cron": "* * * * *", "day": "{due:day}"}, "write {due:day} as"),
        ({"cron": "* * * * *", "day": "soon"}, "day must be a date"),
    ],
)
def test_a_schedule_that_could_not_run_is_refused(owner, given, message):
    with pytest.raises(UsageError, match=message):
        save(owner, **given)
    assert not Schedule.objects.exists()


def test_relative_paths_start_where_the_schedule_was_typed(cluster, tmp_path, request):
    (tmp_path / "in.txt").write_text("found\n")
    request.addfinalizer(lambda: cluster.api.delete("/schedules/nearby"))
    cluster.shoal("schedule", "head", "@yearly", "input=in.txt", "--as", "nearby", cwd=tmp_path)
    cluster.api.post("/schedules/nearby/backfill", json={"from": "2020-01-01", "to": "2020-01-01"})
    job = until(lambda: cluster.items("/schedules/nearby/runs")[0]["job"])
    assert cluster.ended(job)["result"] == ["found"]


def test_a_change_that_names_no_folder_keeps_the_schedules_own(owner):
    schedules.save(owner, "report", "report", "@daily", "UTC", {"day": "{due:date}"}, {}, "/data")
    assert save(owner, "@weekly").cwd == "/data"


def test_each_due_time_gets_one_job_across_a_coordinators_death(start_cluster, tmp_path):
    cluster = start_cluster("--nodes", 1)
    (tmp_path / "tick.py").write_text(SOURCE)
    assert cluster.shoal("define", tmp_path / "tick.py").returncode == 0
    assert "due at" in cluster.shoal("schedule", "tick", "* * * * * *", "day={due:date}").stdout
    until(lambda: cluster.items("/jobs"))
    cluster.kill("coordinator")
    until(lambda: sum(job["state"] == "succeeded" for job in cluster.items("/jobs")) >= 3)
    cluster.api.post("/schedules/tick/pause")

    jobs = [cluster.ended(job["id"]) for job in reversed(cluster.items("/jobs"))]
    dues = [datetime.fromisoformat(job["result"]) for job in jobs]
    assert dues == [dues[0] + timedelta(seconds=n) for n in range(len(dues))]
    refusal = cluster.shoal("backfill", "tick", "--from", "2020-01-01", "--to", "2020-01-01")
    assert "more than 10,000 due times" in refusal.stderr
