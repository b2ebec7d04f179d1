"""The files that travel with jobs and definitions."""

from collections.abc import Mapping

from django.db.models import Q
from django.db.models.functions import Length

from jobs.models import CodeFile, Definition, Job
from shoal.protocol.plans import Payload, digest_of


def attach(files: Mapping[str, bytes], **owner: Job | Definition) -> None:
    CodeFile.objects.bulk_create(
        CodeFile(name=name, digest=digest_of(data), data=data, **owner)
        for name, data in files.items()
    )


def contents(**owner: Job | Definition) -> dict[str, bytes]:
    rows = CodeFile.objects.filter(**owner).values_list("name", "data")
    return {name: bytes(data) for name, data in rows}


def payloads(job: Job) -> dict[str, Payload]:
    """Those of its definition, unless the job has its own of the same name."""
    wanted = Q(job=job) | Q(definition=job.definition_id) if job.definition_id else Q(job=job)
    files = CodeFile.objects.filter(wanted).annotate(size=Length("data"))
    rows = files.order_by("id").values_list("name", "digest", "size", "job")
    return {row[0]: Payload(row[1], row[2]) for row in sorted(rows, key=lambda row: bool(row[3]))}


def all_of(code: Job | Definition) -> dict[str, bytes]:
    """For a changed copy of the program, which no longer has a definition to bring them."""
    if isinstance(code, Definition):
        return contents(definition=code)
    return (all_of(code.definition) if code.definition else {}) | contents(job=code)
