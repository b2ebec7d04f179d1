"""The coordinator, Redis and web die, and running jobs and connected clients carry on."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import until

JOB = """
    import pathlib, time

    def main(sc, gate: str):
        def hold(pair):
            pathlib.Path(gate, f"arrived-{time.time_ns()}").touch()
            while not pathlib.Path(gate, "open").exists():
                time.sleep(0.02)
            return pair[1]

        pairs = sc.range(100, partitions=4).map(lambda x: (0, x))
        return pairs.reduce_by_key(max, 1).map(hold).sum()
"""


def carries_on(cluster, gate, harm):
    """A job file and a connected client each have a task running when the harm comes."""

    def hold(pair):
        gate.hold()
        return pair[1]

    job_id = cluster.submit(JOB, gate=gate.folder)
    gate.wait_for(1)
    with cluster.connect() as sc, ThreadPoolExecutor() as threads:
        largest = sc.range(50, partitions=4).map(lambda x: (0, x)).reduce_by_key(max, 1)
        answer = threads.submit(largest.map(hold).sum)
        gate.wait_for(2)
        harm()
        gate.open()
        assert answer.result() == 49
        assert sc.range(4).sum() == 6
    assert cluster.ended(job_id)["result"] == 99
    for job in (job_id, sc.job_id):
        assert {attempt["cause"] for attempt in cluster.attempts(job)} == {"first"}


@pytest.mark.parametrize("name", ["coordinator", "redis", "web"])
def test_a_killed_server_costs_no_finished_work(cluster, gate, name):
    carries_on(cluster, gate, lambda: cluster.signal(name, signal.SIGKILL))


def test_a_frozen_coordinator_is_replaced(cluster, gate):
    frozen = cluster.described["pids"]["coordinator"]
    carries_on(cluster, gate, lambda: cluster.signal("coordinator", signal.SIGSTOP))
    assert cluster.described["pids"]["coordinator"] != frozen


def test_a_job_survives_the_death_of_the_whole_cluster(start_cluster, gate):
    cluster = start_cluster()
    job_id = cluster.submit(JOB, gate=gate.folder)
    gate.wait_for(1)
    cluster.process.kill()
    until(lambda: cluster.process.poll() is not None)
    restarted = start_cluster()
    gate.open()
    assert restarted.ended(job_id)["result"] == 99
