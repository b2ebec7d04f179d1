"""Results wait in the cluster's storage only for as long as a driver may ask for them."""

import os

import pytest

import shoal
from tests.dataset.test_iteration import stored_payloads


def blobs(sc, partitions):
    """Each partition is too large to travel inside its task's report."""
    return sc.range(partitions, partitions=partitions).map(lambda _: os.urandom(50_000))


def test_a_loop_keeps_only_the_partitions_that_it_is_at(sc, cluster):
    sc.range(1).count()
    before = stored_payloads(cluster, sc.job_id)
    waiting = [stored_payloads(cluster, sc.job_id) - before for _ in blobs(sc, 12)]
    assert (len(waiting), max(waiting)) == (12, 2)
    assert stored_payloads(cluster, sc.job_id) == before


def test_a_collect_and_a_loop_that_is_left_early_keep_nothing(sc, cluster):
    sc.range(1).count()
    before = stored_payloads(cluster, sc.job_id)
    next(iter(blobs(sc, 3)))
    assert len(blobs(sc, 3).collect()) == 3
    assert stored_payloads(cluster, sc.job_id) == before


def test_a_collect_that_is_refused_keeps_nothing(cluster):
    with cluster.connect(max_collect="1MB") as sc:
        sc.range(1).count()
        before = stored_payloads(cluster, sc.job_id)
        with pytest.raises(shoal.UsageError, match="max_collect"):
            blobs(sc, 24).collect()
        sc.range(1).count()
        assert stored_payloads(cluster, sc.job_id) == before


def test_two_loops_over_equal_records_do_not_free_each_others(sc):
    same = sc.range(4, partitions=4).map(lambda _: bytes(range(256)) * 200)
    assert [one == other for one, other in zip(same, same, strict=True)] == [True] * 4


def test_a_restarted_driver_is_given_the_records_that_it_has_read(cluster, tmp_path):
    source = """
        import os, pathlib

        def main(sc, note: str):
            blobs = sc.range(6, partitions=6).map(lambda _: os.urandom(50_000))
            starts, first = b"".join(blob[:8] for blob in blobs), pathlib.Path(note)
            if not first.exists():
                first.write_bytes(starts)
                blobs.count()
                os._exit(1)
            return len(starts), first.read_bytes() == starts
    """
    job = cluster.run(source, note=tmp_path / "note")
    assert job["result"] == [48, True], job["error"]
