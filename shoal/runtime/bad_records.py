"""Records whose function raised, which a job with `max_bad_records` sets aside.

They travel with their operator's counts, so each is kept once however often it is computed.
"""

import sys
from collections.abc import Container

from shoal.client.job import JobClient
from shoal.errors import Error
from shoal.protocol.messages import BAD_RECORDS
from shoal.runtime import failures, frames, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.scope import Scope

_LOGGED = 10


def set_aside(attempt: Attempt, scope: Scope, record: object, error: Exception) -> None:
    """Keep the record with its error, which has been blamed on it; or else raise the error."""
    allowed = attempt.client.briefing.options.max_bad_records
    if isinstance(error, MemoryError | Error):
        raise error
    if len(scope.bad) >= allowed:
        failures.advise_skipping(error, allowed)
        raise error
    failure = failures.describe(error)
    entry = {
        "record": record,
        "origin": failure.origin,
        "error": failure.message,
        "traceback": failure.traceback,
    }
    try:
        scope.bad.append(frames.encode([entry]))
    except Exception:
        scope.bad.append(frames.encode([entry | {"record": origins.brief(record)}]))
    scope.counts[BAD_RECORDS] = len(scope.bad)
    if len(scope.bad) <= _LOGGED:
        print(f"set aside {failure.origin or 'a record'}: {failure.message}", file=sys.stderr)


def refusal(client: JobClient, operators: Container[int], before: int | None = None) -> str:
    """Why a result made by these operators must not count, if the job has set too many aside.

    A task knows only its own. A result that lost no records, such as the bad ones, always counts.
    """
    allowed = client.briefing.options.max_bad_records
    parts = client.set_aside(client.briefing.job, before) if allowed else []
    total = sum(part.count for part in parts)
    if total <= allowed or not any(part.operator in operators for part in parts):
        return ""
    return (
        f"the job has {total:,} bad records, and max_bad_records allows {allowed:,}; "
        "sc.bad_records() gives them with their errors"
    )
