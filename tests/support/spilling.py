"""Make any dataset's records pass through the disk, and check that they did."""

from contextlib import contextmanager
from functools import partial
from itertools import takewhile

from shoal.runtime.sorting import Sort

CRAMPED = {"memory": "1KB"}
# One record that holds it is past a cramped job's budget.
BULK = "bulk" * 150


def held(dataset):
    """The same partitions, after a sort within each of their tasks that spills in a cramped job."""
    return dataset.key_by(lambda _: BULK)._derive(partial(Sort, ascending=True))


def spilled(attempts):
    return sum(attempt["bytes_spilled"] for attempt in attempts)


@contextmanager
def attempts_made(cluster):
    """A list that is filled at the end with the attempts of the jobs that began meanwhile."""
    earlier, attempts = {job["id"] for job in cluster.get("/jobs", limit=1)["items"]}, []
    yield attempts
    for job in takewhile(lambda job: job["id"] not in earlier, cluster.get("/jobs")["items"]):
        attempts += cluster.attempts(job["id"])
