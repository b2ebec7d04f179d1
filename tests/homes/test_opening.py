import tarfile
from pathlib import Path

import pytest

import shoal.ml
from tests.homes import programs
from tests.support.waiting import until

HOMES = sorted(Path(__file__).parent.glob("*.tar.xz"))
# However old the folder has become, retention must leave it whole.
KEEP_ALL = {f"SHOAL_KEEP_{kind}": "100000" for kind in ("SCRATCH", "LOGS", "HISTORY")}


def test_there_is_a_home_to_open():
    assert HOMES


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_a_releases_home_opens_whole(archive, start_cluster, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "home", filter="data")
    cluster = start_cluster("--slots", 1, **KEEP_ALL)
    jobs = {job["name"]: cluster.get(f"/jobs/{job['id']}") for job in cluster.items("/jobs")}

    def again(name, **body):
        answer = cluster.api.post(f"/jobs/{jobs[name]['id']}/rerun", json=body)
        job = cluster.ended(answer.raise_for_status().json()["id"])
        assert job["state"] == "succeeded", job["error"]
        return job

    finished, failed = jobs["squares"], jobs["unfinished"]
    assert (finished["result"], finished["counters"]) == (285, {"seen": 10})
    assert [each["state"] for each in cluster.attempts(finished["id"])] == ["succeeded"] * 2
    assert cluster.items(f"/jobs/{finished['id']}/logs")[0]["text"].startswith("squaring")
    assert (failed["state"], "later.txt" in failed["error"]) == ("failed", True)
    for job in jobs.values():
        assert cluster.api.get(job["url"]).status_code == 200

    assert cluster.get("/definitions/squares")["source"] == programs.SQUARES
    assert again("squares")["result"] == 285

    assert cluster.api.get("/files/lines.txt").text == programs.TEXT
    until(lambda: cluster.get("/fsck", verify=True)["healthy"])

    cluster.api.put("/files/later.txt", content="one line\n").raise_for_status()
    assert again("unfinished", resume=True)["result"] == 3 * sum(range(20_000)) + 1

    cluster.api.put("/files/inbox/second", content="key-7 100\n").raise_for_status()
    again("totals")

    source = f"import os\ndef main(sc): return os.environ['MOTTO'] == {programs.SECRET!r}"
    assert cluster.run(source, {"secrets": ["MOTTO"]})["result"] is True

    with cluster.connect() as sc:
        totals = sc.read_json("shoal://totals").collect()
        assert (len(totals), totals[-1]) == (1001, ["key-7", 107])
        queue = sc.queue("work")
        assert list(queue.results()) == [("first", "done")]
        assert not queue.put("first", key="first")
        assert [item.value for item in queue.claim(9)] == ["second"]

    model = shoal.ml.load(cluster.home / "line.model")
    assert model.predict([[100]]) == pytest.approx([201])
