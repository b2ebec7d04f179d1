"""The first job of `shoal up --demo`."""

import sysconfig
import threading
import time
from contextlib import closing
from pathlib import Path

from shoal.cli.following import wait_for
from shoal.client.http import Connection

_SOURCE = '''\
from pathlib import Path


def is_utf8(path):
    data = path.read_bytes()
    return data.decode(errors="ignore").encode() == data


def main(sc, library: str, top: int = 10):
    """Count the words of a Python standard library."""
    files = sorted(Path(library).rglob("*.py"))
    files = [f for f in files if "site-packages" not in f.relative_to(library).parts and is_utf8(f)]
    words = sc.read_text(files, partitions=24).flat_map(str.split)
    return words.frequencies().top(top, key=lambda pair: pair[1])
'''


def start_demo(url: str, token: str, farewell: str) -> None:
    """In a thread, so that the cluster is looked after meanwhile."""
    threading.Thread(target=_run, args=(url, token, farewell), daemon=True).start()


def _run(url: str, token: str, farewell: str) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    print(f"\nCounting the words of the standard library in {library} …", flush=True)
    started = time.monotonic()
    with closing(Connection(url, token)) as connection:
        body = {"source": _SOURCE, "name": "demo", "params": {"library": str(library)}}
        job = wait_for(connection, connection.rest("POST", "/jobs", json=body)["id"])
    for word, count in job["result"] or ():
        print(f"{count:>12,}  {word}")
    print(job["error"] or f"That took {time.monotonic() - started:.1f} s: {job['url']}")
    print(f"\n{farewell}", flush=True)
