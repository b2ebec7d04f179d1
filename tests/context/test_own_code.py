"""Modules, files and resources travel with their job, and reach no other."""

import base64
import json
import os
import random
import textwrap
from pathlib import Path

import pytest

import shoal
from shoal.cli.programs import read_program

JOB = """
    # /// script
    # [tool.shoal]
    # files = ["data/*.txt"]
    # ///
    from importlib import import_module

    def work(plugin):
        import rates
        word = import_module(f"plugins.{plugin}").WORD
        return [rates.RATE, word, open("data/a.txt").read(), open("extra").read()]

    def main(sc):
        return [*sc.parallelize(["greek"]).map(work).first(), open(sc.file("extra")).read()]
"""


@pytest.fixture
def project(tmp_path):
    files = {"job.py": textwrap.dedent(JOB), "rates.py": "RATE = 1", "unused.py": "?"}
    files |= {"plugins/__init__.py": "", "data/a.txt": "A"}
    files |= {"plugins/greek.py": "# coding: latin-1\nWORD = 'é'"}
    for name, text in files.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text, "latin-1")
    (tmp_path / "elsewhere.bin").write_text("E")
    return tmp_path / "project"


def test_modules_and_files_travel_through_run_rerun_and_definitions(cluster, project):
    extra = f"{project.parent}/elsewhere.bin#extra"
    ran = cluster.shoal("run", project / "job.py", "--files", extra, "--json")
    assert json.loads(ran.stdout) == [1, "é", "A", "E", "E"], ran.stderr
    job = cluster.get("/jobs")["items"][0]["id"]

    (project / "rates.py").write_text("RATE = 2")
    body = read_program(project / "job.py", [extra]) | {"name": "travels"}
    assert cluster.api.post("/definitions", json=body).json()["version"] == 1
    assert cluster.api.post("/definitions", json=body).json()["version"] == 1
    body["files"]["data/a.txt"] = base64.b64encode(b"B").decode()
    assert cluster.api.post("/definitions", json=body).json()["version"] == 2

    own = {"definition": "travels", "files": {"extra": base64.b64encode(b"O").decode()}}
    started = [cluster.api.post("/jobs", json=own), cluster.api.post(f"/jobs/{job}/rerun", json={})]
    ended = [cluster.ended(response.json()["id"]) for response in started]
    assert [job["error"] or job["result"] for job in ended] == [
        [2, "é", "B", "O", "O"],
        [1, "é", "A", "E", "E"],
    ]


def test_two_jobs_at_once_each_have_their_own_version_of_a_module(cluster, budget, tmp_path):
    source = """
        import os, time, rates
        def main(sc, folder: str):
            numbers = sc.range(4, partitions=4).sort_by(lambda n: (n, "k" * 999), partitions=4)
            seen = lambda: numbers.map(lambda _: rates.RATE).collect()
            before = seen()
            os.mkdir(f"{folder}/{rates.RATE}")
            while len(os.listdir(folder)) < 2:
                time.sleep(0.02)
            return sorted({*before, *seen()})
    """
    body = {"source": textwrap.dedent(source), "params": {"folder": str(tmp_path)}}
    body["options"] = budget
    posted = [
        cluster.api.post("/jobs", json=body | {"modules": {"rates.py": f"RATE = {rate}"}})
        for rate in (1, 2)
    ]
    assert [cluster.ended(each.json()["id"])["result"] for each in posted] == [[1], [2]]


def test_a_resumed_job_notices_a_changed_file(cluster, tmp_path):
    (tmp_path / "word").write_text("old")
    source = "def main(sc): return sc.range(1).map(lambda _: open('word').read()).collect()"
    first = cluster.run(source, {"files": [str(tmp_path / "word")]})
    (tmp_path / "word").write_text("newer")
    resumed = cluster.api.post(f"/jobs/{first['id']}/rerun", json={"resume": True}).json()
    assert [first["result"], cluster.ended(resumed["id"])["result"]] == [["old"], ["newer"]]


def test_a_client_ships_files_and_modules_that_only_tasks_import(cluster, project, monkeypatch):
    (project / "lazily.py").write_text("def rate(_):\n    import rates\n    return rates.RATE")
    monkeypatch.syspath_prepend(project)
    monkeypatch.chdir(project)
    import lazily

    with cluster.connect(files=["data", project.parent / "elsewhere.bin"]) as sc:
        assert sc.range(1).map(lazily.rate).collect() == [1]
        (project / "rates.py").write_text("RATE = 'edited'")
        assert sc.range(1).map(lazily.rate).collect() == ["edited"]
        paths = [sc.file("data/a.txt"), sc.file("elsewhere.bin")]
        assert sc.parallelize(paths).map(lambda p: Path(p).read_text()).collect() == ["A", "E"]
        assert Path(paths[1]).read_text() == "E"
        with pytest.raises(shoal.Error, match="the job has no file 'absent'"):
            os.fspath(sc.file("absent"))
    with pytest.raises(shoal.Error, match="absent does not exist"):
        cluster.connect(files="absent")


@pytest.mark.parametrize(
    "files", [{"../up": ""}, {"/root": ""}, {"a": "", "a/b": ""}, {"a": "not base64!"}, {".": ""}]
)
def test_files_that_cannot_be_unpacked_are_refused(cluster, files):
    response = cluster.api.post("/jobs", json={"source": "def main(sc): ...", "files": files})
    assert response.status_code in (400, 422)


def test_a_resource_is_built_once_in_each_runner_and_draws_no_random_number_of_a_task(cluster):
    def run(factory):
        with cluster.connect(seed=7) as sc:
            model = sc.resource(factory)
            used = sc.range(12, partitions=12).map(
                lambda _: (os.getpid(), model.value, random.random())
            )
            return used.collect() + used.collect()

    drawing, plain = run(lambda: (os.urandom(8), random.random())), run(lambda: None)
    assert len({model for _, model, _ in drawing}) == len({pid for pid, *_ in drawing}) <= 2
    assert len({model[1] for _, model, _ in drawing}) == 1
    assert [number for *_, number in drawing] == [number for *_, number in plain]
