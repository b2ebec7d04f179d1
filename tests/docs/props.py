"""What a page's examples take for granted. Each function is named for its page."""

import gzip
import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import standardwebhooks

from tests.docs.pages import ROOT, blocks
from tests.support.waiting import until


class EnoughError(Exception):
    """Ends an example that would loop for ever."""


def _delete_afterwards(reader, request, *paths):
    for path in paths:
        request.addfinalizer(lambda path=path: reader.cluster.api.delete(path))


def readme(reader, request):
    shutil.copy(ROOT / "README.md", ".")


storage = readme


def tutorial(reader, request):
    reader.text = reader.text.replace("recovery seconds=3", "recovery seconds=0")
    _delete_afterwards(reader, request, "/schedules/spend")


def dashboard(reader, request):
    Path("report.py").write_text("def main(sc, day): return day")
    _delete_afterwards(reader, request, "/schedules/report")


def debugging(reader, request):
    sc = reader.names["sc"]
    sc.parallelize(["said by a task"], 1).foreach(print)
    [attempt] = until(lambda: reader.cluster.attempts(sc.job_id))
    reader.text = reader.text.replace("7f3a91c2d0-2.17.4", attempt["id"])
    reader.text = reader.text.replace("7f3a91c2d0", sc.job_id)


def failures(reader, request):
    job = reader.cluster.run("def main(sc): return sc.range(100).sum()")
    reader.text = reader.text.replace("rerun JOB", f"rerun {job['id']}")
    _delete_afterwards(reader, request, "/pools/reports")


def hadoop_streaming(reader, request):
    Path("books").write_text("to be or not to be\n")


def security(reader, request):
    Path("report.py").write_text("import os\ndef main(sc): return os.environ['ORDERS_URL']")
    reader.typed = "postgresql://shop@db/shop"
    _delete_afterwards(reader, request, "/secrets/ORDERS_URL")


def sql(reader, request):
    reader.typed = "SELECT 1;"
    Path("orders.csv").write_text("region,cents\nnorth,3\nsouth,4239\n")
    Path("report.sql").write_text("SELECT sum(cents) FROM 'orders.csv';")


def coordination(reader, request):
    def poll_once(token):
        raise EnoughError

    reader.names |= {"save_report": lambda fence: None, "poll_once": poll_once}
    queue = request.getfixturevalue("sc").queue("squares")
    request.addfinalizer(queue.delete)


def formats(reader, request):
    Path("orders").mkdir()
    Path("orders/1.csv.gz").write_bytes(gzip.compress(b"id,country,total\n1,fr,150\n2,de,50\n"))
    sc, url = request.getfixturevalue("sc"), request.getfixturevalue("postgres").new_database()
    sc.parallelize([{"sku": "tea", "year": 2024, "shop": 1}]).write_parquet("sales")
    sc.read_csv("orders").write_database(url, "orders")
    reader.text = reader.text.replace("postgresql://shop@db/shop", url)


def rest(reader, request):
    # The page's key makes its submit return this job, whose id the next command needs.
    submit = json.loads(re.search("--json '(.*)'", reader.text)[1])
    job = reader.cluster.api.post("/jobs", json=submit, headers={"Idempotency-Key": "first-try"})
    reader.text = reader.text.replace("JOB_ID", job.json()["id"])
    secret, body, now = "whsec_c2VjcmV0", '{"type": "job.succeeded"}', datetime.now(UTC)
    headers = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    headers["webhook-signature"] = standardwebhooks.Webhook(secret).sign("1", now, body)
    reader.names |= {"standardwebhooks": standardwebhooks, "secret": secret}
    reader.names |= {"body": body, "headers": headers}


def streams(reader, request):
    """Runs the page's job file until a window has closed, for the later examples to look at."""
    here, cluster = Path.cwd(), reader.cluster
    reader.text = reader.text.replace('"/data/', f'"{here}/')
    Path("inbox").mkdir()
    sales = [{"shop": "corner", "at": second} for second in (1, 2, 200)]
    Path("inbox/1.jsonl").write_text("".join(f"{json.dumps(sale)}\n" for sale in sales))
    Path("shops.csv").write_text("shop,region\ncorner,north\n")
    paths = {"inbox": here / "inbox", "shops": here / "shops.csv", "output": here / "counts"}
    job = cluster.submit(blocks(reader.text)[0][2], **paths)
    try:
        counts = until(lambda: "".join(p.read_text() for p in here.glob("counts/batch-*/part-*")))
    finally:
        cluster.api.post(f"/jobs/{job}/cancel")
    cluster.ended(job)
    assert json.loads(counts) == {"key": "north", "start": 0, "end": 60, "value": 2}
