"""Datasets of Arrow batches from CSV, Parquet and JSON files.

Each first surveys its whole input for one schema, when an action or a planner first needs it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, cast

import pyarrow as pa

from shoal.dataset import Dataset
from shoal.dataset.base import check_partitions
from shoal.dataset.session import Session
from shoal.dataset.steps import Step, plan
from shoal.dataset.surveys import survey
from shoal.errors import InputError, UsageError
from shoal.formats.csv.dialect import Dialect
from shoal.formats.csv.rows import CsvRows
from shoal.formats.csv.survey import CsvSurvey
from shoal.formats.json import JsonReader
from shoal.formats.json_table import JsonColumns, JsonSurvey
from shoal.formats.key_folders import KeyFolders
from shoal.formats.line_table import LINES, LineColumn
from shoal.formats.parquet import ParquetReader, ParquetSurvey, merge_footers
from shoal.formats.schemas import unify
from shoal.formats.splits import divide
from shoal.formats.tables import Condition, TableReader
from shoal.formats.text import TextReader
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.operator import Operator
from shoal.runtime.table_scan import ReadTable
from shoal.storage.paths import InputFile


class TableStep(Step):
    """`outline` gives its columns without reading its rows. Types that need those are null."""

    def __init__(
        self, build: Callable[..., Operator], outline: Callable[[], pa.Schema], *parents: Step
    ) -> None:
        super().__init__(build, *parents, once=True)
        self.outline = outline


def as_table(
    session: Session, operator: Operator, schema: pa.Schema | None = None
) -> ReadTable | None:
    """For planners: the operator as a scan with a `schema`, a `size` and `select`, if it is one.

    JSON is surveyed for its columns unless `schema` gives them.
    """
    if isinstance(operator, ReadTable):
        return operator
    if isinstance(operator, ReadFiles) and type(operator.reader) is TextReader:
        reader = TableReader.of(LineColumn(operator.reader), LINES, KeyFolders())
        return ReadTable(operator.id, operator.name, reader, operator.shares)
    if not (isinstance(operator, ReadFiles) and isinstance(operator.reader, JsonReader)):
        return None
    if schema is None:
        finder = JsonSurvey(JsonColumns(operator.reader))
        found = survey(session, "find columns", finder, operator.shares)
        schema = finder.decide(found, operator.shares)
    reader = TableReader.of(JsonColumns(operator.reader, schema), schema, operator.reader.folders)
    return ReadTable(operator.id, operator.name, reader, operator.shares)


def read_csv(
    session: Session,
    files: list[InputFile],
    folders: KeyFolders,
    partitions: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    types: Any = None,
    delimiter: str | None = None,
    header: int | None = None,
    subheader: int | Literal["auto"] | None = None,
    footer: int | Literal["auto"] | None = None,
    ragged: bool = False,
    quotes: bool | Literal["escaped"] | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Dataset[dict[str, Any]]:
    if isinstance(columns, str) or (columns is not None and len(set(columns)) < len(columns)):
        raise UsageError(f"columns= is a list of different names, not {columns!r}")
    if not columns and (columns is not None or header == 0):
        raise UsageError("a file with no header needs columns=[…] to name its columns")
    if isinstance(types, list | tuple):
        if columns is None or len(columns) != len(types):
            raise UsageError("a list of types= needs as many columns=; or pass a dict")
        types = dict(zip(columns, types, strict=True))
    names = None if columns is None else tuple(columns)
    rows = CsvRows(encoding, Dialect(delimiter, names, header, subheader, footer, ragged, quotes))
    named, default = (dict(types), None) if isinstance(types, Mapping) else ({}, types)
    finder = CsvSurvey(rows, named, default, decimal)
    shares = divide(files, check_partitions(partitions), session.parallelism, rows.splits)
    id = session.new_operator()

    def build() -> Operator:
        findings = finder.without_reading() or survey(session, "find types", finder, shares)
        reader = finder.decide(findings)
        return ReadTable(id, "read_csv", TableReader.of(reader, reader.schema, folders), shares)

    def headers() -> pa.Schema:
        texts = CsvSurvey(rows, {}, str, decimal)
        whole = divide(files, None, session.parallelism, lambda file: False)
        found = texts.without_reading() or survey(session, "find columns", texts, whole, False)
        listed = [name for each in found for name in each.columns]
        listed += [key for key, _ in folders.types]
        return pa.schema({name.casefold(): (name, pa.null()) for name in listed}.values())

    return Dataset(session, TableStep(build, headers))


def read_parquet(
    session: Session,
    files: list[InputFile],
    folders: KeyFolders,
    partitions: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    filters: Iterable[Condition] = (),
) -> Dataset[dict[str, Any]]:
    if isinstance(columns, str):
        raise UsageError(f"columns= is a list of names, such as [{columns!r}]")
    wanted, conditions = None if columns is None else list(columns), list(filters)
    check_partitions(partitions)

    def build() -> Operator:
        whole = divide(files, None, session.parallelism, lambda file: False)
        footers = survey(session, "find columns", ParquetSurvey(), whole, False, merge_footers)
        schema = _unified([(footer.path, footer.schema) for footer in footers])
        reader = TableReader.of(ParquetReader(), schema, folders)
        if footers:
            reader = reader.select(wanted, conditions)
        expansion = sum(footer.size for footer in footers) / max(1, sum(f.size for f in files))
        kept = [file for file in files if reader.keeps(file)]
        shares = divide(kept, partitions, session.parallelism)
        return ReadTable(
            0, "read_parquet", reader, shares, expansion, sum(footer.rows for footer in footers)
        )

    step: TableStep = TableStep(build, lambda: cast(ReadTable, plan(step)).schema)
    return Dataset(session, step)


def _unified(schemas: list[tuple[str, pa.Schema]]) -> pa.Schema:
    merged = unify([])
    for path, schema in schemas:
        try:
            merged = merged if schema.equals(merged) else unify([merged, schema])
        except pa.ArrowException as error:
            raise InputError(f"the columns of {path} do not all fit one type: {error}") from None
    return merged
