"""Time TPC-H queries on Spark SQL, in the peers' own Python. Prints their seconds as JSON."""

import json
import sys
import time

from benchmarks import tpch_inputs
from benchmarks.on_spark import Engine


def main(data, slots, runs, *numbers):
    spark = Engine(data, int(slots)).spark
    for table in tpch_inputs.TABLES:
        spark.read.parquet(f"{data}/{table}.parquet").createOrReplaceTempView(table)
    queries, seconds = tpch_inputs.queries(), {}
    spark.sql("select count(*) from lineitem where l_quantity > 0").collect()
    for number in numbers * int(runs):
        started = time.perf_counter()
        spark.sql(queries[int(number)]).collect()
        seconds.setdefault(number, []).append(time.perf_counter() - started)
    print(json.dumps({number: min(times) for number, times in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
