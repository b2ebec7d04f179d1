"""Run seeded, generated queries with splitting forced, and compare each answer with DuckDB's."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

import shoal
from benchmarks.agreement import difference
from benchmarks.sql_generator import SIZES, Generator, write_tables


def reference(folder, names):
    connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    for name in names:
        connection.read_parquet(str(Path(folder, f"{name}.parquet"))).create(name)
    return connection


def is_split(dataset):
    """Whether it ran in several tasks, with no step left to one for being unsplittable."""
    plan = dataset._step.lines
    several = any(line.endswith(" tasks") for line in plan if line.startswith("Stage"))
    return several and not any("cannot be split" in line for line in plan)


def run(sc, folder, seeds):
    """The wrong answers, and how many of the queries were split."""
    write_tables(folder, seeds[0])
    duck = reference(folder, SIZES)
    tables = {name: sc.read_parquet(folder / f"{name}.parquet") for name in SIZES}
    wrong, split = [], 0
    for seed in seeds:
        text, ordered = Generator(seed).query()
        try:
            dataset = sc.sql(text, **tables)
            problem = difference(dataset.collect(), duck.sql(text).fetchall(), ordered=ordered)
            split += is_split(dataset)
        except shoal.Error as error:
            problem = str(error)
        if problem:
            wrong.append(f"seed {seed}: {text}\n  {problem}")
    return wrong, split


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sql_generated", description=__doc__)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    wrong, split, seeds = [], 0, range(arguments.seed, arguments.seed + arguments.queries)
    for turn, start in enumerate(range(0, len(seeds), 100)):
        options = {"sql_partitions": 2 + turn % 3, "sql_broadcast": (0, "32MB", 600, 0)[turn % 4]}
        with (
            shoal.connect(name="generated SQL", **options) as sc,
            tempfile.TemporaryDirectory() as d,
        ):
            found, count = run(sc, Path(d), seeds[start : start + 100])
        wrong, split = wrong + found, split + count
        for problem in found:
            print(problem, flush=True)
    print(f"{len(seeds)} queries, {len(wrong)} wrong, {split / len(seeds):.1%} split")
    sys.exit(bool(wrong) or split < 0.9 * len(seeds))


if __name__ == "__main__":
    main()
