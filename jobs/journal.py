"""A job's actions in its program's order, across restarted drivers and resumed jobs."""

from itertools import takewhile

from jobs import code_files
from jobs.models import Action, Job, Stage
from shoal.protocol.calls import History, JournalEntry, Program
from shoal.protocol.plans import OUTSIDE_JOURNAL


def lineage(job: Job) -> list[Job]:
    """The jobs that this one resumes, the oldest first, and then itself."""
    jobs = [job]
    while jobs[0].resumes:
        jobs.insert(0, jobs[0].resumes)
    return jobs


def actions_of(job: Job) -> list[Action]:
    """An action replaces the one at its position, and all that came after that."""
    journal: list[Action] = []
    for link in lineage(job):
        journal = _finished(journal)
        journaled = link.actions.exclude(position=OUTSIDE_JOURNAL)
        for action in journaled.defer("partitions", "failure").order_by("number"):
            journal[action.position :] = [action]
    return journal


def _finished(journal: list[Action]) -> list[Action]:
    """What a resumed job does not run again: all up to the first action that did not succeed.

    A failure that the program caught stands if a write came after it, which must not be repeated.
    """
    writes = [at for at, a in enumerate(journal) if a.commit and a.state == "succeeded"]
    settled = writes[-1] if writes else 0
    return journal[:settled] + list(takewhile(lambda a: a.state == "succeeded", journal[settled:]))


def history(job: Job) -> History:
    origins: dict[tuple[str, int], dict[str, int]] = {}
    for stage in Stage.objects.filter(job__in=lineage(job)[:-1], observed=True):
        origins.setdefault((stage.job_id, stage.action), {})[stage.fingerprint] = stage.number
    journal = [
        JournalEntry(
            job=action.job_id,
            number=action.number,
            fingerprint=action.fingerprint,
            state=action.state,  # type: ignore[arg-type]
            stages=action.stages,
            origins=origins.get((action.job_id, action.number), {}),
            writes=action.commit["target"] if action.commit else None,
            afresh=action.afresh,
        )
        for action in actions_of(job)
    ]
    files = code_files.payloads(job)
    program = Program(job.filename, job.source, job.params, job.modules, job.cwd or None, files)
    inherited = {key: value for old in lineage(job)[:-1] for key, value in _memos(old).items()}
    kept = {entry.number for entry in journal if entry.job == job.id}
    writes = job.actions.filter(state="succeeded", commit__isnull=False)
    written = {
        c["target"] for n, c in writes.values_list("number", "commit") if c and n not in kept
    }
    return History(
        program, journal, _memos(job), inherited, written, job.last_action, job.last_stage
    )


def _memos(job: Job) -> dict[str, bytes]:
    return {key: bytes(value) for key, value in job.memos.values_list("key", "value")}
