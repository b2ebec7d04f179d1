"""A driver's link to its job: all that datasets ask of the cluster goes through it."""

import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from shoal.client.job import JobClient
from shoal.dataset.holdings import freeable_keys
from shoal.dataset.journal import Journal
from shoal.dataset.replaying import Replayer
from shoal.dataset.resume_points import Round
from shoal.dataset.stages import Stage, unsent, user_operators, walk
from shoal.dataset.submitting import Submitter
from shoal.errors import InputError, JobError, OutputError, TaskError
from shoal.protocol.calls import ActionStatus, Point, TaskResult
from shoal.protocol.plans import OUTSIDE_JOURNAL, Environment, Payload, Plan
from shoal.protocol.requests import FreeStages
from shoal.runtime import bad_records, capture, endings, frames, pickling
from shoal.runtime.batches import Batch, records
from shoal.runtime.capture import Captured
from shoal.runtime.failures import explain
from shoal.runtime.narrow import MapStream
from shoal.runtime.operator import Operator
from shoal.runtime.shared import Broadcast
from shoal.runtime.sources import Range, Stored

T = TypeVar("T")


class Session:
    """`journal` is given to drivers on nodes, which can be restarted and resumed."""

    def __init__(
        self,
        client: JobClient,
        incarnation: int,
        cwd: Callable[[], str | None],
        environment: Callable[[], Environment],
        journal: Journal | None = None,
    ) -> None:
        self.client = client
        self.job = client.briefing.job
        self.parallelism = client.briefing.parallelism
        self.incarnation = incarnation
        self.cwd = cwd
        self.closed = False
        # Folds the actions of an iteration or a stream together on the job's page.
        self.round: int | None = None
        self.inherited_actions = journal.history.last_action if journal is not None else 0
        last_stage = journal.history.last_stage if journal is not None else 0
        self._submitter = Submitter(
            client, incarnation, environment, self.inherited_actions, last_stage
        )
        self.stage_ids, self.holdings = self._submitter.stage_ids, self._submitter.holdings
        self._journal = journal
        self._replayer = Replayer(journal, self._submitter) if journal is not None else None
        self._operators = itertools.count(1)
        self._position = 0
        # What made each replayed checkpoint, in case an earlier driver has freed it.
        self._replayed: weakref.WeakKeyDictionary[Operator, Operator] = weakref.WeakKeyDictionary()
        # The round that each thread is in.
        self._rounds: dict[int, Round] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a task cannot use datasets or run actions; only the driver can")

    @property
    def replaying(self) -> bool:
        """Whether the next action may be one that an earlier driver has run."""
        return not self.in_round and self._position < len(self._journal or ())

    @property
    def position(self) -> int:
        """How many actions the program has run, leaving out those in rounds."""
        return self._position

    @property
    def in_round(self) -> Round | None:
        return self._rounds.get(threading.get_ident())

    @contextmanager
    def outside_journal(self, current: Round) -> Iterator[None]:
        """A round whose caller saves its own resume point, and so is never replayed."""
        self._rounds[threading.get_ident()] = current
        try:
            yield
        finally:
            del self._rounds[threading.get_ident()]

    def leave_rounds(self) -> None:
        """A driver that skips the rounds has not sent their stages, so this one forgets them."""
        with self._lock:
            if not self._rounds:
                self.stage_ids.forget_rounds()

    def new_operator(self) -> int:
        return self.in_round.new_operator() if self.in_round else next(self._operators)

    def fingerprint(self, value: Any) -> str:
        return self._journal.fingerprint(value) if self._journal is not None else ""

    def capture(self, value: Any) -> Captured:
        return capture.capture(value, self.fingerprint(value))

    def recorded(self, what: str, look_up: Callable[[], T]) -> T:
        """Look something up in the outside world; a restarted driver gets the same answer."""
        if self._replayer is None or self.in_round:
            return look_up()
        return self._replayer.recorded(what, look_up, self._position)

    def check_output(self, target: str, check: Callable[[], None]) -> None:
        """Refuse an output now, unless what is in the way may be an earlier driver's own write."""
        if self._replayer is None or self.in_round:
            check()
        else:
            self._replayer.check_output(target, check, self._position)

    def counter(self, name: str) -> int | float:
        return self.client.counters(self._position).get(name, 0)

    def plot(self, round: int, /, **values: float) -> None:
        """Add to the named series that the job's page plots against rounds."""
        self.client.plot(Point(round, {name: float(value) for name, value in values.items()}))

    def evict(self, stage: Stage) -> None:
        if stage.id and not self.closed:
            self.client.send(FreeStages(self.job, self.incarnation, evict=[stage.id]))

    def broadcast(self, value: T) -> Broadcast[T]:
        payload = self.client.store(pickling.dumps(value, in_driver=True), freeable=True)
        shared: Broadcast[T] = Broadcast(payload, self.client)
        shared.fingerprint = self.fingerprint(value)
        shared.release = self.holdings.tie(shared, [payload])
        return shared

    def checkpoint(self, operator: Operator) -> Stored:
        """The operator's partitions, stored durably for as long as the driver can reach them."""
        replaying = self.replaying
        stage = Stage(operator, endings.Collect(as_checkpoint=True), "checkpoint")
        payloads = [self.value_of(result) for result in self.run(stage, "checkpoint")]
        fingerprint = self.fingerprint([[p.digest for p in part] for part in payloads])
        stored = Stored("checkpoint", payloads, fingerprint, hashed=operator.hashed)
        self.holdings.tie(stored, itertools.chain(*payloads))
        if replaying:
            self._replayed[stored] = operator
        return stored

    def _restore_checkpoints(self, last: list[Stage]) -> None:
        """Make again those that an earlier driver freed after the point where this one differs."""
        for stored in [op for stage in unsent(last) for op in walk(stage.program.operator)]:
            if isinstance(stored, Stored) and (maker := self._replayed.pop(stored, None)):
                if self.client.has(freeable_keys(itertools.chain(*stored.payloads))):
                    continue
                again = self.checkpoint(maker)
                if again.fingerprint != stored.fingerprint:
                    raise JobError(
                        "cannot resume: a checkpoint that was freed came out differently when it "
                        "was computed again. Run the job from its start"
                    )
                stored.payloads = again.payloads
                # The callback's argument keeps the new copy until the old one is dropped.
                weakref.finalize(stored, id, again)

    def summarise(
        self,
        operator: Operator,
        function: Callable[..., Iterator[Batch]],
        label: str,
        partitions: list[int] | None = None,
        *,
        advisory: bool = False,
    ) -> list[Any]:
        """The records that `function(attempt, partition, batches)` gives, from all partitions."""
        last = MapStream(self.new_operator(), label, operator, self.capture(function))
        return list(records(self.collect(last, label, partitions, advisory=advisory)))

    def collect(
        self,
        operator: Operator,
        label: str,
        partitions: list[int] | None = None,
        *,
        advisory: bool = False,
    ) -> Iterator[Batch]:
        stage = Stage(operator, endings.Collect(), label)
        results = self.run(stage, label, partitions, advisory=advisory)
        return self.read([payload for result in results for payload in self.value_of(result)])

    def read(self, payloads: list[Payload]) -> Iterator[Batch]:
        """An action's records. They are freed once read, unless a later driver may need them."""
        spent = [] if self._replayer and not self.in_round else payloads

        def batches() -> Iterator[Batch]:
            for payload in payloads:
                yield from frames.decode_all(self.client.load(payload))
            if release.detach() and (keys := freeable_keys(spent)):
                self.client.free(keys)

        # For a loop that is left early.
        release = self.holdings.tie(reading := batches(), spent)
        return reading

    def value_of(self, result: TaskResult) -> Any:
        return result.value and pickling.loads(self.client.load(result.value))

    def write(self, operator: Operator, writing: endings.Writing, label: str) -> None:
        stage = Stage(operator, endings.StageOutput(writing), label)

        def receipts() -> tuple[list[Any], int]:
            results = self.run(stage, label)
            return list(map(self.value_of, results)), sum(r.metrics.records_out for r in results)

        if self.in_round:
            self.in_round.stage(writing, receipts)
        else:
            self.run(stage, label, writing=writing)

    def run(
        self,
        target: Stage,
        label: str,
        partitions: list[int] | None = None,
        *,
        advisory: bool = False,
        writing: endings.Writing | None = None,
    ) -> list[TaskResult]:
        """Run one action. Its results come in partition order, and only when it is whole."""
        if self.closed:
            raise JobError(f"job {self.job} has been closed; connect again to run more")
        last = [target]
        skipping = user_operators(target) if self.client.briefing.options.max_bad_records else ()
        if writing:
            last.append(
                Stage(endings.Receipts(target), endings.CommitOutput(writing, skipping), "")
            )
            last.append(Stage(_nothing("abort"), endings.AbortOutput(writing), ""))
        submitter, current = self._submitter, self.in_round
        with self._lock:
            entry, fingerprint = None, ""
            if self._replayer and not current:
                fingerprint = self._replayer.fingerprint(last, partitions)
                entry = self._replayer.take_up(self._position, fingerprint, last, writing)
            if entry:
                job, number = entry.job, entry.number
            else:
                if self._replayed:
                    self._restore_checkpoints(last)
                job, number = self.job, submitter.last_action + 1
                place = (
                    (current.number, OUTSIDE_JOURNAL) if current else (self.round, self._position)
                )
                plan = Plan(number, label, [], 0, partitions, None, advisory, *place, fingerprint)
                submitter.submit(plan, last, writing)
            if current:
                current.actions.append(number)
            else:
                self._position += 1
        if writing and (entry is None or entry.state == "preparing"):
            submitter.prepare(number, writing)
        results = _results(submitter.wait(job, number))
        if not writing and (refusal := bad_records.refusal(self.client, skipping, self._position)):
            raise TaskError(refusal)
        return results


def _nothing(name: str) -> Operator:
    operator = Range(range(0), 1)
    operator.name = name
    return operator


def _results(status: ActionStatus) -> list[TaskResult]:
    if status.failure is None:
        return status.results
    failure = status.failure
    if failure.kind in ("input", "output"):
        raise (InputError if failure.kind == "input" else OutputError)(failure.message)
    raise TaskError(explain(failure)) if failure.attempt else JobError(failure.message)
