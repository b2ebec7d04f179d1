"""Actions that bring some of the records to the driver."""

import pytest

import shoal


def failing_from(sc, bad):
    return sc.range(100, partitions=10).map(lambda n: n // (n < bad))


def test_take_sizes_its_waves_from_the_yield_so_far(sc, cluster):
    assert failing_from(sc, 20).take(12) == list(range(12))
    assert [attempt["partition"] for attempt in cluster.attempts(sc.job_id)] == [0, 1]


def test_take_needs_few_waves_when_the_yield_dries_up(sc, cluster):
    kept = sc.range(6400, partitions=64).filter(lambda n: n < 100 or n == 6399)
    assert kept.take(101) == [*range(100), 6399]
    assert len(cluster.get(f"/jobs/{sc.job_id}")["stages"]) <= 7


@pytest.mark.parametrize(("start", "n"), [(0, 25), (0, 41), (15, 1), (15, 7), (55, 12)])
def test_take_fails_only_on_a_record_that_it_needs(cluster, start, n):
    with cluster.connect(retries=0) as sc:
        numbers = failing_from(sc, start + n).filter(lambda number: number >= start)
        assert numbers.take(n) == list(range(start, start + n))
        with pytest.raises(shoal.TaskError, match=f"record:  {start + n}\n"):
            numbers.take(n + 1)


def test_a_loop_gets_the_partitions_before_one_that_fails(cluster):
    seen = []
    with cluster.connect(retries=0) as sc, pytest.raises(shoal.TaskError, match="record:  20"):
        seen.extend(failing_from(sc, 20))
    assert seen == list(range(20))


@pytest.mark.parametrize("partitions", [1, 8])
def test_only_a_result_past_max_collect_is_refused(cluster, partitions):
    """A thousand of these records are most of the limit."""
    with cluster.connect(max_collect="1MB") as sc:
        texts = sc.range(8000, partitions=partitions).map(lambda n: f"{n:0700}")
        for action in (texts.take, texts.top, texts.take_ordered):
            with pytest.raises(shoal.UsageError, match=f"{action.__name__} needs .* max_collect"):
                action(3000)
        with pytest.raises(shoal.UsageError, match=r"take_sample needs .* max_collect"):
            texts.take_sample(False, 3000)
        late = texts.filter(lambda text: int(text) >= 1000)
        assert list(map(int, late.take(1200))) == list(range(1000, 2200))
        assert list(map(int, texts.top(1000))) == list(range(7999, 6999, -1))
        assert len(set(texts.take_sample(False, 1000))) == 1000
