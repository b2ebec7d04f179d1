"""The workloads on Dask, with one single-threaded worker process for each slot."""

from operator import add

from dask import bag
from distributed import Client

from benchmarks import functions as f


def _append(times, pair):
    times = times or []
    times.append(pair[1])
    return times


class Engine:
    def __init__(self, data, slots):
        self.data = data
        self.client = Client(
            n_workers=slots, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )

    def lines(self, name):
        return bag.read_text(f"{self.data}/{name}", blocksize="32MiB")

    def tiny(self, out):
        totals = bag.from_sequence(range(8), npartitions=2).foldby(lambda x: x % 2, add)
        return [total for _, total in sorted(totals.compute())]

    def tasks(self, out):
        return bag.from_sequence(range(500), npartitions=500).map(lambda x: x + 1).sum().compute()

    def wordcount(self, out):
        words = self.lines("text.txt").map(lambda line: line.split()).flatten()
        return words.frequencies().count().compute()

    def sessionize(self, out):
        times = self.lines("events.jsonl").map(f.user_and_time).foldby(0, _append, None, add)
        return times.map(lambda pair: f.count_sessions(pair[1])).sum().compute()

    def join(self, out):
        regions = self.lines("customers.csv").map(f.buyer_and_region).repartition(1)
        joined = self.lines("orders.csv").map(f.buyer_and_cents).join(regions, lambda pair: pair[0])
        totals = joined.foldby(lambda two: two[0][1], lambda sum_, two: sum_ + two[1][1], 0, add, 0)
        return totals.pluck(1).max().compute()

    def sql_join(self, out):
        from dask import dataframe

        names = ["id", "customer", "cents"]
        orders = dataframe.read_csv(f"{self.data}/orders.csv", names=names, blocksize="32MiB")
        customers = dataframe.read_csv(f"{self.data}/customers.csv", names=["customer", "region"])
        joined = orders.merge(customers, on="customer")
        return int(joined.groupby("region").cents.sum().max().compute())
