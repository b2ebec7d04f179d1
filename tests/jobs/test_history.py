"""A long history, or one huge job, adds nothing to the work of looking at jobs."""

from collections import Counter
from datetime import timedelta

import msgspec
import pytest
from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from cluster.models import File, Hold
from jobs import counters, holds, retention, totals
from jobs.models import Attempt, Job, LogChunk, Stage, Tally
from jobs.search import JobFilter
from shoal.protocol import limits
from shoal.protocol.files import PAYLOADS
from tests.jobs.test_diagnosis import ZEROS

pytestmark = pytest.mark.django_db


def jobs(*names, days_ago=1, **fields):
    then = timezone.now() - timedelta(days=days_ago)
    same = {"state": "succeeded", "ended_at": then.timestamp(), "began_at": then, "seed": 0}
    made = Job.objects.bulk_create(
        Job(id=name, created_at=then + timedelta(microseconds=n), **same | fields)
        for n, name in enumerate(names)
    )
    shape = {"number": 1, "action": 1, "partitions": 1, "parents": [], "reruns": 0}
    Stage.objects.bulk_create(Stage(job=job, done=1, seconds=2, **shape, **ZEROS) for job in made)
    return made


def add_tasks(job, partitions):
    same = dict.fromkeys(("stage", "number", "incarnation", "slots", "weight", "started_at"), 1)
    same |= {"inputs": [], "state": "succeeded", "cause": "first", "ended_at": 1.1}
    Attempt.objects.bulk_create(
        Attempt(job=job, partition=p, accepted=True, counted=True, **same) for p in partitions
    )
    counted = {"action": 1, "operator": 1, "complete": True}
    Tally.objects.bulk_create(
        Tally(job=job, partition=p, counts=msgspec.msgpack.encode({"n": p}), **counted)
        for p in partitions
    )
    LogChunk.objects.bulk_create(
        LogChunk(job=job, source=f"x-1.{p}.1", offset=0) for p in partitions
    )
    job.stages.update(partitions=partitions.stop, done=partitions.stop)
    Job.objects.filter(pk=job.pk).update(counters="")


def with_action(job):
    shape = {"number": 1, "position": 0, "target": 1, "stages": [1], "advisory": False}
    job.actions.create(**shape, state="succeeded", started_at=0)
    return job


def steps(work):
    """Of SQLite's virtual machine, in tens, when it is done for the second time."""
    work()
    taken = []
    connection.connection.set_progress_handler(lambda: taken.append(1), 10)
    work()
    connection.connection.set_progress_handler(None, 0)
    return len(taken)


def test_looking_takes_no_more_steps_as_the_history_grows(admin_client):
    if connection.vendor != "sqlite":
        pytest.skip("counts SQLite's steps")
    (huge,) = jobs("huge", driver_incarnation=2)
    add_tasks(with_action(huge), range(600))
    jobs(*(f"first{n}" for n in range(210)), days_ago=40, has_scratch=False, has_logs=False)
    Hold.objects.create(file=File.objects.create(id="f"), job="huge", holder=PAYLOADS)
    calls = ("", "/brief", "/diagnosis", "/logs?source=driver", "/attempts?state=failed")
    paths = ["/metrics", "/?q=absent", "/api/v1/jobs?q=huge", "/api/v1/jobs", "/api/v1/cluster"]
    paths += [f"/api/v1/jobs/huge{call}" for call in calls]
    works = {path: lambda path=path: admin_client.get(path).content for path in paths}
    works |= {"prune": lambda: retention.prune(timezone.now()), "holds": holds.outlived().count}

    def all_steps():
        totals.settle(timezone.now())
        assert {admin_client.get(path).status_code for path in paths} == {200}
        return {name: steps(work) for name, work in works.items()}

    before = all_steps()
    add_tasks(huge, range(600, 1500))
    jobs(*(f"more{n}" for n in range(600)), days_ago=41, has_scratch=False, has_logs=False)
    after = all_steps()
    assert {name: n for name, n in after.items() if n > 1.2 * before[name] + 50} == {}


