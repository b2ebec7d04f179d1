"""Whether a long history slows anything: `python -m benchmarks.history [--postgres] [WORD…]`.

Two clusters run side by side. One has 200 jobs, to fill a page of each list. The other has a
million attempts, half in small jobs and half in one huge job, all copied from a real one's rows.
They take each call in turn, and the best time counts. A call about one job is also made for the
huge job, whose first time is shown too, since its counters are summed only once.
"""

import argparse
import re
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from benchmarks import history_calls as calls
from benchmarks.overhead import cpu_seconds
from tests.support.clusters import Cluster
from tests.support.postgres import Postgres
from tests.support.waiting import until

TASKS, HUGE_STAGES = 10, 5
SEED = f"""
def main(sc):
    seen = sc.counter("seen")
    return sc.range({TASKS}, partitions={TASKS}).map(lambda n: seen.add() or n or print(n)).count()
"""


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
        job |= {moment: f"{moment} - 3600 - n" for moment in ("started_at", "ended_at")}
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
    copy(database, "cluster_node", "TRUE", 1, name="'spare'", incarnation="0", state="'lost'")
    database.execute("INSERT INTO jobs_stream VALUES ('stream', 'small0', '', '{}', FALSE, 0)")
    database.commit()
    counted = database.execute("SELECT COUNT(*), COUNT(DISTINCT job_id) FROM jobs_attempt")
    print("history: {:,} attempts in {:,} jobs".format(*counted.fetchone()))


def prepare(cluster: Cluster, url: str, attempts: int) -> None:
    path = cluster.home / "shoal.sqlite3"
    with closing(psycopg.connect(url) if url else sqlite3.connect(path, timeout=60)) as database:
        if not database.execute("SELECT 1 FROM jobs_job").fetchall():
            cluster.api.put("/files/one.txt", content="one\n").raise_for_status()
            fill(database, cluster.run(SEED)["id"], attempts)
        if url:
            # As autovacuum would have done. Nothing does it for SQLite.
            database.commit()
            database.autocommit = True
            database.execute("VACUUM ANALYZE")
        # A real history is summed as it grows.
        until(lambda: database.execute("SELECT 1 FROM jobs_totals").fetchall())


def script(cluster: Cluster) -> Iterator[str]:
    rest = [*calls.REST.strip().splitlines(), *calls.LAST.strip().splitlines()]
    made = {" ".join(line.partition("?")[0].split()[:2]) for line in rest}
    for path, methods in cluster.get("/openapi.json")["paths"].items():
        for method in methods:
            pattern = f"{method.upper()} {re.sub('{.*?}', '.+', path.removeprefix('/api/v1'))}"
            assert any(re.fullmatch(pattern, call) for call in made), f"add a call: {pattern}"
    yield from calls.REST.strip().splitlines()
    yield from (f"page {path}" for path in calls.PAGES.split())
    yield from calls.LAST.strip().splitlines()
    yield from (f"shoal {words}" for words in calls.COMMANDS.strip().splitlines())


def milliseconds(line: str, cluster: Cluster, kept: dict[str, Any]) -> float:
    line, _, keep = re.sub(r"<(\w+)>", lambda name: str(kept[name[1]]), line).partition(" -> ")
    verb, path, *body = line.split(" ", 2)
    started = time.perf_counter()
    if verb == "shoal":
        done = cluster.shoal(*line.split()[1:])
        assert done.returncode == 0, (line, done.stdout, done.stderr)
    else:
        verb, path = ("GET", cluster.url + path) if verb == "page" else (verb, path)
        answer = cluster.api.request(verb, path, content="".join(body))
        refused = answer.status_code == 409 and path.endswith(calls.REFUSED)
        assert answer.is_success or refused, (line, answer.text)
    taken = 1000 * (time.perf_counter() - started)
    if keep:
        name, field = keep.split("=")
        kept[name] = answer.json()[field]
    if "started" in kept:
        assert cluster.ended(kept.pop("started"))["state"] == "succeeded", line
    return taken


def measure(lines: list[str], short: Cluster, long: Cluster, repeats: int) -> dict[str, Any]:
    """For each line, its times without the history, with it, and for the huge job."""
    sides = [(short, {"job": "small0"}), (long, {"job": "small0"}), (long, {"job": "huge0"})]
    times: dict[str, Any] = defaultdict(lambda: ([], [], []))
    for turn in range(repeats):
        for line in lines:
            # Commands take longest, and vary least.
            if turn >= 3 and line.startswith("shoal"):
                continue
            for side, own in zip(sides[: 2 + ("<job>" in line)], times[line], strict=False):
                if min(own, default=0) < 2000:
                    own.append(milliseconds(line, *side))
    return times


def report(times: dict[str, Any]) -> None:
    print(f"{'ms':50}{'without':>9}{'with':>9}{'ratio':>7}{'huge job':>10}{'at first':>10}")
    ratios, huge_ratios = {}, {}
    for line, (short, long, huge) in times.items():
        name = re.split(" {| ->", line)[0]
        ratios[name] = min(long) / min(short)
        row = f"{name[:49]:50}{min(short):9.1f}{min(long):9.1f}{ratios[name]:7.2f}"
        if huge:
            huge_ratios[name] = min(huge) / min(short)
            row += f"{min(huge):10.1f}{huge[0]:10.1f}"
        print(row)
    for title, found in (("with the history", ratios), ("for the huge job", huge_ratios)):
        print(f"The worst ratios {title}, of {len(found)} calls:")
        for name in sorted(found, key=found.__getitem__, reverse=True)[:8]:
            print(f"{found[name]:9.2f}  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="time only the calls that hold one of these")
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--postgres", action="store_true")
    where.add_argument("--keep", type=Path, help="a folder whose histories serve the next run too")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = ["", ""]
        if arguments.postgres:
            stack.callback((server := Postgres()).stop)
            urls = [server.new_database(), server.new_database()]
        clusters = {}
        sizes = {"without": 400 * TASKS, "with": arguments.attempts}
        for (name, attempts), url in zip(sizes.items(), urls, strict=True):
            clusters[name] = Cluster(folder / name, DATABASE_URL=url)
            stack.callback(clusters[name].stop)
            prepare(clusters[name], url, attempts)
        short, long = clusters.values()
        lines = [line for line in script(short) if any(w in line for w in arguments.only or [""])]
        report(measure(lines, short, long, arguments.repeats))
        if not arguments.only:
            pids = {name: cluster.process.pid for name, cluster in clusters.items()}
            used, seconds = cpu_seconds(pids, lambda: time.sleep(15))
            print("idle:", ", ".join(f"{cpu / seconds:.1%} {name}" for name, cpu in used.items()))


if __name__ == "__main__":
    main()
