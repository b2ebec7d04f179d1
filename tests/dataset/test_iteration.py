import sqlite3
from contextlib import closing
from operator import add

import pytest

import shoal


def stored_payloads(cluster, job):
    (database,) = cluster.home.glob("*.sqlite3")
    with closing(sqlite3.connect(database)) as connection:
        query = "select count(*) from jobs_payload where job_id = ?"
        return connection.execute(query, [job]).fetchone()[0]


def test_it_stops_when_the_condition_holds(sc):
    doubled = sc.range(1, 5).iterate(lambda d: d.map(lambda x: 2 * x), lambda _, d: d.sum() > 100)
    assert doubled.collect() == [16, 32, 48, 64]


def test_it_stops_when_the_change_is_within_tolerance(sc):
    halved = sc.parallelize([8.0]).iterate(
        lambda d: d.map(lambda x: x / 2), lambda old, new: old.sum() - new.sum(), tolerance=1
    )
    assert halved.collect() == [1.0]


def test_each_round_is_computed_once_and_keeps_its_partitioning(sc, cluster):
    pairs = sc.range(10).map(lambda x: (x, 0)).reduce_by_key(add, 2)
    counted = pairs.iterate(
        lambda d: d.join(pairs).map_values(lambda both: both[0] + 1), max_rounds=25
    )
    assert sorted(counted.collect()) == [(x, 25) for x in range(10)]
    tasks = [(a["stage"], a["partition"]) for a in cluster.attempts(sc.job_id)]
    assert len(tasks) == len(set(tasks))
    # A cache and a count in each round: a shuffle would be one stage more.
    assert len({stage for stage, _ in tasks}) <= 2 * 25 + 3


def test_old_checkpoints_and_broadcasts_are_freed(sc, cluster):
    def step(numbers):
        added = sc.broadcast([1] * 50_000)
        return numbers.map(lambda x: x + added.value[0])

    result = sc.range(40_000, partitions=2).iterate(step, max_rounds=12, checkpoint_every=2)
    assert result.sum() == sum(range(12, 40_012))
    assert stored_payloads(cluster, sc.job_id) <= 6


def test_a_broadcast_lasts_as_long_as_anything_that_reads_it(sc):
    captured = sc.range(1).map(lambda _, big=sc.broadcast([7] * 50_000): big.value[0])  # noqa: B008
    as_record = sc.parallelize([sc.broadcast([7] * 50_000)]).map(lambda big: big.value[0])
    sc.broadcast([7] * 50_000)
    sc.range(1).count()
    assert captured.collect() == as_record.collect() == [7]


def test_a_resumed_job_makes_a_freed_checkpoint_again(cluster, tmp_path):
    source = """
        from pathlib import Path

        def main(sc, mended: str):
            numbers = sc.range(40_000, partitions=2)
            for round in range(6):
                more = 10 if round == 3 and Path(mended).exists() else 1
                numbers = numbers.map(lambda x, more=more: x + more).checkpoint()
            assert Path(mended).exists()
            return numbers.max()
    """
    failed = cluster.run(source, mended=tmp_path / "mended")
    assert failed["state"] == "failed"
    (tmp_path / "mended").touch()
    resumed = cluster.api.post(f"/jobs/{failed['id']}/rerun", json={"resume": True}).json()
    assert cluster.ended(resumed["id"])["result"] == 39_999 + 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": lambda d: d}, "needs `until`"),
        ({"step": lambda d: d.count(), "max_rounds": 1}, "must return a dataset"),
        ({"step": lambda d: d, "until": lambda a, b: b}, "not a dataset"),
        ({"step": lambda d: d, "until": lambda a, b: 0.5}, "give `tolerance`"),
        ({"step": lambda d: d, "until": lambda a, b: float("nan"), "tolerance": 1}, "NaN"),
        ({"step": lambda d: d, "max_rounds": -1}, "at least 0"),
    ],
)
def test_a_loop_that_could_not_work_is_refused(sc, arguments, message):
    with pytest.raises(shoal.UsageError, match=message):
        sc.range(3).iterate(**arguments)
