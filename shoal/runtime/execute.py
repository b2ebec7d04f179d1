"""Run one attempt to its outcome."""

import functools
import pickle
import time
from collections.abc import Iterator

import xxhash

from shoal.client.job import JobClient
from shoal.protocol.messages import Outcome
from shoal.protocol.plans import Payload
from shoal.runtime import attempt as running
from shoal.runtime import failures, keys, origins, pickling
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, rows
from shoal.runtime.digest import Digester
from shoal.runtime.endings import Program
from shoal.runtime.shared import Counter


def execute(attempt: Attempt, program: Payload) -> Outcome:
    outcome = Outcome(attempt.id, metrics=attempt.metrics)
    started = time.perf_counter()
    running.current = attempt
    link = attempt.client.blocks.link
    link.bytes_local = link.bytes_remote = 0
    try:
        _run(attempt, _load(attempt.client, program), outcome)
        counts = Counter.in_use or attempt.client.briefing.options.max_bad_records > 0
        outcome.tallies = attempt.scopes.close(attempt.client.store, even_empty=counts)
    except BaseException as error:
        outcome.failure = failures.describe(error)
        attempt.output.unlink(missing_ok=True)
    running.current = None
    attempt.metrics.bytes_local += link.bytes_local
    attempt.metrics.bytes_remote += link.bytes_remote
    outcome.hot_key = attempt.shuffled_keys.hottest()
    if mask := attempt.client.mask:
        outcome.failure = mask.within(outcome.failure)
        outcome.hot_key = mask.within(outcome.hot_key)
    origins.mark(None, None)
    keys.keys_with_nan.clear()
    outcome.seconds = time.perf_counter() - started
    return outcome


def _run(attempt: Attempt, program: Program, outcome: Outcome) -> None:
    values = xxhash.xxh3_64() if attempt.client.briefing.options.verify else None

    def batches() -> Iterator[Batch]:
        for batch in program.operator.batches(attempt, attempt.partition):
            attempt.metrics.records_out += len(batch)
            if values is not None:
                digester = Digester()
                for record in rows(batch):
                    values.update(digester.of(record).encode())
            yield batch

    ended = program.ending.run(attempt, batches())
    outcome.checksum = ended.checksum if values is None else values.hexdigest()
    if ended.value is not None:
        outcome.value = attempt.client.store(pickling.dumps(ended.value))


@functools.lru_cache(maxsize=8)
def _load(client: JobClient, payload: Payload) -> Program:
    program: Program = pickle.loads(client.load(payload))
    return program
