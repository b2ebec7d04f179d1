"""The workloads on Shoal, through `connect()` to a running cluster."""

from operator import add

import shoal
from benchmarks import functions as f


class Engine:
    def __init__(self, data, slots):
        self.data = data
        self.sc = shoal.connect(name="benchmark")

    def lines(self, name, partitions=None):
        return self.sc.read_text(f"{self.data}/{name}", partitions)

    def tiny(self, out):
        pairs = self.sc.parallelize(range(8), 2).map(lambda x: (x % 2, x))
        return [total for _, total in sorted(pairs.reduce_by_key(add).collect())]

    def tasks(self, out):
        return self.sc.parallelize(range(500), 500).map(lambda x: x + 1).sum()

    def wordcount(self, out):
        words = self.lines("text.txt").flat_map(lambda line: line.split())
        return words.map(lambda word: (word, 1)).reduce_by_key(add).count()

    def wordcount_frequencies(self, out):
        return self.lines("text.txt").flat_map(str.split).frequencies().count()

    def sort(self, out):
        self.lines("records.txt").sort_by(lambda line: line[:10]).write_text(out)
        return f.bytes_written(out)

    def sessionize(self, out):
        times = self.lines("events.jsonl").map(f.user_and_time).group_by_key()
        return times.map_values(f.count_sessions).values().sum()

    def sessionize_json(self, out):
        events = self.sc.read_json(f"{self.data}/events.jsonl")
        times = events.map(lambda event: (event["user"], event["ts"])).group_by_key()
        return times.map_values(f.count_sessions).values().sum()

    def join(self, out):
        orders = self.lines("orders.csv").map(f.buyer_and_cents)
        joined = orders.join(self.lines("customers.csv").map(f.buyer_and_region))
        by_region = joined.map(lambda pair: (pair[1][1], pair[1][0]))
        return max(by_region.reduce_by_key(add).values().collect())

    def pagerank(self, out):
        links = (
            self.lines("edges.txt", 2).map(f.parse_edge).group_by_key(2).map_values(list).cache()
        )
        ranks = links.map_values(lambda _: 1.0)
        for _ in range(f.ROUNDS):
            sent = links.join(ranks, 2).flat_map(lambda pair: f.spread(*pair[1]))
            ranks = sent.reduce_by_key(add, 2).map_values(lambda total: 0.15 + 0.85 * total)
        highest = ranks.values().max()
        links.unpersist()
        return round(highest, 3)

    def pagerank_graph(self, out):
        graph = shoal.graph.Graph(self.lines("edges.txt").map(f.parse_edge))
        ranks = graph.pagerank(iterations=f.ROUNDS).values().stats()
        # The peers' ranks add up to the number of vertices, and these to 1.
        return round(ranks.max() * ranks.count(), 3)

    def sql_join(self, out):
        def read(name, **types):
            return self.sc.read_csv(f"{self.data}/{name}", columns=list(types), types=types)

        orders = read("orders.csv", id=int, customer=str, cents=int)
        customers = read("customers.csv", customer=str, region=str)
        return max(row["s"] for row in self.sc.sql(f.JOIN_QUERY, o=orders, c=customers).collect())

    def sql_wordcount(self, out):
        words = "select unnest(split(line, ' ')) word from lines"
        query = f"select word, count(*) from ({words}) group by word"
        return len(self.sc.sql(query, lines=self.lines("text.txt")).collect())

    def sql_sessionize(self, out):
        events = "read_json(?, columns = {user: 'VARCHAR', ts: 'BIGINT'})"
        query = f"with e as (from {events}) {f.SESSION_QUERY}"
        return self.sc.sql(query, [f"{self.data}/events.jsonl"]).collect()[0]["n"]
