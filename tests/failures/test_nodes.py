"""Nodes die, freeze and lose their disks, and the answer stays the same."""

import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shoal
from tests.support.spilling import held
from tests.support.waiting import until


def holder_of(cluster, job_id, stage=1):
    attempts = cluster.attempts(job_id)
    return next(a["node"] for a in attempts if a["stage"] == stage and a["accepted"])


def sums(sc):
    seen = sc.counter("seen")
    pairs = sc.range(3000, partitions=6).map(lambda x: seen.add() or (x % 30, x))
    return pairs.reduce_by_key(lambda a, b: a + b, 3), seen


EXPECTED = {key: sum(range(key, 3000, 30)) for key in range(30)}


def kill(cluster, name):
    cluster.kill(name)


def wipe(cluster, name):
    shutil.rmtree(cluster.home / "nodes" / name / "scratch")


def corrupt(cluster, name):
    for path in (cluster.home / "nodes" / name / "scratch").glob("*/1/*"):
        data = bytearray(path.read_bytes())
        data[30] ^= 1
        path.write_bytes(data)


@pytest.mark.parametrize("harm", [kill, wipe, corrupt])
def test_only_lost_output_is_computed_again(sc, cluster, harm):
    totals, seen = sums(sc)
    assert totals.count() == 30
    victim = holder_of(cluster, sc.job_id)
    maps = [attempt for attempt in cluster.attempts(sc.job_id) if attempt["stage"] == 1]
    harm(cluster, victim)
    assert dict(totals.collect()) == EXPECTED
    assert seen.value == 3000
    reruns = [a for a in cluster.attempts(sc.job_id) if a["stage"] == 1 and a["cause"] == "rerun"]
    assert {a["partition"] for a in reruns} == {a["partition"] for a in maps if a["node"] == victim}


def test_a_frozen_node_is_given_up_and_serves_again_when_it_wakes(sc, cluster, gate):
    def slow(x):
        gate.hold()
        return x

    with ThreadPoolExecutor() as threads:
        total = threads.submit(sc.range(3, partitions=3).map(slow).sum)
        gate.wait_for(3)
        cluster.signal("node-2", signal.SIGSTOP)
        try:
            gate.open()
            assert total.result() == 3
            assert cluster.node("node-2")["state"] == "lost"
        finally:
            cluster.signal("node-2", signal.SIGCONT)
    until(lambda: cluster.node("node-2")["state"] == "up")
    assert [a["state"] for a in cluster.attempts(sc.job_id) if a["node"] == "node-2"] == ["lost"]
    assert sc.range(30, partitions=3).sum() == 435


def test_random_keys_and_a_node_lost_halfway_give_every_record_once(cluster, budget, gate):
    def second_half_waits(groups):
        if len(list(gate.folder.glob("passed-*"))) >= 2:
            gate.hold()
        yield from groups
        (gate.folder / f"passed-{os.urandom(4).hex()}").touch()

    with cluster.connect(**budget) as sc, ThreadPoolExecutor() as threads:
        grouped = sc.range(2000, partitions=6).key_by(lambda _: os.urandom(2)).group_by_key(12)
        values = grouped.map_partitions(second_half_waits).flat_map(lambda pair: pair[1])
        collected = threads.submit(values.collect)
        gate.wait_for(3)
        cluster.kill(holder_of(cluster, sc.job_id))
        gate.open()
        assert sorted(collected.result()) == list(range(2000))
    assert "generation" in {event["kind"] for event in cluster.items(f"/jobs/{sc.job_id}/events")}


def test_a_cache_that_is_not_deterministic_never_mixes_two_versions(either, cluster, tmp_path):
    sc = either
    ids = held(sc.range(60, partitions=6).map(lambda _: os.urandom(8).hex())).cache()
    ids.filter(lambda text: text < "8").write_text(tmp_path / "low")
    cluster.kill(holder_of(cluster, sc.job_id))
    with pytest.raises(shoal.Error, match=r"call checkpoint\(\)"):
        ids.filter(lambda text: text >= "8").write_text(tmp_path / "high")
    assert [path.name for path in tmp_path.iterdir()] == ["low"]


def test_a_checkpoint_outlives_its_node(sc, cluster):
    ids = sc.range(60, partitions=6).map(lambda _: os.urandom(8).hex()).checkpoint()
    before = ids.collect()
    cluster.kill(holder_of(cluster, sc.job_id))
    assert ids.collect() == before


def test_seeded_random_numbers_repeat_when_recomputed(sc, cluster):
    def draw(_):
        return random.random(), np.random.rand()  # noqa: NPY002

    drawn = sc.range(60, partitions=6).map(draw).cache()
    before = drawn.collect()
    cluster.kill(holder_of(cluster, sc.job_id))
    assert drawn.collect() == before
    assert len({number for pair in before for number in pair}) == 120


def test_verify_outvotes_a_node_that_gives_wrong_values(cluster):
    def faulty_on_node_2(x):
        return x + ("/node-2/" in os.getcwd())

    with cluster.connect(verify=True) as sc:
        assert sc.range(24, partitions=24).map(faulty_on_node_2).collect() == list(range(24))
    assert cluster.node("node-2")["state"] == "quarantined"
    cluster.api.post("/nodes/node-2/resume").raise_for_status()
    until(lambda: cluster.node("node-2")["state"] == "up")


def test_verify_compares_values_and_reports_code_that_is_not_deterministic(cluster):
    def equal_but_pickled_differently(x):
        word = f"word {x}"
        return (word, word) if "/node-1/" in os.getcwd() else (word, f"word {x}")

    with cluster.connect(verify=True) as sc:
        assert len(sc.range(6, partitions=6).map(equal_but_pickled_differently).collect()) == 6
        assert not [
            e for e in cluster.items(f"/jobs/{sc.job_id}/events") if e["kind"] == "outvoted"
        ]
        with pytest.raises(shoal.Error, match="not deterministic"):
            sc.range(6, partitions=6).map(lambda _: os.urandom(8)).collect()
    assert {node["state"] for node in cluster.items("/nodes")} == {"up"}


def test_speculation_overtakes_a_straggler(cluster, gate):
    def first_try_sticks(x):
        if x == 5 and not gate.arrivals():
            gate.hold()
        return x

    with cluster.connect(speculate=True) as sc:
        assert sc.range(6, partitions=6).map(first_try_sticks).sum() == 15
        last = [
            (a["cause"], a["state"]) for a in cluster.attempts(sc.job_id) if a["partition"] == 5
        ]
    assert last == [("first", "cancelled"), ("speculative", "succeeded")]


@pytest.mark.parametrize("damaged", [False, True])
def test_output_is_pulled_while_the_map_stage_runs(sc, cluster, gate, damaged):
    def last_waits(x):
        if x == 2:
            gate.hold()
        return [(key, "x" * 1000) for key in range(1500)]

    def copies():
        return list(cluster.home.glob(f"nodes/*/scratch/{sc.job_id}/1/pulled/*/[01].1"))

    groups = sc.range(3, partitions=3).flat_map(last_waits).group_by_key(3)
    with ThreadPoolExecutor() as threads:
        total = threads.submit(groups.map_values(lambda texts: len("".join(texts))).values().sum)
        until(lambda: len(copies()) == 4)
        if damaged:
            copies()[0].write_bytes(b"damaged")
        gate.open()
        assert total.result() == 3 * 1500 * 1000
    written, read = cluster.get(f"/jobs/{sc.job_id}")["stages"]
    assert read["bytes_local"] + read["bytes_remote"] == written["bytes_out"]
