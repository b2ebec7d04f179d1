"""Gives each id a number, so that all later work is on whole numbers.

Partitions are ranges of ids, chosen to hold equally many ends of links. Numbers follow the order
of ids, so the smallest number of a set belongs to its smallest id.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from shoal.dataset.pieces import DRIVER, Pieces, Sent, Source
from shoal.graph import ids
from shoal.graph.arrays import Array, joined, spans
from shoal.graph.links import Links, all_weights
from shoal.runtime.partitioners import by_target

_SAMPLES = 128
# Below this, one more task in each round costs more than it saves.
_FEWEST_LINKS = 20_000


class Edges(NamedTuple):
    sources: Array
    targets: Array
    weights: Array | None

    def take(self, index: Array | slice) -> "Edges":
        weights = None if self.weights is None else self.weights[index]
        return Edges(self.sources[index], self.targets[index], weights)

    def flipped(self) -> "Edges":
        return Edges(self.targets, self.sources, self.weights)

    @classmethod
    def concatenate(cls, parts: list["Edges"]) -> "Edges":
        weights = None
        if any(part.weights is not None for part in parts):
            weights = joined(all_weights(part.sources, part.weights) for part in parts)
        return cls(joined(p.sources for p in parts), joined(p.targets for p in parts), weights)


@dataclass(frozen=True)
class Space:
    """How the ids of one kind are divided: the first id and the first number of each partition."""

    bounds: list[Any]
    offsets: Array

    @property
    def count(self) -> int:
        return int(self.offsets[-1])

    def size_of(self, partition: int) -> int:
        return int(self.offsets[partition + 1] - self.offsets[partition])

    def divide(self, numbers: Array) -> Iterator[tuple[int, Array]]:
        """Each partition that has some of these numbers, with their positions."""
        order, owners = by_target(np.searchsorted(self.offsets[1:], numbers, "right"))
        return ((owner, order[start:end]) for owner, start, end in owners)

    def divide_sorted(self, numbers: Array) -> Iterator[tuple[int, slice]]:
        return spans(np.searchsorted(numbers, self.offsets).tolist())


@dataclass(frozen=True)
class _Survey:
    partition: int
    size: int
    whole_numbers: list[bool]
    # For each space, ids with the number of ends that each stands for.
    samples: list[list[tuple[Any, int]]]
    negative: tuple[Any, ...] | None
    unclear: dict[Any, Any] | None


class Numbering:
    """`ids[space]` has each partition's ids; `edges` has the links, in no particular place."""

    def __init__(self, links: Pieces, spaces: int, partitions: int | None, most: int) -> None:
        """Without `partitions`, it chooses enough for each to have about `most` links at most."""
        links = links.cache()
        surveys: list[_Survey] = links.map("", _survey).collect("read links")
        total = sum(survey.size for survey in surveys)
        spread = min(links.session.parallelism, total // _FEWEST_LINKS)
        self.partitions = count = partitions or max(1, spread, -(-total // most))
        # The first record with a negative weight.
        self.negative = next((survey.negative for survey in surveys if survey.negative), None)
        self.unclear = next((survey.unclear for survey in surveys if survey.unclear), None)
        bounds = [_bounds([survey.samples[s] for survey in surveys], count) for s in range(spaces)]
        whole = [all(survey.whole_numbers[s] for survey in surveys) for s in range(spaces)]
        chunks = np.bincount([survey.partition for survey in surveys], minlength=links.partitions)
        ask = partial(_ask, list(accumulate(chunks.tolist(), initial=0)), bounds, whole)
        dealt, *asked = links.exchange("divide ids", ask, widths=[count] * (1 + spaces))
        answers, *self.ids = asked[0].exchange(
            "number ids", partial(_answer, count), *asked[1:], widths=[count] * (1 + spaces)
        )
        offsets = np.cumsum([[0] * spaces, *answers.reports("number ids")], axis=0)
        links.evict()
        self.spaces = [Space(bounds[s], offsets[:, s].copy()) for s in range(spaces)]
        self.edges = dealt.map("", partial(_numbered, self.spaces), answers)

    def look_up(self, numbers: Pieces) -> Pieces:
        """For one array of numbers in each partition, the array of their ids."""
        widths, space = [self.partitions], self.spaces[0]
        (asked,) = numbers.exchange("look up ids", partial(_ask_ids, space), widths=widths)
        (answers,) = asked.exchange("look up ids", _tell_ids, self.ids[0], widths=widths)
        return numbers.map("", _told_ids, answers)


def _survey(partition: int, chunks: Source) -> Iterator[_Survey]:
    for chunk in chunks:
        ends = [chunk.sources, chunk.targets]
        if len(chunk.names) == 1:
            ends = [joined(ends) if len(chunk.sources) else np.arange(len(chunk.names[0]))]
        stride = 1 + len(ends[0]) // _SAMPLES
        samples = [
            [(name, stride) for name in names[places[::stride]].tolist()]
            for names, places in zip(chunk.names, ends, strict=True)
        ]
        negative = None
        if chunk.weights is not None and (chunk.weights < 0).any():
            negative = chunk.record((chunk.weights < 0).argmax())
        whole = [names.dtype != object for names in chunk.names]
        size = len(chunk.sources) or len(chunk.names[0])
        yield _Survey(partition, size, whole, samples, negative, chunk.unclear)


def _bounds(samples: list[list[tuple[Any, int]]], partitions: int) -> list[Any]:
    ordered = sorted((s for some in samples for s in some), key=lambda s: ids.order_key(s[0]))
    passed = np.cumsum([weight for _, weight in ordered])
    if not ordered:
        return [0] * (partitions - 1)
    places = np.searchsorted(passed, passed[-1] * np.arange(1, partitions) / partitions)
    return [ordered[place][0] for place in places]


def _ask(
    firsts: list[int], bounds: list[list[Any]], whole: list[bool], partition: int, chunks: Source
) -> Sent:
    """Chunks are dealt out evenly, because an input partition may be of any size."""
    for number, chunk in enumerate(chunks, firsts[partition]):
        for space, names in enumerate(chunk.names):
            for owner, span in spans(ids.cuts(names, bounds[space])):
                asked = names[span] if whole[space] else names[span].astype(object)
                yield 1 + space, owner, (number, asked)
        yield 0, number % (len(bounds[0]) + 1), (number, replace(chunk, names=[]))


def _answer(partitions: int, partition: int, *spaces: Source) -> Sent:
    sizes = []
    for space, source in enumerate(spaces):
        asked = list(source)
        names, places = ids.distinct(joined(some for _, some in asked))
        for index, span in spans(accumulate((len(some) for _, some in asked), initial=0)):
            number = asked[index][0]
            yield 0, number % partitions, (number, space, partition, places[span])
        yield 1 + space, partition, names
        sizes.append(len(names))
    yield DRIVER, 0, sizes


def _numbered(
    spaces: list[Space], partition: int, chunks: Source, answers: Source
) -> Iterator[Edges]:
    numbers = defaultdict(list)
    for number, space, owner, places in answers:
        numbers[number, space].append(places + spaces[space].offsets[owner])
    chunk: Links
    for number, chunk in chunks:
        tables = [joined(numbers.pop((number, space), [])) for space in range(len(spaces))]
        yield Edges(tables[0][chunk.sources], tables[-1][chunk.targets], chunk.weights)


def _ask_ids(space: Space, partition: int, numbers: Source) -> Sent:
    wanted, _ = ids.distinct(numbers.first())
    for owner, span in space.divide_sorted(wanted):
        yield 0, owner, (partition, wanted[span] - space.offsets[owner])


def _tell_ids(partition: int, asked: Source, own: Source) -> Sent:
    names = own.first()
    return ((0, asker, names[slots]) for asker, slots in asked)


def _told_ids(partition: int, numbers: Source, answers: Source) -> Iterator[Array]:
    yield joined(answers)[ids.distinct(numbers.first())[1]]
