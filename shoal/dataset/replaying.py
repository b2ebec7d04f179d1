"""Answer a driver's actions and look-ups from its journal, until it goes another way."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from shoal.dataset.journal import Journal, is_gone
from shoal.dataset.stages import Stage, unsent
from shoal.dataset.submitting import Submitter
from shoal.errors import Error, JobError
from shoal.protocol.calls import JournalEntry, Memo
from shoal.runtime import pickling
from shoal.runtime.endings import Writing

T = TypeVar("T")


class Replayer:
    def __init__(self, journal: Journal, submitter: Submitter) -> None:
        self.journal = journal
        self._submitter = submitter
        # The journal has its targets as they are stored, without secrets.
        self._mask = submitter.client.mask
        self._memos: Counter[str] = Counter()
        self._written_before = journal.history.written

    def recorded(self, what: str, look_up: Callable[[], T], position: int) -> T:
        journal, key = self.journal, self._next_key(what)
        if key in journal.history.memos:
            return pickling.loads(journal.history.memos[key])  # type: ignore[no-any-return]
        inherited = journal.overwritten_listing(key, position, self._mask)
        value: T = pickling.loads(inherited) if inherited else look_up()
        self._remember(key, value)
        return value

    def check_output(self, target: str, check: Callable[[], None], position: int) -> None:
        """A program may catch a refusal. Were that not repeated, its later writes would be."""
        history, key = self.journal.history, self._next_key(f"refusal of {target}")
        later = self.journal.writes_from(position)
        memo = history.memos.get(key) or (history.inherited_memos.get(key) if later else None)
        refusal: Error | None = pickling.loads(memo) if memo else None
        if refusal is None and self._mask(target) not in later:
            try:
                check()
            except Error as error:
                refusal = error
        # That a resumed job was not refused is recorded too, in place of the earlier refusal.
        if refusal or key in history.inherited_memos:
            self._remember(key, refusal)
        if refusal:
            raise refusal

    def _next_key(self, what: str) -> str:
        self._memos[what] += 1
        return self.journal.fingerprint((what, self._memos[what]))

    def _remember(self, key: str, value: object) -> None:
        memo = Memo(self._submitter.incarnation, key, pickling.dumps(value, in_driver=True))
        self._submitter.client.remember(memo)

    def fingerprint(self, last: list[Stage], partitions: list[int] | None) -> str:
        for stage in unsent(last):
            stage.fingerprint = stage.fingerprint or self.journal.fingerprint(stage.program)
        environment, seed = self._submitter.environment(), self._submitter.client.briefing.seed
        beside = (
            environment.requirements,
            sorted((n, p.digest) for n, p in environment.files.items()),
        )
        return self.journal.fingerprint((last[0], partitions, seed, beside))

    def take_up(
        self, position: int, fingerprint: str, last: list[Stage], writing: Writing | None
    ) -> JournalEntry | None:
        """The action that an earlier driver ran at this point, if it is the same one."""
        entry = self.journal.match(position, fingerprint)
        if entry is None or (writing and self._was_undone(entry, writing)):
            self._diverge(self.journal.cut(position))
            if writing:
                self._allow(writing)
            return None
        if entry.job == self._submitter.job:
            if entry.afresh:
                self._submitter.stage_ids.disown()
            for stage, number in zip(unsent(last), entry.stages, strict=True):
                self._submitter.stage_ids.assign(stage, number)
        else:
            for stage in unsent(last):
                if number := entry.origins.get(stage.fingerprint, 0):
                    stage.origin = entry.job, number
        return entry

    def _was_undone(self, entry: JournalEntry, writing: Writing) -> bool:
        """A program that clears its output's folder first has just deleted what was committed."""
        if entry.state == "preparing" or self._submitter.wait(entry.job, entry.number).failure:
            return False
        return is_gone(writing)

    def _diverge(self, abandoned: list[JournalEntry]) -> None:
        own = [entry for entry in abandoned if entry.job == self._submitter.job]
        for entry in own:
            if self._submitter.cancel(entry.number).state == "succeeded" and entry.writes:
                self._written_before.add(entry.writes)
        if own:
            self._submitter.start_afresh()

    def _allow(self, writing: Writing) -> None:
        if self._mask(writing.sink.target) in self._written_before and not is_gone(writing):
            raise JobError(
                f"the driver was restarted and would write {writing.sink.target} again, "
                "because the program did not repeat its earlier steps exactly. For times and "
                "random numbers, use sc.started_at and the `random` module"
            )
        self.journal.forget_listings(writing.sink.target)
