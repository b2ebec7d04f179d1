"""Whether a long history slows anything: `python -m benchmarks.history [--postgres]`.

Two clusters run side by side. One has 200 jobs, to fill a page of each list. The other has a
million attempts, half in small jobs and half in one huge job, all copied from a real one's rows.
They take each call in turn, and the best time counts.
"""

import argparse
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from tests.support.clusters import Cluster
from tests.support.postgres import Postgres

TASKS, HUGE_STAGES = 10, 5
SEED = f"""
def main(sc):
    seen = sc.counter("seen")
    return sc.range({TASKS}, partitions={TASKS}).map(lambda n: seen.add() or n or print(n)).count()
"""
TINY = "def main(sc): return sc.range(2, partitions=2).count()"
COMMANDS = ("run wc input=shoal://one.txt", "jobs", "nodes", "schedules", "secret ls", "fs ls")
JOB_COMMANDS = ("wait {}", "logs {}", "cancel {}")
SEARCHES = ("state=failed", "state=succeeded", "q=absent", "owner=admin", "pool=x", "definition=x")
PAGES = "/ /?q=absent /submit/ /definitions/ /schedules/ /files/ /cluster/ /secrets/ /account/"
PAGES += " /queues/ /locks/ /streams/ /sql/ /admin/ /metrics"
JOB_CALLS = "/attempts /attempts?state=failed /attempts?stage=1 /events /logs /logs?source=driver"
JOB_CALLS += " /progress /timeline /diagnosis /series /source /result"


def copy(database: Any, table: str, where: str, times: int, **changes: str) -> None:
    """Copy rows `times` over. In `changes`, which are SQL, `n` counts the copies from 0."""
    columns = [each[0] for each in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
    values = {name: f'"{name}"' for name in columns if name != "id"} | changes
    names = ", ".join(f'"{name}"' for name in values)
    database.execute(
        f"WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies "
        f"WHERE n + 1 < {times}) INSERT INTO {table} ({names}) "
        f"SELECT {', '.join(values.values())} FROM copies CROSS JOIN "
        f"(SELECT * FROM {table} WHERE {where}) AS seed"
    )


def fill(database: Any, seed: str, attempts: int) -> None:
    small, wide = attempts // 2 // TASKS, attempts // 2 // HUGE_STAGES
    own, huge = f"job_id = '{seed}'", partial(copy, database, job_id="'huge0'")
    earlier = "created_at - ({} + n) * interval '1 second'"
    if isinstance(database, sqlite3.Connection):
        earlier = "datetime(created_at, -({} + n) || ' seconds')"
    for name, count, age in (("'small' || n", small, 2), ("'huge' || n", 1, 1)):
        job = {"id": name, "idempotency_key": "NULL", "created_at": earlier.format(age)}
        copy(database, "jobs_job", f"id = '{seed}'", count, **job)
        for table in ("action", "event", "logchunk"):
            copy(database, f"jobs_{table}", own, count, job_id=name)
    for table in ("stage", "stagespec", "attempt", "tally"):
        copy(database, f"jobs_{table}", own, small, job_id="'small' || n")
    size = {"partitions": str(wide), "done": str(wide), "seconds": str(wide / 100)}
    huge("jobs_stage", own, HUGE_STAGES, number="n + 1", **size)
    first, place = f'{own} AND "partition" = 0', f"n - n / {wide} * {wide}"
    huge("jobs_attempt", first, HUGE_STAGES * wide, stage=f"n / {wide} + 1", partition=place)
    huge("jobs_tally", first, wide, partition="n")
    huge("jobs_logchunk", own, wide // 10, source="'huge0-1.' || n || '.2'")
    database.commit()
    counted = database.execute("SELECT COUNT(*), COUNT(DISTINCT job_id) FROM jobs_attempt")
    print("history: {:,} attempts in {:,} jobs".format(*counted.fetchone()))


def fetch(path: str, cluster: Cluster, job: str) -> None:
    cluster.api.get(cluster.url + path.format(job)).raise_for_status()


def command(words: str, cluster: Cluster, job: str) -> None:
    cluster.shoal(*words.format(job).split()).check_returncode()


def tiny_job(cluster: Cluster, job: str) -> None:
    assert cluster.run(TINY)["result"] == 2


def cases(cluster: Cluster) -> Iterator[tuple[str, Callable[[Cluster, str], None]]]:
    yield "a tiny job", tiny_job
    schema = cluster.get("/openapi.json")["paths"]
    paths = [path for path, calls in schema.items() if "get" in calls and "{" not in path]
    paths += [f"/api/v1/jobs?{search}" for search in SEARCHES]
    paths += [*PAGES.split(), "/jobs/{}/"]
    paths += ["/api/v1/jobs/{}" + call for call in ("", *JOB_CALLS.split())]
    yield from ((path, partial(fetch, path)) for path in paths)
    yield from ((f"shoal {words}", partial(command, words)) for words in COMMANDS + JOB_COMMANDS)


def best_times(calls: list[Callable[[], None]], repeats: int) -> list[float]:
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, own in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            own.append(1000 * (time.perf_counter() - started))
    return list(map(min, times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="time only the calls that hold one of these")
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--postgres", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder, urls = Path(stack.enter_context(tempfile.TemporaryDirectory())), ["", ""]
        if arguments.postgres:
            stack.callback((server := Postgres()).stop)
            urls = [server.new_database(), server.new_database()]
        sides = []
        for name, url in zip(("without", "with"), urls, strict=True):
            stack.callback((cluster := Cluster(folder / name, DATABASE_URL=url)).stop)
            cluster.api.put("/files/one.txt", content="one\n").raise_for_status()
            seed = cluster.run(SEED)["id"]
            sqlite = partial(sqlite3.connect, cluster.home / "shoal.sqlite3", timeout=60)
            with closing(psycopg.connect(url) if url else sqlite()) as database:
                fill(database, seed, arguments.attempts if name == "with" else 400 * TASKS)
                if url:
                    # As autovacuum would have done. Nothing does it for SQLite.
                    database.execute("ANALYZE")
                    database.commit()
            sides.append((cluster, seed))
        print(f"{'ms':44}{'without':>9}{'with':>9}{'ratio':>7}{'huge job':>10}")
        for name, case in cases(cluster):
            if any(word in name for word in arguments.only or [""]):
                targets = sides + [(cluster, "huge0")] * ("{}" in name)
                calls = [partial(case, *target) for target in targets]
                short, long, *huge = best_times(calls, arguments.repeats)
                line = f"{name.format('ID'):44}{short:9.1f}{long:9.1f}{long / short:7.2f}"
                print(line + "".join(f"{ms:10.1f}" for ms in huge), flush=True)


if __name__ == "__main__":
    main()
