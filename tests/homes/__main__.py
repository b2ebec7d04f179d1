"""Make this version's home folder. `scripts/make-home-fixture` runs it."""

import sqlite3
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.homes import programs
from tests.support.clusters import Cluster


def fill(cluster):
    def call(method, path, **arguments):
        return cluster.api.request(method, path, **arguments).raise_for_status().json()

    call("PUT", "/files/lines.txt?block_size=1KB", content=programs.TEXT)
    call("PUT", "/files/inbox/first", content=programs.FIRST_BATCH)
    call("PUT", "/secrets/MOTTO", json={"value": programs.SECRET})
    call("POST", "/definitions", json={"name": "squares", "source": programs.SQUARES})
    bodies = [
        {"definition": "squares", "params": {"n": 10}},
        {"name": "unfinished", "source": programs.UNFINISHED},
        {"name": "totals", "source": programs.TOTALS},
        {"source": programs.REST, "params": {"model": str(cluster.home / "line.model")}},
    ]
    jobs = [cluster.ended(job["id"]) for job in [call("POST", "/jobs", json=b) for b in bodies]]
    assert [job["name"] for job in jobs if job["state"] != "succeeded"] == ["unfinished"], jobs


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


with tempfile.TemporaryDirectory() as folder:
    cluster = Cluster(home := Path(folder), "--slots", 1)
    try:
        fill(cluster)
    finally:
        cluster.stop()
    with closing(sqlite3.connect(home / "shoal.sqlite3")) as database:
        database.execute("VACUUM")
    target = Path(__file__).with_name(f"{version('shoal')}.tar.xz")
    with tarfile.open(target, "w:xz") as archive:
        for name in ("shoal.sqlite3", "secrets.json", "line.model", "nodes/node-1"):
            archive.add(home / name, name, filter=anonymous)
print(f"{target.name}: {target.stat().st_size:,} bytes")
