"""Send a driver's actions to the cluster, and wait for their ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from shoal.client.job import JobClient
from shoal.dataset.holdings import Holdings
from shoal.dataset.stage_ids import StageIds
from shoal.dataset.stages import Stage, unsent
from shoal.errors import Error, JobError, OutputError, ReplacedError, UsageError
from shoal.protocol import limits
from shoal.protocol.calls import ActionStatus
from shoal.protocol.plans import (
    OUTSIDE_JOURNAL,
    Commit,
    Environment,
    Payload,
    Plan,
    StageSpec,
)
from shoal.protocol.requests import CancelAction, DriverRequest, OutputPrepared, SubmitAction
from shoal.runtime import capture
from shoal.runtime.endings import Writing
from shoal.runtime.failures import clip
from shoal.storage.commit import Sink


class Submitter:
    """`last_action` and `last_stage` are the last numbers that earlier drivers gave out."""

    def __init__(
        self,
        client: JobClient,
        incarnation: int,
        environment: Callable[[], Environment],
        last_action: int,
        last_stage: int,
    ) -> None:
        self.client, self.job, self.incarnation = client, client.briefing.job, incarnation
        self.environment = environment
        self.last_action = last_action
        self.stage_ids = StageIds(self.job, incarnation, last_stage)
        self.holdings = Holdings(client)
        self._shipped: tuple[Environment, Payload] | None = None
        self._afresh = False

    def start_afresh(self) -> None:
        """Let go of all that earlier drivers left: they may have freed stages needed here."""
        self.stage_ids.disown()
        self.stage_ids.forget_inherited()
        self._afresh = True

    def submit(self, plan: Plan, last: list[Stage], writing: Writing | None) -> None:
        """`last` is the target and, for a write, the stages that commit and abort it."""
        fresh = unsent(last)
        if crowded := [stage for stage in fresh if stage.partitions > limits.PARTITIONS]:
            raise UsageError(f"{crowded[0].name} has more than {limits.PARTITIONS:,} partitions")
        if writing:
            writing.commit_id = self._commit_id(plan.number)
        try:
            for stage in fresh:
                self.stage_ids.assign(stage, in_round=plan.position == OUTSIDE_JOURNAL)
            plan = msgspec.structs.replace(
                plan,
                stages=[self._spec(stage) for stage in fresh],
                target=last[0].id,
                commit=Commit(writing.sink.target, last[1].id, last[2].id) if writing else None,
                afresh=self._afresh,
            )
            self.last_action, self._afresh = plan.number, False
            submit = SubmitAction(self.job, self.incarnation, plan)
            requests: list[DriverRequest] = [*self.stage_ids.requests(), submit]
            with self._cancelled_by_ctrl_c(plan.number, *requests):
                self.client.send(*requests)
        except BaseException:
            for stage in fresh:
                stage.id = 0
            raise
        with self._cancelled_by_ctrl_c(plan.number):
            self.holdings.free_dropped()

    def prepare(self, number: int, writing: Writing) -> None:
        """Only once the write is submitted, so that a node can abort it if this driver dies."""
        commit_id = self._commit_id(number)
        try:
            _prepare(writing.sink, commit_id)
            self.client.send(OutputPrepared(self.job, self.incarnation, number))
        except BaseException as error:
            refusal = (str(error) or repr(error)) if isinstance(error, Exception) else ""
            # If the job has ended meanwhile, its abort may have come too early.
            if self._is_over(number, clip(self.client.mask(refusal))):
                with suppress(Exception):
                    writing.sink.abort(commit_id)
            raise

    def _is_over(self, number: int, refusal: str) -> bool:
        """Cancels a write. Unless it has surely failed, another driver may be going on with it."""
        try:
            return self.cancel(number, refusal).failure is not None
        except Error as error:
            return isinstance(error, JobError) and not isinstance(error, ReplacedError)

    def wait(self, job: str, number: int) -> ActionStatus:
        with self._cancelled_by_ctrl_c(number):
            return self.client.wait(job, number)

    def cancel(self, number: int, refusal: str = "") -> ActionStatus:
        self.client.send(CancelAction(self.job, self.incarnation, number, refusal))
        return self.client.wait(self.job, number)

    def _commit_id(self, number: int) -> str:
        return f"{self.job}-{number}"

    @contextmanager
    def _cancelled_by_ctrl_c(self, number: int, *sending: DriverRequest) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with suppress(Error):
                if sending:
                    # They may have arrived. Once they surely have, there is an action to cancel.
                    self.client.send(*sending)
                self.cancel(number)
            raise

    def _spec(self, stage: Stage) -> StageSpec:
        environment = self.environment()
        if self._shipped is None or self._shipped[0] != environment:
            encoded = msgspec.msgpack.encode(environment)
            self._shipped = environment, self.client.store(encoded, inline=False)
        program = self.client.store(capture.dumps(stage.program), freeable=True)
        if program.tag:
            self.holdings.tie(stage, [program])
        return stage.spec(program, self._shipped[1])


def _prepare(sink: Sink, commit_id: str) -> None:
    """Any refusal is an `OutputError`, which is what a later driver gets when it is replayed."""
    try:
        sink.prepare(commit_id)
    except (OutputError, JobError):
        raise
    except Exception as error:
        raise OutputError(f"cannot write {sink.target}: {type(error).__name__}: {error}") from error
