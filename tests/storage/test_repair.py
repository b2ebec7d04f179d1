"""Real nodes lose disks, racks and bytes, and leave."""

import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing

import httpx
import pytest

from shoal.errors import InputError
from tests.support.blocks import content, flip, numbered_lines, put, replicas, until_healthy
from tests.support.clusters import Cluster, is_running, run_shoal
from tests.support.waiting import until

LINES = numbered_lines(6400)
RACKS = {"node-1": 1, "node-2": 2, "node-3": 1, "node-4": 2}


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    shape = "--nodes", 4, "--racks", 2, "--slots", 1
    cluster = Cluster(tmp_path_factory.mktemp("four"), *shape, SHOAL_REPAIR_AFTER="4")
    cluster.version = put(cluster, "lines", LINES, block_size="8KB", replicas=2)
    yield cluster
    cluster.stop()


def assert_whole(cluster):
    assert content(cluster, "lines") == LINES
    with cluster.connect() as sc:
        assert sc.read_text("shoal://lines").map(int).collect() == list(range(6400))


def assert_repairs(cluster):
    def spread():
        racks = [
            sorted(map(RACKS.get, nodes)) for nodes in replicas(cluster, cluster.version).values()
        ]
        return racks == [[1, 2]] * 13

    until(spread, 90)
    until_healthy(cluster, "lines")


def test_uploads_rotate_and_keep_two_of_three_replicas_in_another_rack(four):
    placed = replicas(four, put(four, "three", LINES[:8192], block_size="1KB")).values()
    assert [sorted(Counter(map(RACKS.get, nodes)).values()) for nodes in placed] == [[1, 2]] * 8
    assert set(Counter(node for nodes in placed for node in nodes).values()) == {6}
    four.api.delete("/files/three")


def test_attempts_record_where_they_ran_and_what_they_read(four):
    with four.connect() as sc:
        sc.read_text("shoal://lines").count()
    placed, attempts = replicas(four, four.version), four.attempts(sc.job_id)
    assert {attempt["partition"] for attempt in attempts} == set(range(13))
    for attempt in (attempt for attempt in attempts if attempt["state"] == "succeeded"):
        beside = attempt["node"] in placed[f"{four.version}-{attempt['partition']}"]
        assert attempt["locality"] == ("node" if beside else "rack")
        assert attempt["bytes_local" if beside else "bytes_remote"] >= 4096


@pytest.mark.parametrize("wiped", [["node-3"], ["node-2", "node-4"]])
def test_losing_a_disk_or_a_racks_disks_changes_nothing(four, wiped):
    for name in wiped:
        shutil.rmtree(four.home / "nodes" / name / "blocks", ignore_errors=True)
    assert_whole(four)
    assert_repairs(four)


@pytest.mark.parametrize("read", [True, False])
def test_a_flipped_byte_is_mended_whether_or_not_it_is_read(four, read):
    nodes = replicas(four, four.version)[f"{four.version}-5"]
    harmed = next(iter(nodes.values()))
    good = harmed.read_bytes()
    flip(harmed)
    if read:
        assert_whole(four)

    def mended():
        try:
            found = replicas(four, four.version)[f"{four.version}-5"].values()
            return [path.read_bytes() for path in found] == [good, good]
        except FileNotFoundError:
            return False

    until(mended)
    assert_repairs(four)


def test_a_silent_nodes_blocks_are_copied_and_trimmed_again_when_it_returns(four):
    four.signal("node-1", signal.SIGSTOP)
    try:
        placed = lambda: replicas(four, four.version).values()  # noqa: E731
        until(lambda: all(len(nodes.keys() - {"node-1"}) == 2 for nodes in placed()))
    finally:
        four.signal("node-1", signal.SIGCONT)
    assert_repairs(four)


def test_with_every_replica_gone_the_job_fails_and_names_the_file(four):
    version = put(four, "doomed", LINES, block_size="64KB", replicas=2)
    first, second = replicas(four, version)[f"{version}-0"].values()
    first.unlink()
    flip(second)
    with four.connect() as sc, pytest.raises(InputError, match="shoal://doomed: block 0"):
        sc.read_text("shoal://doomed").count()
    assert "shoal://doomed" in four.api.get("/files/doomed").json()["detail"]
    assert four.get("/fsck")["lost_files"] == ["shoal://doomed"]
    four.api.delete("/files/doomed")
    until(lambda: not list(four.home.glob(f"nodes/*/blocks/*/{version}*")))


def test_data_servers_answer_no_stranger(four):
    with closing(sqlite3.connect(four.home / "shoal.sqlite3")) as database:
        (address,) = database.execute("SELECT address FROM cluster_node").fetchone()
    block = f"{four.version}-0"
    for headers in ({}, {"Authorization": f"Bearer {four.token}"}):
        for url in (
            f"{address}/blocks/{block}",
            f"{four.url}/internal/relay/node-1/blocks/{block}",
        ):
            assert httpx.get(url, headers=headers).status_code == 401
        assert httpx.post(f"{address}/segments", headers=headers).status_code == 401


def test_drain_balance_and_retire_lose_nothing(four):
    version = put(four, "single", LINES, block_size="4KB", replicas=1)

    def held_by(name):
        return sum(name in nodes for nodes in replicas(four).values())

    four.api.post("/nodes/node-2/drain").raise_for_status()
    until(lambda: four.node("node-2")["state"] == "drained")
    assert all(nodes.keys() - {"node-2"} for nodes in replicas(four, version).values())
    until(lambda: not held_by("node-2"))
    four.api.post("/nodes/node-2/resume").raise_for_status()
    until(lambda: four.node("node-2")["state"] == "up")
    assert four.shoal("fs", "balance").returncode == 0
    assert held_by("node-2") >= 5
    four.api.post("/nodes/node-2/retire").raise_for_status()
    until(lambda: four.node("node-2")["state"] == "retired")
    until(lambda: not is_running(four.described["pids"]["node-2"]))
    shutil.rmtree(four.home / "nodes/node-2")
    assert content(four, "single") == LINES
    assert_repairs(four)


def test_blocks_outlive_a_restored_or_empty_database_and_their_cluster(start_cluster, tmp_path):
    def copy_database(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    cluster = start_cluster("--nodes", 2)
    database = cluster.home / "shoal.sqlite3"
    copy_database(database, tmp_path / "old")
    put(cluster, "lines", LINES, block_size="8KB", replicas=1)
    blocks = replicas(cluster)
    cluster.stop()
    copy_database(database, tmp_path / "new")

    copy_database(tmp_path / "old", database)
    cluster = start_cluster()
    until(lambda: cluster.get("/fsck")["unknown"] == 13)
    cluster.stop()

    for path in cluster.home.glob("shoal.sqlite3*"):
        path.unlink()
    cluster = start_cluster()
    assert cluster.shoal("fs", "fsck", "--delete-unknown").returncode == 0
    cluster.stop()
    assert replicas(cluster) == blocks

    copy_database(tmp_path / "new", database)
    assert run_shoal(cluster.home, "fs", "cat", "shoal://lines").stdout == LINES.decode()
