"""Quicker ways than a dict to add up each key's values, for the batches that allow them."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import chain
from operator import add
from types import FunctionType
from typing import Any

from shoal.runtime import origins
from shoal.runtime.batches import Batch, Pairs, origin_of
from shoal.runtime.dense_sums import DenseSums
from shoal.runtime.memory import Buffer
from shoal.runtime.text_counts import TextCounts

_ADDITION = (lambda a, b: a + b).__code__


def is_addition(merge: Any) -> bool:
    """`operator.add`, or a function whose whole body is `a + b`."""
    if type(merge) is not FunctionType:
        return merge is add
    code = merge.__code__
    return (code.co_code, code.co_argcount, code.co_kwonlyargcount) == (_ADDITION.co_code, 2, 0)


class Ones:
    """To add up pairs of a text and 1 is to count the texts."""

    def __init__(self, buffer: Buffer) -> None:
        self._counts = TextCounts(buffer)
        self.fits, self.drain = self._counts.fits, self._counts.drain

    @staticmethod
    def keys_of(batch: Batch) -> list[Any]:
        """No keys, unless every value is the whole number 1 and the first key is text."""
        items = zip(batch.keys, batch.values, strict=True) if isinstance(batch, Pairs) else batch
        one, keys = 1, []
        with suppress(TypeError, ValueError):
            keys = [key for key, value in items if value is one]
        return keys if len(keys) == len(batch) and type(keys[0]) is str else []

    def add(self, batch: Batch) -> bool:
        return bool(keys := self.keys_of(batch)) and self._counts.add(keys)


def while_taken(
    sums: DenseSums | Ones, batches: Iterator[Batch]
) -> Generator[Pairs, None, Iterator[Batch]]:
    """The sums of the batches up to the first that is refused. Returns that one and the rest."""
    for batch in batches:
        if not sums.add(batch):
            origin = origin_of(batch)
            yield from sums.drain()
            return chain([origins.mark(batch, origin)], batches)
        if not sums.fits():
            yield from sums.drain()
    yield from sums.drain()
    return batches
