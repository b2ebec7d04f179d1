"""Time each reader and writer beside PySpark's, on large files and on 10,000 small ones.

Readers give the sum of one column through a Python function, as a dataset program would. Writers
start from a Parquet file, or for text from a text file.
"""

import argparse
import gzip
import importlib
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from operator import itemgetter
from pathlib import Path

KINDS = ("text", "csv", "json", "parquet")
FOLDERS = {"text": "json"}
SMALL_FILES = 10_000
GZIP_FILES = 4


def make(folder, events, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyarrow import csv

    with open(events) as file:
        lines = list(islice(file, rows))
    table = pa.Table.from_pylist(list(map(json.loads, lines)))
    for size, count, each in [("large", 1, len(lines)), ("small", SMALL_FILES, 10)]:
        for kind in KINDS[1:]:
            (folder / size / kind).mkdir(parents=True)
        for number in range(count):
            part, text = (
                table.slice(number * each, each),
                lines[number * each : (number + 1) * each],
            )
            (folder / f"{size}/json/{number}.jsonl").write_text("".join(text))
            csv.write_csv(part, folder / f"{size}/csv/{number}.csv")
            pq.write_table(
                part, folder / f"{size}/parquet/{number}.parquet", row_group_size=1 << 17
            )
    (folder / "large/gzip").mkdir()
    for number in range(GZIP_FILES):
        packed = gzip.compress("".join(lines[number::GZIP_FILES]).encode(), 6)
        (folder / f"large/gzip/{number}.jsonl.gz").write_bytes(packed)


class Shoal:
    def __init__(self, engine):
        self.sc = engine.sc

    def read(self, kind, path):
        return getattr(self.sc, f"read_{kind}")(path)

    def write(self, kind, source, out):
        records = self.read("text" if kind == "text" else "parquet", source)
        getattr(records, f"write_{kind}")(out)

    def others(self, source, out):
        rows, database = self.read("parquet", source), f"sqlite:///{out}/rows.db"
        by_day = rows.map(lambda row: row | {"day": row["ts"] % 7})
        return {
            "write parquet by key": lambda: by_day.write_parquet(f"{out}/days", partition_by="day"),
            "to_arrow": lambda: len(rows.to_arrow()),
            "map_batches": lambda: rows.map_batches(lambda batch: batch).count(),
            "map_reduce": lambda: rows.map_reduce(user_and_one, user_and_count).count(),
            "write database": lambda: rows.write_database(database, "events"),
            "read database": lambda: self.sc.read_database(database, "events").map(len).sum(),
        }


def user_and_one(row):
    yield row["user"], 1


def user_and_count(user, ones):
    yield user, sum(ones)


class Spark:
    def __init__(self, engine):
        self.spark = engine.spark

    def read(self, kind, path):
        if kind == "text" and "small" not in Path(path).parts:
            return self.spark.sparkContext.textFile(path)
        # Unlike `textFile` and `binaryFiles`, these put many small files in one task.
        if kind == "text":
            return self.spark.read.text(path).rdd.map(itemgetter(0))
        if kind == "files":
            return self.spark.read.load(path, "binaryFile").select("path", "content").rdd
        return self.spark.read.load(path, kind, header=True, inferSchema=True).rdd

    def write(self, kind, source, out):
        rows = self.spark.read.load(source, "text" if kind == "text" else "parquet")
        rows.write.save(out, kind, header=True)

    def others(self, source, out):
        """It reaches databases only through drivers that PySpark does not bring."""
        rows = self.spark.read.parquet(source)
        by_day = rows.rdd.map(lambda row: (*row, row["ts"] % 7)).toDF([*rows.columns, "day"])
        grouped = rows.rdd.flatMap(user_and_one).groupByKey()
        return {
            "write parquet by key": lambda: by_day.write.parquet(f"{out}/days", partitionBy="day"),
            "to_arrow": lambda: len(rows.toArrow()),
            "map_batches": lambda: rows.mapInArrow(lambda batches: batches, rows.schema).count(),
            "map_reduce": lambda: grouped.flatMap(lambda pair: user_and_count(*pair)).count(),
        }


def time_engine(name, folder, sizes):
    base = importlib.import_module(f"benchmarks.on_{name}").Engine(folder, 2)
    base.tiny(None)
    engine = {"shoal": Shoal, "spark": Spark}[name](base)

    def report(label, work, *arguments):
        started = time.perf_counter()
        answer = work(*arguments)
        print(json.dumps([label, time.perf_counter() - started, answer]), flush=True)

    def total(kind, path):
        measures = {"text": len, "files": lambda file: len(file[1])}
        measure = measures.get(kind, lambda row: row["ts"])
        return engine.read(kind, f"{folder}/{path}").map(measure).sum()

    for size in sizes:
        for kind in KINDS:
            report(f"read {kind}, {size}", total, kind, f"{size}/{FOLDERS.get(kind, kind)}")
        if size == "large":
            report("read text, gzip", total, "text", "large/gzip")
        else:
            report("read files, small", total, "files", "small/json")
    for kind in KINDS if "large" in sizes else ():
        source = f"{folder}/large/{FOLDERS.get(kind, 'parquet')}"
        with tempfile.TemporaryDirectory() as out:
            report(f"write {kind}", engine.write, kind, source, f"{out}/out")
    if "large" in sizes:
        with tempfile.TemporaryDirectory() as out:
            for label, work in engine.others(f"{folder}/large/parquet", out).items():
                report(label, work)


def main():
    from benchmarks.engines import ROOT, peers_python, shoal_cluster

    parser = argparse.ArgumentParser(prog="python -m benchmarks.formats", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the benchmark's inputs")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sizes", default="large,small")
    arguments = parser.parse_args()

    def measure(python, name, environment):
        call = f"time_engine({name!r}, {folder!r}, {arguments.sizes.split(',')!r})"
        command = [python, "-c", f"from benchmarks.formats import time_engine; {call}"]
        output = subprocess.check_output(command, env={**environment, "PYTHONPATH": str(ROOT)})
        return list(map(json.loads, output.splitlines()))

    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), arguments.data / "events.jsonl", arguments.rows)
        with shoal_cluster(1) as environment:
            ours = measure(sys.executable, "shoal", environment)
        theirs = measure(peers_python(), "spark", os.environ)
    print("| work | Shoal | Spark | × Spark |\n| --- | --- | --- | --- |")
    peer = {label: rest for label, *rest in theirs}
    for label, own, answer in ours:
        other, expected = peer.get(label, (math.nan, answer))
        print(f"| {label} | {own:.2f} | {other:.2f} | {other / own:.1f} |")
        if answer != expected:
            sys.exit(f"the answers for {label} differ: {answer} and {expected}")


if __name__ == "__main__":
    main()
