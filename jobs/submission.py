"""Start, rerun and cancel jobs. Pages, REST and the admin all come through here."""

import secrets
from collections.abc import Mapping
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.http import Http404
from django.utils import timezone

from accounts import vault
from accounts.access import require, require_owner
from accounts.models import Role, User
from cluster import nodes, pools, requests
from cluster.problems import RefusalError
from jobs import code_files, definitions, webhooks
from jobs.definitions import Program
from jobs.models import Attempt, Job
from shoal.protocol import PAYLOAD_FORMAT
from shoal.protocol.calls import Open
from shoal.protocol.messages import split_attempt_id
from shoal.protocol.options import Options, parse_options
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import CancelJob, SubmitJob


def find(job_id: str) -> Job:
    # These may be many megabytes, and are loaded if they are used.
    jobs = Job.objects.defer("result", "modules")
    job = jobs.filter(pk=job_id).first() if job_id.isalnum() else None
    if job is None:
        raise Http404(f"there is no job {job_id}")
    return job


def find_attempt(job: Job, attempt_id: str) -> Attempt:
    try:
        owner, stage, partition, number = split_attempt_id(attempt_id)
        return job.attempts.get(job=owner, stage=stage, partition=partition, number=number)
    except (ValueError, Attempt.DoesNotExist):
        raise Http404(f"job {job.id} has no attempt {attempt_id}") from None


def check_format(job: Job) -> None:
    """Before anything loads the checkpoints and other payloads that it stored."""
    if job.payload_format > PAYLOAD_FORMAT:
        text = f"job {job.id} was stored by a newer release of Shoal; upgrade this one, or rerun it"
        raise RefusalError(409, f"{text} from the start")


def submit(
    owner: User,
    program: Program,
    params: Mapping[str, Any],
    options: Mapping[str, Any],
    *,
    cwd: str = "",
    key: str | None = None,
    resumes: Job | None = None,
) -> Job:
    """Check all that can be checked without running the program, and queue it."""
    program.check().bind(params)
    job = Job(
        name=program.name[:200],
        filename=program.filename[-255:],
        source=program.source,
        modules=program.modules,
        path=program.path,
        definition=program.definition,
        params=dict(params),
        cwd=cwd,
        resumes=resumes,
    )
    return _create(job, owner, parse_options(options), key, program.files)


def open_for_client(owner: User, opening: Open) -> Job:
    nodes.check_versions(opening.versions, "this program")
    job = Job(name=opening.name[:200], client_patience=opening.patience)
    return _create(job, owner, opening.options, opening.key)


def check_options(options: Options) -> None:
    pools.check_exists(options.pool)
    webhooks.check_allowed(options.webhook)
    for name in options.secrets:
        vault.reveal(name)


def _create(
    job: Job, owner: User, options: Options, key: str | None, files: dict[str, bytes] | None = None
) -> Job:
    require(owner, Role.SUBMITTER)
    check_options(options)
    job.owner, job.idempotency_key, job.options = owner, key, msgspec.to_builtins(options)
    job.pool = options.pool
    job.seed = secrets.randbits(48) if options.seed is None else options.seed
    while True:
        if key and (earlier := Job.objects.filter(owner=owner, idempotency_key=key).first()):
            return _same_request(earlier, job)
        job.id = secrets.token_hex(5)
        job.created_at = job.began_at = timezone.now()
        if job.resumes:
            old = job.resumes
            job.seed, job.parallelism, job.began_at = old.seed, old.parallelism, old.began_at
            job.slot_memory = old.slot_memory
        try:
            with transaction.atomic():
                job.save(force_insert=True)
                code_files.attach(files or {}, job=job)
                webhooks.subscribe(job, options.webhook)
                requests.submit(SubmitJob(job.id, options, job.client_patience))
            return job
        except IntegrityError:
            continue  # The id, the instant or the key has just been taken.


def _same_request(earlier: Job, job: Job) -> Job:
    # A definition may have got a new version since the first call.
    compared = ("name", "params", "options", *(() if job.definition else ("source",)))
    if any(getattr(earlier, name) != getattr(job, name) for name in compared):
        raise RefusalError(
            422, f"that Idempotency-Key was used for another request: job {earlier.id}"
        )
    return earlier


def rerun(
    owner: User, job: Job, *, resume: bool, fixed: Program | None = None, key: str | None = None
) -> Job:
    """Run the job again as a new one: with `fixed`, or its definition's latest version."""
    require_owner(owner, job.owner_id, f"job {job.id}")
    if not job.source:
        raise RefusalError(409, f"job {job.id} ran in its user's own process; run that again")
    if resume and job.state not in ENDINGS:
        raise RefusalError(409, f"job {job.id} is still {job.state}, so it cannot be resumed")
    if resume and not job.has_scratch:
        raise RefusalError(409, f"job {job.id} ended too long ago; rerun it without --resume")
    if resume:
        check_format(job)
    program = fixed or Program.of(job.name, job)
    if fixed is None and job.definition:
        program = definitions.find(job.definition.name)
    program.name, program.path = job.name, program.path or job.path
    kept = code_files.contents(job=job) if program.definition else code_files.all_of(job)
    program.files = kept | (program.files or {})
    resumes = job if resume else None
    return submit(owner, program, job.params, job.options, cwd=job.cwd, key=key, resumes=resumes)


def cancel(user: User, job: Job) -> None:
    require_owner(user, job.owner_id, f"job {job.id}")
    if job.state not in ENDINGS:
        requests.submit(CancelJob(job.id))