def test_counters_are_kept_only_once_the_job_has_ended():
    job = with_action(*jobs("job", state="running"))
    add_tasks(job, range(600))
    assert counters.of(job) == {"n": sum(range(600))}
    assert Job.objects.get().counters == ""
    add_tasks(job, range(600, 601))
    Job.objects.update(state="failed")
    assert [counters.of(Job.objects.get()) for _ in range(2)] == [{"n": sum(range(601))}] * 2


def test_totals_follow_the_history_as_it_settles_and_is_pruned():
    def check():
        sums = totals.current()
        states = Counter(Job.objects.values_list("state", flat=True))
        assert (
            Counter({state: sums.get(state, 0) for state in ("running", "failed", "succeeded")})
            == states
        )
        assert sums["tasks_seconds"] == Stage.objects.aggregate(all=Sum("seconds"))["all"]

    jobs("old", "older", days_ago=100)
    jobs("recent", state="failed")
    jobs("new", days_ago=0)
    jobs("running", days_ago=2, state="running", ended_at=None)
    for change in (totals.settle, totals.settle, retention.prune):
        check()
        change(timezone.now())
    check()
    assert totals.current()["succeeded"] == 1


def test_the_index_finds_what_a_scan_would():
    def found(text):
        return {job.id for job in JobFilter.model_validate({"q": text}).jobs()}

    jobs("named", name='Nightly "Sales" OR 100%')
    jobs("long", params={"text": "x" * 30_000 + "needle"})
    jobs("failed", "pruned", params={"day": "2030-01-31"})
    jobs(*(f"many{n}" for n in range(600)), days_ago=2, name="common")
    Job.objects.filter(pk="failed").update(error="KeyError: 'price'")
    Job.objects.filter(pk="pruned").delete()
    wanted = {'LY "sales" or': "named", "0%": "named", "nam": "named", "needle": "long"}
    wanted |= {"keyerror: '": "failed", "30-01": "failed"}
    assert {text: found(text) for text in wanted} == {text: {job} for text, job in wanted.items()}
    assert (found("absent"), len(found("ommo"))) == (set(), 600)


def test_an_empty_log_says_why(admin_client):
    def why(job, source=""):
        return admin_client.get(f"/api/v1/jobs/{job}/logs?source={source}").json()["why_empty"]

    (ran,) = jobs("ran", source="def main(sc): ...")
    jobs("queued", source=ran.source, state="queued")
    jobs("connected")
    add_tasks(ran, range(3))
    for partition, kind in enumerate(["crash", "fetch"]):
        lost = {"state": "lost", "node": "node-7", "failure": {"kind": kind, "message": ""}}
        ran.attempts.filter(partition=partition).update(**lost)
    assert why("ran", "ran-1.0.1") == "No output had come from node-7 when that node was lost."
    assert why("ran", "ran-1.1.1") == why("ran", "ran-1.2.1") == "The attempt has printed nothing."
    for unknown in ("ran-1.3.1", "ran-x", f"ran-{10**30}.0.1"):
        assert f"No attempt {unknown} is on record" in why("ran", unknown)
    assert why("ran", "driver") == "Nothing has been printed."
    assert why("queued") == "The job has not started."
    assert "goes to its terminal" in why("connected")


def test_a_page_of_logs_is_bounded_by_its_size(admin_client, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_TEXT", 5)
    (job,) = jobs("job", driver_incarnation=2)
    for offset, text in enumerate(["ab", "cde", "too long", "f"]):
        job.log_chunks.create(source=f"driver.{1 + offset // 2}", offset=offset, text=text)
    pages, cursor = [], ""
    while cursor is not None:
        page = admin_client.get(f"/api/v1/jobs/job/logs?source=driver&cursor={cursor}").json()
        pages.append([chunk["text"] for chunk in page["items"]])
        cursor = page["next"]
    assert pages == [["ab", "cde"], ["too long"], ["f"]]
