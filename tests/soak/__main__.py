"""`python -m tests.soak`: ten clients with open pages for 30 minutes, on a cluster of its own."""

import argparse
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import redis
from websockets.sync.client import connect as open_socket

from tests.support.clusters import Cluster

CLIENTS = 10
LONGEST_JOB = 60
# Between the middle third and the last, a median may rise by this share plus this much.
NOISE = 0.05
SLACK = {"memory, MB": 5, "file descriptors": 10, "Redis keys": 3, "disk, MB": 2}


def watched(cluster, job_id):
    """Follow the job as its page does."""
    url = f"{cluster.url.replace('http', 'ws')}/ws/jobs/{job_id}/"
    with open_socket(url, additional_headers={"Authorization": f"Bearer {cluster.token}"}) as page:
        page.recv(60)
        cluster.api.get(f"{cluster.url}/jobs/{job_id}/").raise_for_status()
        return cluster.ended(job_id)


def shuffle(cluster, name):
    source = """
        def main(sc):
            print("counting")
            return sc.range(20_000, partitions=8).map(lambda x: x % 97).frequencies().count()
    """
    assert watched(cluster, cluster.submit(source))["result"] == 97


def failing(cluster, name):
    source = "def main(sc):\n    sc.range(4, partitions=4).map(lambda x: 1 / x).sum()"
    assert watched(cluster, cluster.submit(source))["state"] == "failed"


def cancelled(cluster, name):
    job_id = cluster.submit(
        "import time\ndef main(sc):\n    sc.parallelize([9]).foreach(time.sleep)"
    )
    time.sleep(0.2)
    cluster.api.post(f"/jobs/{job_id}/cancel").raise_for_status()
    assert watched(cluster, job_id)["state"] == "cancelled"


def stored(cluster, name):
    with cluster.connect() as sc:
        sc.range(5000, partitions=2).sort_by(str).write_text(f"shoal://{name}", overwrite=True)
        assert sc.read_text(f"shoal://{name}").cache().count() == 5000


def query(cluster, name):
    with cluster.connect() as sc:
        rows = sc.range(1000).map(lambda n: {"n": n})
        assert sc.sql("select sum(n) as total from t", t=rows).first() == {"total": 499_500}


def client(cluster, number, until, pause):
    chance, done = random.Random(number), Counter()
    url = f"{cluster.url.replace('http', 'ws')}/ws/cluster/"
    with open_socket(url, additional_headers={"Authorization": f"Bearer {cluster.token}"}) as page:
        while time.monotonic() < until:
            work = chance.choice([shuffle, shuffle, failing, cancelled, stored, query])
            work(cluster, f"client-{number}")
            done[work.__name__] += 1
            rested = time.monotonic() + chance.uniform(0, 2 * pause)
            with suppress(TimeoutError):
                while (left := rested - time.monotonic()) > 0:
                    page.recv(left)
    return done


def sample(cluster, keys):
    """Of every process that has outlasted any job here, so one that was left behind counts."""
    up, born_by = psutil.Process(cluster.process.pid), time.time() - LONGEST_JOB
    servers = [up]
    for process in up.children(recursive=True):
        with suppress(psutil.Error):
            servers += [process] if process.create_time() < born_by else []
    disk = 0
    for path in cluster.home.rglob("*"):
        with suppress(OSError):
            disk += path.stat().st_size
    return {
        "memory, MB": sum(process.memory_info().rss for process in servers) / 2**20,
        "file descriptors": sum(process.num_fds() for process in servers),
        "Redis keys": keys.dbsize(),
        "disk, MB": disk / 2**20,
    }


def soak(cluster, seconds, pause):
    pids = cluster.described["pids"]
    keys = redis.Redis.from_url(psutil.Process(pids["web"]).environ()["REDIS_URL"])
    until, samples = time.monotonic() + seconds, []
    with closing(keys), ThreadPoolExecutor(CLIENTS) as threads:
        clients = [threads.submit(client, cluster, n, until, pause) for n in range(CLIENTS)]
        while time.monotonic() < until:
            with suppress(OSError, psutil.Error):
                samples.append(sample(cluster, keys))
            time.sleep(seconds / 300)
    done = sum((future.result() for future in clients), Counter())
    print(f"{done.total():,} jobs: {dict(done)}")
    assert cluster.described["pids"] == pids, "a process died"
    third, flat = len(samples) // 3, True
    for name, slack in SLACK.items():
        first, middle, last = (
            statistics.median(each[name] for each in samples[start : start + third])
            for start in (0, third, 2 * third)
        )
        grew = last > middle * (1 + NOISE) + slack
        print(f"{name}: {first:.1f}, {middle:.1f}, {last:.1f}" + " GREW" * grew)
        flat &= not grew
    return flat


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=5, help="a client's mean rest, in seconds")
    arguments = parser.parse_args()
    # History is kept for a tenth of the run, so that the database reaches its steady size.
    days = str(arguments.minutes / 10 / (24 * 60))
    keep = {f"SHOAL_KEEP_{what}": days for what in ("SCRATCH", "LOGS", "HISTORY")}
    home = Path(tempfile.mkdtemp(prefix="shoal-soak-"))
    running = Cluster(home, "--nodes", 2, "--slots", 2, **keep)
    try:
        is_flat = soak(running, arguments.minutes * 60, arguments.pause)
    finally:
        running.stop()
    shutil.rmtree(home)
    sys.exit(0 if is_flat else 1)
