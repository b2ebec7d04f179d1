"""Cancel, time-outs and memory limits really stop a task, and leave nothing behind."""

import pytest

import shoal
from tests.support.clusters import is_running
from tests.support.waiting import until

STUBBORN = """
    import os, pathlib, re, signal, subprocess

    def main(sc, folder: str):
        def stick(pair):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            children = [subprocess.Popen(["sleep", "300"], start_new_session=s) for s in (0, 1)]
            pids = [os.getpid(), *(child.pid for child in children)]
            pathlib.Path(folder, "new").write_text(" ".join(map(str, pids)))
            os.rename(f"{folder}/new", f"{folder}/pids")
            re.match("(a+)+b", "a" * 80)

        sc.range(9).key_by(bool).group_by_key(1).cache().map(stick).write_text(f"{folder}/out")
"""


@pytest.mark.parametrize(
    ("options", "state", "cause"),
    [
        ({}, "cancelled", None),
        ({"task_timeout": 1.5, "retries": 0}, "failed", "past its task_timeout of 1.5 s"),
        ({"timeout": 3}, "failed", "past its timeout of 3 s"),
    ],
)
def test_a_task_and_its_children_are_stopped(cluster, tmp_path, options, state, cause):
    job_id = cluster.submit(STUBBORN, options, folder=tmp_path)
    until((tmp_path / "pids").exists)
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    if cause is None:
        cluster.api.post(f"/jobs/{job_id}/cancel").raise_for_status()
    job = cluster.ended(job_id)
    assert job["state"] == state
    assert cause in job["error"] if cause else job["error"] is None
    assert [path.name for path in tmp_path.iterdir()] == ["pids"]
    until(lambda: not any(map(is_running, pids)), 10)
    until(lambda: not list(cluster.home.glob(f"nodes/*/scratch/{job_id}")))


def test_shuffle_files_go_when_their_dataset_does(sc, cluster):
    def files():
        return list(cluster.home.glob(f"nodes/*/scratch/{sc.job_id}/1/*"))

    counts = sc.range(100, partitions=3).frequencies()
    counts.count()
    assert len(files()) == 3
    del counts
    sc.range(1).count()
    until(lambda: not files())


def test_a_task_past_its_memory_gets_more_and_then_a_clear_error(start_cluster):
    def hog(megabytes):
        import time

        ballast = b"x" * (megabytes << 20)
        time.sleep(1)
        return len(ballast) >> 20

    cluster = start_cluster("--slots", 2, "--memory", "400MB")
    with cluster.connect(retries=1) as sc:
        assert sc.parallelize([620]).map(hog).collect() == [620]
        assert [a["state"] for a in cluster.attempts(sc.job_id)] == ["failed", "succeeded"]
        with pytest.raises(shoal.TaskError, match="more than its 400 MB of memory"):
            sc.parallelize([1000]).map(hog).collect()
        assert sc.range(4).sum() == 6
