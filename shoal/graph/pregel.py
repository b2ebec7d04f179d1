"""The loop of supersteps. Each is one shuffle, which carries both state and messages."""

import numbers
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from shoal.dataset import rounds
from shoal.dataset.pieces import DRIVER, Pieces, Sent, Source
from shoal.errors import UsageError
from shoal.graph.arrays import Array, joined
from shoal.graph.numbering import Numbering
from shoal.graph.vertices import Combiner, Superstep, Vertices, as_ufunc

_STATE, _MAIL = range(2)


@dataclass(frozen=True)
class Program:
    name: str
    # Takes the vertices, and then a source for each of `extras`.
    compute: Callable[..., None]
    combiner: Combiner | None = None
    aggregators: dict[str, Combiner] = field(default_factory=dict)
    max_supersteps: int | None = None
    # Called in the driver with the aggregators' values after each superstep.
    until: Callable[[dict[str, Any]], Any] | None = None
    extras: tuple[Pieces, ...] = ()


class _Tally(NamedTuple):
    active: int
    messages: int
    contributions: list[tuple[str, Array]]


def run(numbering: Numbering, layout: Pieces, program: Program) -> Pieces:
    """The array of each partition's values after the last superstep."""
    session, widths = layout.session, [numbering.partitions] * 2
    state = mail = layout.map("", _nothing)
    aggregated: dict[str, Any] = {}
    for number in count():
        step = Superstep(
            number, numbering.spaces[0], program.combiner, program.aggregators, aggregated
        )
        last = number + 1 == program.max_supersteps
        with rounds.in_round(session, number):
            if number and number % rounds.CHECKPOINT_EVERY == 0 and not last:
                state, mail = state.checkpoint(), mail.checkpoint()
            before = state
            state, mail = layout.exchange(
                program.name,
                partial(_superstep, program.compute, step, last),
                *(numbering.ids[0], state, mail, *program.extras),
                widths=widths,
            )
            tallies: list[_Tally] = state.reports(program.name)
            before.evict()
            aggregated = _aggregate(program.aggregators, tallies)
            active, messages = sum(t.active for t in tallies), sum(t.messages for t in tallies)
            numeric = {name: v for name, v in aggregated.items() if isinstance(v, numbers.Real)}
            rounds.plot(session, number, {"active": active, "messages": messages, **numeric})  # type: ignore[dict-item]
        if (program.until and program.until(aggregated)) or last or not (active or messages):
            break
    return state.map("", _values)


def _nothing(partition: int, source: Source) -> tuple[()]:
    return ()


def _superstep(
    compute: Callable[..., None],
    step: Superstep,
    last: bool,
    partition: int,
    layout: Source,
    names: Source,
    state: Source,
    mail: Source,
    *extras: Source,
) -> Sent:
    vertices = Vertices(step, partition, layout, names, mail)
    vertices.values, vertices._halted = state.first() or (np.zeros(len(vertices)), vertices._halted)
    if len(vertices):
        compute(vertices, *extras)
    values, halted = np.asarray(vertices.values), vertices._votes
    if values.shape[:1] != (len(vertices),):
        raise UsageError("`values` must stay an array with one element for each vertex")
    if not halted.all():
        halted |= ~vertices.active
    yield _STATE, partition, (values, halted)
    sent = 0
    for letters in () if last else vertices._outbox:
        for owner, letter in letters:
            sent += len(letter.recipients)
            yield _MAIL, owner, letter
    yield DRIVER, 0, _Tally(int((~halted).sum()), sent, vertices._contributions)


def _aggregate(aggregators: dict[str, Combiner], tallies: list[_Tally]) -> dict[str, Any]:
    parts = defaultdict(list)
    for tally in tallies:
        for name, value in tally.contributions:
            parts[name].append(value)
    return {
        name: as_ufunc(aggregators[name]).reduce(joined(values), keepdims=True).tolist()[0]
        for name, values in parts.items()
    }


def _values(partition: int, state: Source) -> Iterator[Array]:
    yield state.first()[0]
