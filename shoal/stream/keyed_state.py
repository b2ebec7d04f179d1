"""State for each key. One action applies a batch to it, and stores both new state and output."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, ClassVar

from shoal.dataset import Dataset, reading, shuffles
from shoal.dataset.stages import Stage
from shoal.protocol import limits
from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, pairs
from shoal.runtime.capture import Captured
from shoal.runtime.endings import Ended, store_frames
from shoal.runtime.failures import Culprit
from shoal.runtime.keys import with_one_nan
from shoal.runtime.operator import Operator, UserOperator
from shoal.runtime.sources import Stored
from shoal.stream import ledger
from shoal.stream.ledger import Chain
from shoal.stream.nodes import Node, Saved, Tick
from shoal.stream.parts import Parts

# Less output than this goes on as one partition, and so makes one file.
_ONE_PARTITION = 1 * limits.MB


@dataclass
class Change:
    """What a task did to its partition of the state."""

    keys: dict[Any, None] = field(default_factory=dict)
    notes: Any = None
    chain: Chain = field(default_factory=list)


class Apply(UserOperator):
    """`step(table, change, batches)` gives the output. The last batch is the `Change` alone."""

    def __init__(
        self, tick: Tick, node: Node, parent: Operator, step: Captured, chains: list[Chain]
    ) -> None:
        super().__init__(tick.session.new_operator(), node.kind, (parent,))
        self.parts: Parts = tick.parts
        self.node, self.step, self.chains = tick.names[node], step, chains

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        place, change = (self.node, partition), Change()
        state = ledger.borrow(attempt.client, self.parts, place, self.chains[partition])
        yield from batched(self.step.load()(state.table, change, inputs[0]))
        change.chain, change.keys = state.record(attempt.client, change.keys), {}
        ledger.give_back(state, place)
        yield [change]


class StoreBoth:
    """The value is the output's payloads, and the `Change`."""

    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        changes = []

        def output() -> Iterator[bytes]:
            for batch in batches:
                if isinstance(batch, list) and isinstance(batch[0], Change):
                    changes.append(batch[0])
                else:
                    yield frames.encode(batch)

        return Ended(value=(store_frames(attempt.client, output(), freeable=True), changes[0]))


class Stateful(Node):
    def __init__(self, parent: Node, partitions: int | None) -> None:
        super().__init__(parent)
        self.partitions = partitions

    def chains(self, tick: Tick) -> list[Chain]:
        """The first batch fixes how many partitions the state has."""
        return tick.state(self).chains or [[]] * (self.partitions or tick.session.parallelism)

    def apply(
        self, tick: Tick, divided: Operator, step: Callable[..., Iterable[Any]]
    ) -> tuple[Dataset[Any] | None, list[Change]]:
        session = tick.session
        operator = Apply(tick, self, divided, session.capture(step), self.chains(tick))
        results = session.run(Stage(operator, StoreBoth(), self.kind), self.kind)
        payloads, changes = zip(*map(session.value_of, results), strict=True)
        every = list(chain(*payloads))
        if not every:
            return None, list(changes)
        small = sum(payload.size for payload in every) < _ONE_PARTITION
        stored = Stored(self.kind, [every] if small else [p for p in payloads if p], "")
        session.holdings.tie(stored, every)
        return reading.from_operator(session, stored), list(changes)


@dataclass(frozen=True)
class _Update:
    function: Callable[[Any, list[Any], Any], tuple[Any, Iterable[Any]]]
    name: str

    def __call__(
        self, table: dict[Any, Any], change: Change, batches: Iterator[Batch]
    ) -> Iterator[Any]:
        groups: dict[Any, list[Any]] = {}
        for batch in map(pairs, batches):
            for key, value in zip(with_one_nan(batch.keys), batch.values, strict=True):
                groups.setdefault(key, []).append(value)
        change.keys = dict.fromkeys(groups)
        with Culprit(list(groups.items()), self.name) as each:
            for key, values in each:
                state, records = self.function(key, values, table.get(key))
                yield from records
                if state is None:
                    table.pop(key, None)
                else:
                    table[key] = state


class KeyedState(Stateful):
    kind = "keyed state"
    shape = "keyed state"

    def __init__(
        self, parent: Node, function: Callable[..., Any], name: str, partitions: int | None
    ) -> None:
        super().__init__(parent, partitions)
        self.step = _Update(function, name)

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        if inputs[0] is None:
            return None
        divided = shuffles.by_key(inputs[0]._plan(), len(self.chains(tick)), self.kind)
        output, changes = self.apply(tick, divided, self.step)
        tick.keep(self, Saved([change.chain for change in changes]))
        return output
