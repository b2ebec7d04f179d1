"""A driver's link to its job: it submits actions and waits for them."""

import itertools
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from shoal.client.job import JobClient
from shoal.dataset.holdings import Holdings, freeable_keys
from shoal.dataset.journal import Journal, is_gone
from shoal.dataset.resume_points import Round
from shoal.dataset.stage_ids import StageIds
from shoal.dataset.stages import Stage, unsent, user_operators, walk
from shoal.errors import (
    Error,
    InputError,
    JobError,
    OutputError,
    ReplacedError,
    TaskError,
    UsageError,
)
from shoal.protocol import limits
from shoal.protocol.calls import ActionStatus, JournalEntry, Memo, Point, TaskResult
from shoal.protocol.plans import OUTSIDE_JOURNAL, Commit, Environment, Payload, Plan, StageSpec
from shoal.protocol.requests import CancelAction, DriverRequest, FreeStages, SubmitAction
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
        self._environment = environment
        self._shipped: tuple[Environment, Payload] | None = None
        self._journal = journal
        self._operators = itertools.count(1)
        self._last_action = journal.history.last_action if journal is not None else 0
        last_stage = journal.history.last_stage if journal is not None else 0
        self.stage_ids = StageIds(self.job, incarnation, last_stage)
        self._position = 0
        self._memos: Counter[str] = Counter()
        self._written_before = journal.history.written if journal is not None else set()
        self._afresh = False
        self.holdings = Holdings(client)
        # What made each replayed checkpoint, in case an earlier driver has freed it.
        self._replayed: weakref.WeakKeyDictionary[Operator, Operator] = weakref.WeakKeyDictionary()
        # The round that each thread is in.
        self._rounds: dict[int, Round] = {}
        self.inherited_actions = self._last_action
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
        if self._journal is None or self.in_round:
            return look_up()
        self._memos[what] += 1
        key = self.fingerprint((what, self._memos[what]))
        if key in self._journal.history.memos:
            return pickling.loads(self._journal.history.memos[key])  # type: ignore[no-any-return]
        inherited = self._journal.overwritten_listing(key, self._position)
        value: T = pickling.loads(inherited) if inherited else look_up()
        self.client.remember(Memo(self.incarnation, key, pickling.dumps(value, in_driver=True)))
        return value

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
        payloads = [payload for result in results for payload in self.value_of(result)]
        return (batch for p in payloads for batch in frames.decode_all(self.client.load(p)))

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
        with self._lock:
            current = self.in_round
            fingerprint = "" if current else self._fingerprint_action(last, partitions)
            if not current and (entry := self._replay(last, fingerprint, writing)):
                job, number = entry.job, entry.number
            else:
                if self._replayed:
                    self._restore_checkpoints(last)
                job, number = self.job, self._last_action + 1
                plan = Plan(number, label, [], 0, partitions, None, advisory, self.round)
                self._submit(plan, last, writing, fingerprint)
                with self._cancelled_by_ctrl_c(number):
                    self.holdings.free_dropped()
            if current:
                current.actions.append(number)
            else:
                self._position += 1
        results = _results(self._wait(job, number))
        if not writing and (refusal := bad_records.refusal(self.client, skipping, self._position)):
            raise TaskError(refusal)
        return results

    def _wait(self, job: str, number: int) -> ActionStatus:
        with self._cancelled_by_ctrl_c(number):
            return self.client.wait(job, number)

    @contextmanager
    def _cancelled_by_ctrl_c(self, number: int, *sending: DriverRequest) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(Error):
                if sending:
                    # They may have arrived. Once they surely have, there is an action to cancel.
                    self.client.send(*sending)
                self._cancel(number)
            raise

    def _cancel(self, number: int) -> ActionStatus:
        self.client.send(CancelAction(self.job, self.incarnation, number))
        return self.client.wait(self.job, number)

    def _fingerprint_action(self, last: list[Stage], partitions: list[int] | None) -> str:
        if self._journal is None:
            return ""
        for stage in unsent(last):
            stage.fingerprint = stage.fingerprint or self.fingerprint(stage.program)
        environment = self._environment()
        beside = (
            environment.requirements,
            sorted((n, p.digest) for n, p in environment.files.items()),
        )
        return self.fingerprint((last[0], partitions, self.client.briefing.seed, beside))

    def _replay(
        self, last: list[Stage], fingerprint: str, writing: endings.Writing | None
    ) -> JournalEntry | None:
        """Take up the action that an earlier driver ran at this point, if it is the same one."""
        if self._journal is None:
            return None
        entry = self._journal.match(self._position, fingerprint)
        # A program that clears its output's folder first has just deleted what was committed.
        if entry and writing and not self._wait(entry.job, entry.number).failure:
            entry = None if is_gone(writing) else entry
        if entry is None:
            self._diverge(self._journal.cut(self._position))
        elif entry.job == self.job:
            if entry.afresh:
                self.stage_ids.disown()
            for stage, number in zip(unsent(last), entry.stages, strict=True):
                self.stage_ids.assign(stage, number)
        else:
            for stage in unsent(last):
                if number := entry.origins.get(stage.fingerprint, 0):
                    stage.origin = entry.job, number
        return entry

    def _diverge(self, abandoned: list[JournalEntry]) -> None:
        """Let go of all that the earlier driver left: it may have freed stages needed here."""
        own = [entry for entry in abandoned if entry.job == self.job]
        for entry in own:
            if self._cancel(entry.number).state == "succeeded" and entry.writes:
                self._written_before.add(entry.writes)
        if own:
            self.stage_ids.disown()
            self.stage_ids.forget_inherited()
            self._afresh = True

    def _submit(
        self, plan: Plan, last: list[Stage], writing: endings.Writing | None, fingerprint: str
    ) -> None:
        fresh = unsent(last)
        if crowded := [stage for stage in fresh if stage.partitions > limits.PARTITIONS]:
            raise UsageError(f"{crowded[0].name} has more than {limits.PARTITIONS:,} partitions")
        if writing:
            if writing.sink.target in self._written_before and not is_gone(writing):
                raise JobError(
                    f"the driver was restarted and would write {writing.sink.target} again, "
                    "because the program did not repeat its earlier steps exactly. For times and "
                    "random numbers, use sc.started_at and the `random` module"
                )
            if self._journal is not None:
                self._journal.forget_listings(writing.sink.target)
            # If this driver dies before it submits, its successor takes over the same id.
            writing.commit_id = f"{self.job}-{plan.number}"
            writing.sink.prepare(writing.commit_id)
        try:
            for stage in fresh:
                self.stage_ids.assign(stage, in_round=bool(self.in_round))
            plan = msgspec.structs.replace(
                plan,
                stages=[self._spec(stage) for stage in fresh],
                target=last[0].id,
                commit=Commit(writing.sink.target, last[1].id, last[2].id) if writing else None,
                round=self.in_round.number if self.in_round else plan.round,
                position=OUTSIDE_JOURNAL if self.in_round else self._position,
                fingerprint=fingerprint,
                afresh=self._afresh,
            )
            self._last_action, self._afresh = plan.number, False
            submit = SubmitAction(self.job, self.incarnation, plan)
            requests: list[DriverRequest] = [*self.stage_ids.requests(), submit]
            with self._cancelled_by_ctrl_c(plan.number, *requests):
                self.client.send(*requests)
        except BaseException as error:
            for stage in fresh:
                stage.id = 0
            if writing and not isinstance(error, ReplacedError):
                writing.sink.abort(writing.commit_id)
            raise

    def _spec(self, stage: Stage) -> StageSpec:
        environment = self._environment()
        if self._shipped is None or self._shipped[0] != environment:
            encoded = msgspec.msgpack.encode(environment)
            self._shipped = environment, self.client.store(encoded, inline=False)
        program = self.client.store(capture.dumps(stage.program), freeable=True)
        if program.tag:
            self.holdings.tie(stage, [program])
        return stage.spec(program, self._shipped[1])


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
