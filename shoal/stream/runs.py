"""The driver's loop: choose a batch, compute and stage it, save one resume point, then publish.

Saving is the commit. Before it a batch has left no trace that counts; after it, whichever driver
holds the stream's lock publishes what was staged before it does anything else.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec
from msgspec import Struct, structs

from shoal.client.locks import Lock
from shoal.client.sealing import is_sealed, seal, unseal
from shoal.dataset import Dataset
from shoal.dataset.resume_points import Round, Staged
from shoal.dataset.session import Session
from shoal.errors import Error, InputError, LockTimeoutError, OutputError, UsageError
from shoal.protocol import limits
from shoal.protocol.files import STREAMS
from shoal.protocol.streams import OpenStream, Orders, Progress, Save, lock_of
from shoal.runtime import capture, garbage
from shoal.storage.outputs import Folder
from shoal.stream.nodes import Node, Saved, Source, Tick, name_nodes
from shoal.stream.parts import Parts

_VERSION = 1
_WAIT, _ORDERS_EVERY = 0.25, 0.5
_UNFINISHED_KEPT = 8


class RunOptions(TypedDict, total=False):
    """What every method that runs a stream takes."""

    # Saved offsets and state go by this name. By default it is the output's.
    name: str
    # End once this is true of the stream's progress, or once the source has been idle this long.
    until: Callable[[Progress], Any]
    until_idle: float
    # On ending so, close the windows that are still open.
    flush: bool
    # The least seconds from the start of one batch to the next.
    every: float


@dataclass(frozen=True)
class Output:
    """`write(dataset, number)` stages one batch. `folder` is the output, in `create` mode."""

    write: Callable[[Dataset[Any], int], Any]
    name: str = ""
    folder: Folder | None = None
    skips_empty: bool = True


class _Versioned(Struct):
    version: int


class _Point(_Versioned):
    id: str
    shape: list[str]
    progress: Progress = Progress()
    saved: dict[str, Saved] = {}
    # The token of the driver that saved it.
    token: int = 0
    # Staged outputs, pickled and (as an address may hold a secret) sealed; and whose they are.
    staged: list[bytes] = []
    staged_by: int = 0
    # What dead drivers may have staged for the batches that they did not save.
    unfinished: list[str] = []
    folders: list[str] = []


def run(session: Session, last: Node, output: Output, options: RunOptions) -> Progress:
    if unknown := set(options) - set(RunOptions.__annotations__):
        raise UsageError(f"a stream has no option {unknown.pop()!r}")
    if not (name := options.get("name") or output.name):
        raise UsageError("give the stream a name=, under which its progress is saved")
    if session.in_round:
        raise UsageError("a stream cannot be run inside another's batch")

    began_in = session.recorded(f"start of stream {name}", lambda: session.incarnation)

    def to_its_end() -> Progress:
        lock = Lock(session.client, lock_of(name), limits.STREAM_LEASE, 1.5 * limits.STREAM_LEASE)
        with ExitStack() as stack:
            try:
                stack.enter_context(lock)
            except LockTimeoutError as error:
                raise OutputError(f"the stream {name} is running already: {error}") from None
            stack.callback(session.leave_rounds)
            running = _Run(session, name, lock.token, last, output, began_in)
            for source in running.sources:
                stack.enter_context(closing(source))
            return running.loop(options)

    return session.recorded(f"stream {name}", to_its_end)


class _Run:
    def __init__(
        self, session: Session, name: str, token: int, last: Node, output: Output, began_in: int
    ) -> None:
        self.session, self.name, self.token = session, name, token
        self.last, self.output, self.parts = last, output, Parts(name)
        self.names, self._key = name_nodes(last), session.client.briefing.sealing_key
        self.sources = [node for node in self.names if isinstance(node, Source)]
        # Whether an output has been published since the last save.
        self._published = False
        self.point = self._open(resumed=began_in != session.incarnation)
        self._save(self.point)
        self._publish()
        self._check_folder()
        self._rewind()

    def _open(self, *, resumed: bool) -> _Point:
        session, shape = self.session, [node.shape for node in self.names if node.shape]
        call = OpenStream(
            self.name, self.token, session.incarnation, session.inherited_actions, resumed
        )
        (data,) = session.client.call("/streams/open", call, tuple[bytes])
        if data and msgspec.json.decode(data, type=_Versioned).version > _VERSION:
            raise UsageError(
                f"the stream {self.name} was saved by a newer version of Shoal; upgrade this one"
            )
        point = _Point(_VERSION, secrets.token_hex(4), shape)
        if data:
            point = msgspec.json.decode(data, type=_Point)
            point.unfinished = [*point.unfinished, _commit_prefix(point)][-_UNFINISHED_KEPT:]
        if point.progress.batches and point.shape != shape:
            raise UsageError(
                f"the stream {self.name} has state for {', '.join(point.shape)}, but this program "
                f"has {', '.join(shape)}. Give it another name=, or {self._afresh()}"
            )
        point.shape, point.token = shape, self.token
        point.saved = {key: point.saved[key] for key in self.names.values() if key in point.saved}
        return point

    def _afresh(self) -> str:
        return f"start afresh after sc.stream({self.name!r}).delete()"

    def _check_folder(self) -> None:
        if (folder := self.output.folder) is None:
            return
        own = folder.target in self.point.folders
        try:
            folder.check()
        except OutputError:
            if own:
                return
            raise OutputError(
                f"the output {folder.target} already exists, and is not this stream's"
            ) from None
        if own:
            raise OutputError(
                f"the output {folder.target} has gone, but the stream would go on from where it "
                f"was. Make the folder again to do that, or {self._afresh()}"
            )

    def _rewind(self) -> None:
        for source in self.sources:
            saved = self.point.saved.get(self.names[source], Saved())
            source.start(self.session, self.parts, saved)

    def loop(self, options: RunOptions) -> Progress:
        until, until_idle = options.get("until"), options.get("until_idle")
        busy_at = asked_at = time.monotonic()
        wait = 0.0
        while not (self.orders.stop or (until and until(self.point.progress))):
            garbage.sweep()
            # Waiting on one of several sources delays the others.
            each = wait if len(self.sources) == 1 else wait / 10
            ready = [source.poll(each) for source in self.sources]
            now, wait = time.monotonic(), _WAIT
            if any(ready):
                self._batch(flush=False)
                time.sleep(max(0.0, now + options.get("every", 0) - time.monotonic()))
                busy_at = asked_at = time.monotonic()
                wait = 0.0
                continue
            if any(source.lag for source in self.sources):
                busy_at = now
            elif until_idle is not None and now - busy_at >= until_idle:
                break
            if now - asked_at >= _ORDERS_EVERY:
                asked_at = now
                self._rest()
        if options.get("flush") and not self.orders.stop:
            self._rewind()
            self._batch(flush=True)
        self._rest()
        return self.point.progress

    def _rest(self) -> None:
        """Note that the last output has been published, and hear of new orders."""
        if self._published:
            self._save(self.point)
        else:
            self.orders = self.session.client.call("/streams/orders", self.name, Orders)

    def _batch(self, *, flush: bool) -> None:
        point, started = self.point, time.monotonic()
        number, saved = point.progress.batches + 1, dict(point.saved)
        refreshes = self.orders.refreshes
        tick = Tick(self.session, self.parts, number, self.names, saved, refreshes, flush)
        current = Round(number, _commit_prefix(point), point.unfinished)
        try:
            with self.session.outside_journal(current):
                if (dataset := tick.dataset(self.last)) is not None:
                    self.output.write(dataset, number)
        except BaseException as error:
            with suppress(Error, OSError):
                for staged in current.staged:
                    staged.sink.abort(staged.commit_id)
            if isinstance(error, InputError) and any(source.moved() for source in self.sources):
                self._rewind()
                # Tasks of the abandoned batch may still be writing under its commit id.
                point.id = secrets.token_hex(4)
                return
            raise
        # What a `transform` wrote was staged before the stream's own output.
        skips = dataset is not None and self.output.skips_empty
        if skips and current.staged and not current.staged[-1].records:
            empty = current.staged.pop()
            empty.sink.abort(empty.commit_id)
        progress = Progress(
            batches=number,
            records=point.progress.records + tick.records,
            late=point.progress.late + tick.late,
            lag=sum(source.lag for source in self.sources),
            watermark=min(tick.watermarks, default=None),
        )
        point = structs.replace(point, progress=progress, saved=saved)
        if current.staged:
            point.staged = [seal(self._key, capture.dumps(staged)) for staged in current.staged]
            point.staged_by, point.unfinished = self.token, []
            if self.output.folder and self.output.folder.target not in point.folders:
                point.folders = [*point.folders, self.output.folder.target]
        self._save(point, tick.late_parts, current.actions, time.monotonic() - started)
        self._publish(current.staged)

    def _save(
        self,
        point: _Point,
        late: Sequence[str] = (),
        actions: Sequence[int] = (),
        seconds: float = 0,
    ) -> None:
        chains = (chain for saved in point.saved.values() for chain in saved.chains)
        call = Save(
            name=self.name,
            token=self.token,
            point=msgspec.json.encode(point),
            progress=point.progress,
            parts=[link.digest for chain in chains for link in chain if link.data is None],
            late=list(late),
            actions=list(actions),
            seconds=seconds,
            position=self.session.position,
        )
        self.orders = self.session.client.call("/streams/save", call, Orders)
        self.point, self._published = point, False
        point.progress = self.orders.progress

    def _publish(self, outputs: list[Staged] | None = None) -> None:
        point = self.point
        for staged in outputs or list(map(self._load, point.staged)):
            staged.sink.commit(staged.commit_id, 1 + self.token - point.staged_by, staged.receipts)
            point.staged, self._published = point.staged[1:], True
            if point.staged:
                self._save(point)

    def _load(self, staged: bytes) -> Staged:
        if is_sealed(staged) and not self._key:
            raise UsageError(
                f"the stream {self.name} has a batch to publish that a job with secrets staged; "
                "give this job the same secrets"
            )
        return Staged.load(unseal(self._key, staged), self.session.client)


def _commit_prefix(point: _Point) -> str:
    """Of the batch that comes after this point."""
    return f"{STREAMS}{point.id}-{point.token}-{point.progress.batches + 1}"
