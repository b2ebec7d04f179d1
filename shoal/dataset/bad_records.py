"""Read back the records that a job set aside."""

from typing import Any

from shoal.dataset.dataset import Dataset
from shoal.dataset.reading import from_operator
from shoal.dataset.session import Session
from shoal.runtime.sources import Stored


def set_aside(session: Session, job: str | None) -> Dataset[Any]:
    if job in (None, session.job):
        parts = session.client.set_aside(session.job, session.position)
    else:
        parts = session.recorded(f"bad records {job}", lambda: session.client.set_aside(str(job)))
    payloads = [part.records for part in parts]
    fingerprint = session.fingerprint([payload.digest for payload in payloads])
    return from_operator(session, Stored("bad_records", [payloads], fingerprint))
