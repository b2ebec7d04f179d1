"""Run the queries of `shoal sql`, and print their rows."""

import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from rich.cells import cell_len

from shoal.cli.listing import printable
from shoal.context.context import Context
from shoal.dataset import Dataset, results
from shoal.errors import Error, JobError
from shoal.formats.columns import to_batch
from shoal.formats.csv.writing import CsvWriter
from shoal.formats.json_writing import encoder
from shoal.protocol import limits
from shoal.runtime.batches import Batch, Pairs, rows
from shoal.sql import files
from shoal.sql.query import QueryStep, sql
from shoal.sql.statement import split


class Console:
    def __init__(
        self, sc: Context, paths: dict[str, Any], params: dict[str, Any], output: str
    ) -> None:
        self._sc, self._params, self._output = sc, params, output
        self._tables = {name: files.read(sc, path, None, {}) for name, path in paths.items()}

    def run(self, text: str) -> None:
        for query in split(text)[0] or [text]:
            dataset = sql(self._sc, query, self._params, self._tables)
            step = dataset._step
            names = step.schema.names if isinstance(step, QueryStep) else ["plan"]
            if self._output == "json":
                _print_json(dataset)
            elif self._output == "csv":
                _print_csv(dataset, names)
            elif isinstance(step, QueryStep):
                _print_table(dataset, names)
            else:
                print(*(printable(row["plan"]) for row in dataset.collect()), sep="\n")
            sys.stdout.flush()

    def prompt(self) -> None:
        from prompt_toolkit import PromptSession

        print(f"End each query with ; and leave with Ctrl-D. The job is at {self._sc.url}")
        session: PromptSession[str] = PromptSession()
        text = ""
        while True:
            try:
                text += session.prompt("  ...> " if text else "shoal> ") + "\n"
                if not text.strip() or split(text)[1]:
                    complete, text = text, ""
                    if complete.strip():
                        self.run(complete)
            except EOFError:
                return
            except KeyboardInterrupt:
                text = ""
            except JobError:
                raise
            except Error as error:
                print(f"error: {error}", file=sys.stderr)


def _batches(dataset: Dataset[Any]) -> Iterator[Batch]:
    return results.streamed(dataset._session, dataset._plan())


def _print_json(dataset: Dataset[Any]) -> None:
    before = b"["
    for batch in filter(len, _batches(dataset)):
        sys.stdout.buffer.write(before + encoder.encode(rows(batch))[1:-1])
        before = b","
    sys.stdout.buffer.write(b"]\n" if before == b"," else b"[]\n")


def _print_csv(dataset: Dataset[Any], names: list[str]) -> None:
    batches = _batches(dataset)
    with CsvWriter(tuple(names)).open(sys.stdout.buffer) as write:
        for batch in batches:
            is_python = isinstance(batch, list | Pairs)
            write(to_batch(rows(batch), names, or_text=True) if is_python else batch)


def _print_table(dataset: Dataset[Any], names: list[str]) -> None:
    records = dataset.take(limits.SQL_PAGE_ROWS + 1)
    shown = records[: limits.SQL_PAGE_ROWS]
    columns = []
    for name in names:
        values = [record[name] for record in shown]
        texts = [printable(name), *("NULL" if v is None else printable(v) for v in values)]
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * width)
        gaps = [" " * (width - cell_len(text)) for text in texts]
        numbers = any(type(value) in (int, float, Decimal) for value in values)
        columns.append(map(str.__add__, *((gaps, texts) if numbers else (texts, gaps))))
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())
    if len(records) > len(shown):
        print(f"these are the first {len(shown):,} rows; --format csv prints all", file=sys.stderr)
