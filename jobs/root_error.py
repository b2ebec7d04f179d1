"""What made a job fail: the message, the record, and the user's own line."""

import re
from dataclasses import dataclass, field

from jobs.models import Job

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_AROUND = 2


@dataclass
class RootError:
    message: str
    traceback: str = ""
    record: str = ""
    origin: str = ""
    attempt: str = ""
    file: str = ""
    line: int = 0
    # The lines around `line`, with their numbers.
    code: list[tuple[int, str]] = field(default_factory=list)


def find(job: Job) -> RootError | None:
    if job.state != "failed":
        return None
    root = RootError(job.error)
    if job.error.startswith("Traceback"):
        root = RootError(job.error.rpartition("\n")[2], job.error)
    # The program may have caught an action's error, and failed later for another reason.
    action = job.actions.filter(state="failed").order_by("number").last()
    if action and action.failure and action.failure["message"][:200] in job.error:
        names = ("message", "traceback", "record", "origin", "attempt")
        root = RootError(*(action.failure.get(name, "") for name in names))
    _locate(root, job.modules | {job.filename: job.source})
    return root


def _locate(root: RootError, sources: dict[str, str]) -> None:
    for path, line in reversed(_FRAME.findall(root.traceback)):
        for name, source in sources.items():
            if source and (path == name or path.endswith(f"/{name}")):
                root.file, root.line = name, int(line)
                lines = enumerate(source.split("\n"), 1)
                root.code = [(n, text) for n, text in lines if abs(n - root.line) <= _AROUND]
                return
