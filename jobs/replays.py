"""What a user's own machine needs in order to run one attempt again."""

import msgspec
from django.http import Http404

from accounts.access import require_owner
from accounts.models import User
from jobs import driving, submission
from shoal.protocol.calls import Replay
from shoal.protocol.messages import Failure, split_attempt_id
from shoal.protocol.plans import StageSpec


def prepare(user: User, name: str) -> Replay:
    try:
        job_id, stage, partition, number = split_attempt_id(name)
    except ValueError:
        raise Http404(f"{name!r} is not an attempt; they are named like 7f3a-2.17.1") from None
    job = submission.find(job_id)
    require_owner(user, job.owner_id, f"job {job_id}")
    submission.check_format(job)
    attempt = job.attempts.filter(stage=stage, partition=partition, number=number).first()
    if attempt is None:
        raise Http404(f"job {job_id} has no attempt {name}")
    specs: dict[int, StageSpec] = {}
    wanted = {stage}
    while wanted:
        bodies = job.specs.filter(number__in=wanted).values_list("body", flat=True)
        found = [msgspec.msgpack.decode(body, type=StageSpec) for body in bodies]
        if len(found) < len(wanted):
            raise Http404(f"the stages that {name} needs have been pruned from the job's history")
        specs |= {spec.id: spec for spec in found}
        wanted = {read.stage for spec in found for read in spec.reads} - specs.keys()
    briefing = driving.brief(job)
    briefing.secrets = {}
    failure = msgspec.convert(attempt.failure, Failure) if attempt.failure else None
    return Replay(briefing, specs, failure)
