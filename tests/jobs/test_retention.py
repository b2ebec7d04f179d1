import json
from datetime import timedelta

import pytest
from axes.models import AccessLog
from django.utils import timezone

from cluster.problems import RefusalError
from dashboard import summaries
from jobs import retention, submission
from jobs.models import Job

pytestmark = pytest.mark.django_db


def job(name, days_ago, resumes=None):
    then = timezone.now() - timedelta(days=days_ago or 0)
    made = Job.objects.create(
        id=name,
        source="def main(sc): ...",
        seed=0,
        created_at=then,
        began_at=then,
        resumes=resumes,
        state="failed" if days_ago else "running",
        ended_at=then.timestamp() if days_ago else None,
    )
    made.payloads.create(digest=name, data=b"")
    made.log_chunks.create(source="driver.1", offset=0, text="hello")
    return made


def kept():
    jobs = Job.objects.all()
    return {job.id: (job.payloads.exists(), job.log_chunks.exists()) for job in jobs}


def test_scratch_goes_first_then_logs_then_history():
    for name, days in {"running": None, "new": 1, "week": 8, "month": 31, "old": 91}.items():
        job(name, days)
    retention.prune(timezone.now())
    whole = (True, True)
    assert kept() == {
        "running": whole,
        "new": whole,
        "week": (False, True),
        "month": (False, False),
    }


def test_a_job_keeps_what_its_successor_reads():
    job("successor", None, resumes=job("old", 91))
    retention.prune(timezone.now())
    assert kept()["old"] == (True, False)


def test_a_job_whose_results_are_gone_cannot_be_resumed(admin_user):
    job("week", 8)
    retention.prune(timezone.now())
    with pytest.raises(RefusalError, match="without --resume"):
        submission.rerun(admin_user, Job.objects.get(), resume=True)


def test_a_log_that_has_expired_says_so(admin_client):
    def why(query):
        return admin_client.get(f"/api/v1/jobs/month/logs?{query}").json()["why_empty"]

    last = job("month", 31).log_chunks.get().id
    assert (why(""), why(f"cursor={last}")) == (None, None)
    retention.prune(timezone.now())
    for query in ("", f"cursor={last}", "source=driver", "source=month-1.0.1"):
        assert "logs have expired" in why(query)
    assert json.loads(summaries._summarise("month")[0])["no_log"] == why("")


def test_the_record_of_sign_ins_goes_with_the_history():
    for days in (89, 91):
        then = timezone.now() - timedelta(days=days)
        AccessLog.objects.filter(pk=AccessLog.objects.create(username=days).pk).update(
            attempt_time=then
        )
    retention.prune(timezone.now())
    assert AccessLog.objects.get().username == "89"
