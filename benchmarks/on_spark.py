"""The workloads on PySpark, in local mode."""

import os
import sys
from operator import add

from pyspark.sql import SparkSession

from benchmarks import functions as f


class Engine:
    def __init__(self, data, slots):
        os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
        settings = {
            "spark.driver.memory": "6g",
            "spark.sql.shuffle.partitions": str(2 * slots),
            "spark.ui.showConsoleProgress": "false",
        }
        self.data = data
        self.spark = (
            SparkSession.builder.master(f"local[{slots}]").config(map=settings).getOrCreate()
        )
        self.sc = self.spark.sparkContext
        self.sc.setLogLevel("ERROR")

    def lines(self, name, partitions=None):
        return self.sc.textFile(f"{self.data}/{name}", partitions)

    def tiny(self, out):
        pairs = self.sc.parallelize(range(8), 2).map(lambda x: (x % 2, x))
        return [total for _, total in sorted(pairs.reduceByKey(add).collect())]

    def tasks(self, out):
        return self.sc.parallelize(range(500), 500).map(lambda x: x + 1).sum()

    def wordcount(self, out):
        words = self.lines("text.txt").flatMap(lambda line: line.split())
        return words.map(lambda word: (word, 1)).reduceByKey(add).count()

    def sort(self, out):
        self.lines("records.txt").sortBy(lambda line: line[:10]).saveAsTextFile(out)
        return f.bytes_written(out)

    def sessionize(self, out):
        times = self.lines("events.jsonl").map(f.user_and_time).groupByKey()
        return times.mapValues(f.count_sessions).values().sum()

    def join(self, out):
        orders = self.lines("orders.csv").map(f.buyer_and_cents)
        joined = orders.join(self.lines("customers.csv").map(f.buyer_and_region))
        by_region = joined.map(lambda pair: (pair[1][1], pair[1][0]))
        return max(by_region.reduceByKey(add).values().collect())

    def pagerank(self, out):
        links = self.lines("edges.txt", 2).map(f.parse_edge).groupByKey(2).mapValues(list).cache()
        ranks = links.mapValues(lambda _: 1.0)
        for _ in range(f.ROUNDS):
            sent = links.join(ranks, 2).flatMap(lambda pair: f.spread(*pair[1]))
            ranks = sent.reduceByKey(add, 2).mapValues(lambda total: 0.15 + 0.85 * total)
        highest = ranks.values().max()
        links.unpersist()
        return round(highest, 3)

    def sql_join(self, out):
        orders = self.spark.read.csv(
            f"{self.data}/orders.csv", "id long, customer string, cents long"
        )
        customers = self.spark.read.csv(
            f"{self.data}/customers.csv", "customer string, region string"
        )
        orders.createOrReplaceTempView("o")
        customers.createOrReplaceTempView("c")
        return max(row.s for row in self.spark.sql(f.JOIN_QUERY).collect())

    def sql_wordcount(self, out):
        lines = self.spark.read.text(f"{self.data}/text.txt")
        words = lines.selectExpr("explode(split(value, ' ')) word")
        return len(words.groupBy("word").count().collect())

    def sql_sessionize(self, out):
        events = self.spark.read.json(f"{self.data}/events.jsonl", "user string, ts long")
        events.createOrReplaceTempView("e")
        return self.spark.sql(f.SESSION_QUERY).first()[0]
