"""A Streaming job as stages: map, combine, shuffle, sort, reduce and write."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, BinaryIO

from shoal.dataset import reading
from shoal.dataset.session import Session
from shoal.dataset.shuffles import by_key, shuffle
from shoal.dataset.writing import FileOutput
from shoal.formats import Piece, Writer
from shoal.formats.lines import LineReader
from shoal.hadoop.arguments import Streaming, link_name, parse
from shoal.hadoop.keys import KeyFields, Splitter
from shoal.hadoop.programs import Command
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs, records, rows
from shoal.runtime.narrow import MapStream
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Whole
from shoal.runtime.sorting import Sort
from shoal.storage.outputs import output_folder

_ALL_ACTIONS = (1 << 31) - 1


def run(session: Session, arguments: Sequence[str]) -> dict[str, int | float] | None:
    """Returns the counters that the programs reported."""
    job = parse(arguments)
    settings = job.properties
    folder = output_folder(job.output, session.cwd(), session.client)
    session.check_output(folder.target, folder.check)

    def step(name: str, parent: Operator, function: Callable[..., Any], *given: Any) -> Operator:
        captured = session.capture(partial(function, *given))
        return MapStream(session.new_operator(), name, parent, captured)

    def in_order(keyed: Operator) -> Operator:
        if settings.sort_by:
            keyed = step("", keyed, _reorder, settings.sort_by)
        return Sort(keyed, ascending=True)

    source = reading.read_files(session, "input", _Chunks(), job.inputs, settings.mappers)._plan()
    lines = step("mapper", source, _map, _command(job, job.mapper, is_map=True))
    splitter = settings.map_output
    if settings.reducers:
        keyed = step("", lines, _key, splitter)
        if job.combiner:
            combiner = _command(job, job.combiner, is_map=True)
            lines = step("combiner", in_order(keyed), _reduce, combiner)
            # It writes lines as it reads them: with the separator that a reducer gets.
            is_plain = splitter.separator == splitter.joiner
            again = splitter if is_plain else Splitter(splitter.joiner, 1, splitter.joiner)
            keyed = step("", lines, _key, again)
        if settings.reducers == 1:
            keyed = shuffle(keyed, Whole(), "shuffle")
        else:
            place = session.capture(settings.partition_by.hash) if settings.partition_by else None
            keyed = by_key(keyed, settings.reducers, "shuffle", place)
        lines = step("reducer", in_order(keyed), _reduce, _command(job, job.reducer, is_map=False))
        last = settings.reduce_output
        splitter = last if job.reducer else replace(last, separator=splitter.joiner)
    output = FileOutput(session, folder, compression=settings.compression)
    output.write(lines, _LineWriter(splitter), "output")
    return session.client.counters(_ALL_ACTIONS) or None


def _command(job: Streaming, words: list[str], *, is_map: bool) -> Command:
    facts = {
        "mapreduce.job.reduces": str(job.properties.reducers),
        "mapreduce.input.fileinputformat.inputdir": ",".join(job.inputs),
        "mapreduce.output.fileoutputformat.outputdir": job.output,
    }
    variables = {re.sub(r"\W", "_", k): v for k, v in (facts | job.properties.given).items()}
    archives = list(map(link_name, job.archives))
    return Command(words, is_map, variables | job.variables, archives, job.properties.checks_exit)


class _Chunks(LineReader):
    """Each record is a piece and some whole lines of it, undecoded."""

    def read(self, piece: Piece) -> Iterator[list[tuple[Piece, bytes]]]:
        for _, chunk in self.chunks(piece):
            yield [(piece, chunk if chunk.endswith(b"\n") else chunk + b"\n")]


def _map(
    mapper: Command, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    """One process for each piece, so that its variables can name the file."""

    def counted(chunks: Iterator[tuple[Piece, bytes]]) -> Iterator[bytes]:
        for _, chunk in chunks:
            attempt.metrics.records_in += chunk.count(b"\n") - 1
            yield chunk

    piece = None
    for piece, chunks in groupby(records(batches), itemgetter(0)):
        facts = {"file": piece.file.path, "start": piece.start, "length": piece.stop - piece.start}
        prefixes = ("mapreduce_map_input_", "map_input_")
        variables = {prefix + k: str(v) for prefix in prefixes for k, v in facts.items()}
        yield from mapper.run(attempt, counted(chunks), variables)
    if piece is None and partition == 0:
        yield from mapper.run(attempt, ())


def _key(
    splitter: Splitter, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    return (Pairs(splitter.keys(lines), splitter.rejoined(lines)) for lines in map(rows, batches))


def _reorder(
    fields: KeyFields, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    return (Pairs(list(map(fields.order, b.keys)), b.values) for b in map(pairs, batches))


def _reduce(
    reducer: Command, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    return reducer.run(attempt, map(_joined, map(rows, batches)))


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join(chain(lines, [b""]))


class _LineWriter(Writer):
    def __init__(self, splitter: Splitter) -> None:
        self.splitter = splitter

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[list[bytes]], Any]]:
        yield lambda lines: file.write(_joined(self.splitter.rejoined(lines)))
