"""Operators that call a user's function on each record.

They use loops, never the built-in `map`, which would take a `StopIteration` from user code for
the end of the batch. When a record fails, those before it go out first, so that it cannot fail a
`take` which never needed it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, repeat
from operator import length_hint
from typing import Any

from shoal.runtime import bad_records, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import (
    BATCH,
    Batch,
    Pairs,
    batched,
    is_lazy,
    next_length,
    next_step,
    origin_of,
    pairs,
    rows,
)
from shoal.runtime.capture import Captured
from shoal.runtime.failures import blame
from shoal.runtime.operator import Operator, UserOperator
from shoal.runtime.origins import Origin
from shoal.runtime.reuse import as_given, as_returned, iterating
from shoal.runtime.withholding import all_results

Function = Callable[[Any], Any]


class Narrow(UserOperator):
    """One user function over one parent."""

    def __init__(
        self, id: int, name: str, parent: Operator, function: Captured, *, keeps_keys: bool = False
    ) -> None:
        super().__init__(id, name, (parent,), hashed=keeps_keys and parent.hashed)
        self.function = function


class MapStream(Narrow):
    """For Shoal's own functions and front ends: `function(attempt, partition, batches)`."""

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        yield from self.function.load()(attempt, partition, inputs[0])


class Map(Narrow):
    """Subclasses say what the function is given, and what becomes of its results."""

    resumes_in_user_code = False

    def load(self) -> Function:
        return as_returned(self.function.load())

    def arguments(self, batch: Batch) -> tuple[Any, list[Any]]:
        """The batch in the shape that `output` wants, and what the function is called with."""
        listed = rows(batch)
        return listed, listed

    def call(self, function: Function, each: Iterator[Any], results: list[Any]) -> None:
        while length_hint(each) and (step := next_step(results)):
            for record in islice(each, step):
                results.append(function(record))

    def output(self, batch: Any, done: slice, results: list[Any], origin: Origin | None) -> Batch:
        return origins.mark(results, origins.shifted(origin, done.start))

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function, scope, length = self.load(), attempt.scopes.entered(), 1
        for batch, arguments in map(self.arguments, inputs[0]):
            origin, start = origin_of(batch), 0
            while start < len(arguments):
                # A short remainder would cost as much to pass on as a whole batch.
                stop = len(arguments) if start + 2 * length > len(arguments) else start + length
                each = iter(arguments if stop - start == len(arguments) else arguments[start:stop])
                error = None
                results: list[Any] = []
                scope.enter()
                try:
                    self.call(function, each, results)
                except Exception as raised:
                    error = raised
                stop -= length_hint(each) + (error is not None)
                length = next_length(length, results)
                if results:
                    yield self.output(batch, slice(start, stop), results, origin)
                if error is not None:
                    record = _record(batch, stop)
                    blame(error, self.function.name, record, origin, stop)
                    bad_records.set_aside(attempt, scope, record, error)
                start = stop + (error is not None)


def _record(batch: list[Any] | Pairs, index: int) -> Any:
    return (batch.keys[index], batch.values[index]) if isinstance(batch, Pairs) else batch[index]


class Filter(Map):
    def load(self) -> Function:
        function: Function = self.function.load()
        return function

    def call(self, function: Function, each: Iterator[Any], results: list[Any]) -> None:
        for record in each:
            if function(record):
                results.append(record)

    def output(self, batch: Any, done: slice, results: list[Any], origin: Origin | None) -> Batch:
        def source(index: int) -> int:
            places = iter(range(done.start, done.stop))
            found = (next(place for place in places if batch[place] is kept) for kept in results)
            return next(islice(found, index, None))

        return origins.mark(results, origins.through(origin, source))


class KeyBy(Map):
    def output(self, batch: Any, done: slice, results: list[Any], origin: Origin | None) -> Batch:
        return origins.mark(Pairs(results, batch[done]), origins.shifted(origin, done.start))


class MapValues(Map):
    def arguments(self, batch: Batch) -> tuple[Any, list[Any]]:
        columns = pairs(batch)
        return columns, columns.values

    def output(self, batch: Any, done: slice, results: list[Any], origin: Origin | None) -> Batch:
        return origins.mark(Pairs(batch.keys[done], results), origins.shifted(origin, done.start))


class FlatMap(Narrow):
    resumes_in_user_code = False

    def load(self) -> Function:
        function: Function = self.function.load()
        return function

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function, scope, length = self.load(), attempt.scopes.entered(), 1
        if attempt.client.briefing.options.max_bad_records:
            # A record that is set aside must give nothing, even if it fails halfway.
            function = partial(all_results, attempt, function)
        for batch in map(rows, inputs[0]):
            origin, each = origins.of(batch), iter(batch)
            while remaining := length_hint(each):
                start = len(batch) - remaining
                results: list[Any] = []
                ends: list[int] = []
                try:
                    scope.enter()
                    try:
                        rest = _expand(function, each, length, results, ends)
                    finally:
                        if results:
                            length = 1 if is_lazy(results[-1]) else next_length(length, results)
                            source = partial(_source, start, ends)
                            yield origins.mark(results, origins.through(origin, source))
                    if rest is not None:
                        last = origins.through(origin, partial(_source, start + len(ends), []))
                        scope.enter()
                        for more in batched(rest):
                            yield origins.mark(more, last)
                            scope.enter()
                except Exception as error:
                    index = start + len(ends)
                    blame(error, self.function.name, batch[index], origin, index)
                    bad_records.set_aside(attempt, scope, batch[index], error)


def _expand(
    function: Function, each: Iterator[Any], length: int, results: list[Any], ends: list[int]
) -> Iterator[Any] | None:
    """Fill a batch, noting where each record's results end. Returns any that are left over."""
    kind: type | None = None
    while length_hint(each) and (step := next_step(results)):
        for record in islice(each, step):
            result = function(record)
            if (type(result) is list or type(result) is tuple) and len(result) <= BATCH:
                results += result
            else:
                if type(result) is not kind:
                    kind, iterate = type(result), iterating(result)
                rest, before = iterate(result), len(results)
                results += islice(rest, length)
                if len(results) - before == length:
                    return rest
            ends.append(end := len(results))
            if end >= length:
                return None
    return None


def _source(start: int, ends: list[int], index: int) -> int:
    return start + bisect_right(ends, index)


class FlatMapValues(FlatMap):
    def load(self) -> Function:
        function = super().load()

        def each_with_key(pair: Any) -> Iterable[Any]:
            key, value = pair
            items = function(value)
            if type(items) is list and len(items) <= BATCH:
                return [(key, item) for item in items]
            return zip(repeat(key), as_given(items))

        return each_with_key
