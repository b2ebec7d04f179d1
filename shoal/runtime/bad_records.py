"""Records that cannot be parsed or whose function raised, which `max_bad_records` sets aside.

They travel with their operator's counts, so each is kept once however often it is computed.
"""

import sys
from collections.abc import Container, Iterator
from typing import Any

from shoal.client.job import JobClient
from shoal.errors import Error, InputError
from shoal.formats.files import BadRecord
from shoal.protocol.messages import BAD_RECORDS
from shoal.runtime import failures, frames, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.scope import Scope

_LOGGED = 10
# Marks an error of Shoal's own work, for which no record is set aside.
FATAL = "_shoal_fatal"


def set_aside(attempt: Attempt, scope: Scope, record: object, error: Exception) -> None:
    """Keep the record with its error, which has been blamed on it; or else raise the error."""
    allowed = attempt.client.briefing.options.max_bad_records
    if isinstance(error, MemoryError | Error) or FATAL in vars(error):
        raise error
    if len(scope.bad) >= allowed:
        failures.advise_skipping(error, allowed)
        raise error
    failure = failures.describe(error)
    _keep(scope, BadRecord(record, failure.origin, failure.message), failure.traceback)


def sift(
    batches: Iterator[Any], allowed: int, scope: Scope | None, gaps: list[int]
) -> Iterator[Any]:
    """A reader's batches. Its bad records go to the scope, if any, and their places to `gaps`."""
    count = 0
    for batch in batches:
        if not isinstance(batch, BadRecord):
            count += len(batch)
            yield batch
        elif len(scope.bad if scope else gaps) >= allowed:
            more = f"max_bad_records allows only {allowed:,}"
            advice = more if allowed else "To skip such records, set max_bad_records"
            raise InputError(f"{batch.origin}: {batch.error}. {advice}")
        else:
            gaps.append(count + batch.ahead)
            if scope:
                _keep(scope, batch)


def _keep(scope: Scope, bad: BadRecord, traceback: str = "") -> None:
    entry = {"record": bad.record, "origin": bad.origin, "error": bad.error}
    entry["traceback"] = traceback
    try:
        scope.bad.append(frames.encode([entry]))
    except Exception:
        scope.bad.append(frames.encode([entry | {"record": origins.brief(bad.record)}]))
    scope.counts[BAD_RECORDS] = len(scope.bad)
    if len(scope.bad) <= _LOGGED:
        print(f"set aside {bad.origin or 'a record'}: {bad.error}", file=sys.stderr)


def refusal(client: JobClient, operators: Container[int], before: int | None = None) -> str:
    """Why a result made by these operators must not count, if the job has set too many aside.

    A task knows only its own. A result that lost no records, such as the bad ones, always counts.
    """
    allowed = client.briefing.options.max_bad_records
    parts = client.set_aside(client.briefing.job, before, rounds=False) if allowed else []
    total = sum(part.count for part in parts)
    if total <= allowed or not any(part.operator in operators for part in parts):
        return ""
    return (
        f"the job has {total:,} bad records, and max_bad_records allows {allowed:,}; "
        "sc.bad_records() gives them with their errors"
    )
