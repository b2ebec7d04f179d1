import os

from hypothesis import given
from hypothesis import strategies as st

from shoal.protocol.masking import MASK, Masker

# In parts, because other tests' jobs ship this module's source to the same database.
PASSWORD = "-".join(["tr0ub4dor", "and", "3"])
URL = f"postgresql://app:{PASSWORD}@db/orders"


def test_a_secret_reaches_driver_and_tasks_but_is_stored_and_shown_nowhere(cluster):
    assert cluster.shoal("secret", "set", "ORDERS_URL", input=URL + "\n").returncode == 0
    source = """
        import os, sys, time
        def main(sc, fail: bool):
            url = os.environ["ORDERS_URL"]
            print(url[:20], end="", flush=True)
            time.sleep(0.3)
            print(url[20:], url.split(":")[2].split("@")[0])
            same = sc.parallelize([url]).map(lambda x: x == url == os.environ["ORDERS_URL"])
            assert same.collect() == [True]
            if fail:
                sc.parallelize([url]).map(int).collect()
            return {"url": url, "length": len(url)}
    """
    good, bad = (cluster.run(source, {"secrets": ["ORDERS_URL"]}, fail=f) for f in (False, True))
    assert good["result"] == {"url": MASK, "length": len(URL)}, good["error"]
    assert MASK in bad["error"]
    log = "".join(chunk["text"] for chunk in cluster.items(f"/jobs/{good['id']}/logs"))
    assert log == f"{MASK} {MASK}\n"
    stored = b"".join(file.read_bytes() for file in cluster.home.glob("shoal.sqlite3*"))
    assert b"ORDERS_URL" in stored
    assert PASSWORD.encode() not in stored

    unasked = cluster.run("import os\ndef main(sc): return 'ORDERS_URL' in os.environ")
    assert unasked["result"] is False
    with cluster.connect(secrets=["ORDERS_URL"]):
        assert os.environ["ORDERS_URL"] == URL
    assert "ORDERS_URL" not in os.environ


def test_a_job_that_names_an_unknown_secret_is_refused(cluster):
    body = {"definition": "recovery", "options": {"secrets": "ABSENT"}}
    assert "shoal secret set ABSENT" in cluster.api.post("/jobs", json=body).json()["detail"]


@given(st.lists(st.sampled_from([URL, PASSWORD, "post", "tr0", " x\n"])), st.integers(1, 40))
def test_masking_does_not_depend_on_where_output_is_cut(words, size):
    mask, text, shown, held = Masker([URL]), "".join(words), "", ""
    for start in range(0, len(text), size):
        safe, held = mask.split(held + text[start : start + size])
        shown += safe
    assert shown + mask(held) == mask(text)
    assert PASSWORD not in mask(text)


def test_a_secret_is_masked_in_the_errors_of_queue_items(cluster):
    cluster.api.put("/secrets/QUEUE_URL", json={"value": URL}).raise_for_status()
    source = """
        import os
        def main(sc):
            queue = sc.queue("masked")
            queue.configure(max_attempts=1)
            queue.put_many([1, 2])
            queue.fail(queue.claim()[0], os.environ["QUEUE_URL"])
            queue.process(lambda _: int(os.environ["QUEUE_URL"]))
    """
    job = cluster.run(source, {"secrets": ["QUEUE_URL"]})
    assert job["state"] == "succeeded", job["error"]
    errors = [item["error"] for item in cluster.items("/queues/masked/items")]
    assert [MASK in error and PASSWORD not in error for error in errors] == [True, True]
