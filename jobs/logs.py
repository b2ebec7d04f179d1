"""What a job's driver and tasks have printed, or why there is nothing."""

from django.db.models import QuerySet
from django.http import Http404

from jobs import submission
from jobs.models import Job, LogChunk


def chunks(job: Job, source: str) -> QuerySet[LogChunk]:
    if not source:
        return job.log_chunks.all()
    drivers = [f"driver.{start}" for start in range(1, job.driver_incarnation + 1)]
    # In a query of its own, or SQLite would go through all the job's chunks for their order.
    chosen = job.log_chunks.filter(source__in=drivers if source == "driver" else [source])
    return LogChunk.objects.filter(pk__in=chosen.values("pk"))


def why_empty(job: Job, source: str = "") -> str:
    if not job.has_logs:
        return "The job's logs have expired. SHOAL_KEEP_LOGS sets how many days they are kept."
    if source and not source.startswith("driver"):
        return _why_silent(job, source)
    if not job.source:
        return "No output has come from nodes. A connect() program's own goes to its terminal."
    if job.state == "queued":
        return "The job has not started."
    return "Nothing has been printed."


def _why_silent(job: Job, attempt_id: str) -> str:
    try:
        attempt = submission.find_attempt(job, attempt_id)
    except Http404:
        return f"No attempt {attempt_id} is on record. A stream keeps only its latest rounds."
    if attempt.state == "lost" and attempt.failure and attempt.failure["kind"] == "crash":
        return f"No output had come from {attempt.node} when that node was lost."
    return "The attempt has printed nothing."
