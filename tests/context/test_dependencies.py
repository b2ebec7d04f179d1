"""A job's dependencies are resolved once, and each job sees only its own."""

import functools
import http.server
import json
import re
import threading

import pytest

import shoal
from shoal.node import environments
from shoal.protocol import limits
from shoal.protocol.scripts import read_declared
from shoal.runtime import packages
from tests.support.clusters import Cluster
from tests.support.wheels import build_wheel

VERSIONS = """
# /// script
# dependencies = ["{wanted}", "shoal"]
# ///
import pathlib, time
import tides

def meet(folder, name):
    pathlib.Path(folder, name).touch()
    while len(list(pathlib.Path(folder).iterdir())) < 2:
        time.sleep(0.02)

def version(_):
    import moon
    return tides.__version__, moon.__version__

def main(sc, folder: str):
    before = sc.range(4, partitions=4).map(version).collect()
    meet(folder, tides.__version__)
    return sorted({{*before, *sc.range(4, partitions=4).map(version).collect(), version(0)}})
"""


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version in ("1.0", "2.0"):
        build_wheel(folder, "tides", version, requires=[f"moon=={version}"])
        build_wheel(folder, "moon", version)
    # Shoal has imported its own copy of this one long before any job starts.
    build_wheel(folder, "natsort", "99.0", "natsorted = sorted; natsort_keygen = lambda: str")
    return folder


@pytest.fixture(scope="module")
def own(tmp_path_factory, wheels):
    home = tmp_path_factory.mktemp("home")
    settings = {"SHOAL_PACKAGE_INDEX": str(wheels), "UV_CACHE_DIR": str(home / "uv")}
    cluster = Cluster(home, "--nodes", 2, "--slots", 1, **settings)
    yield cluster
    cluster.stop()


def test_two_jobs_at_once_have_different_versions_and_a_third_has_none(own, tmp_path):
    jobs = [own.submit(VERSIONS.format(wanted=w), folder=tmp_path) for w in ("tides<2", "tides")]
    ended = [own.ended(job) for job in jobs]
    assert [job["error"] or job["result"] for job in ended] == [[["1.0"] * 2], [["2.0"] * 2]]
    assert "No module named 'tides'" in own.run("import tides\ndef main(sc): ...")["error"]

    again = own.run(VERSIONS.format(wanted="tides<2"), folder=tmp_path)
    logs = json.dumps(own.items(f"/jobs/{again['id']}/logs"))
    assert again["result"] == [["1.0"] * 2]
    assert logs.count("installing") < 2, "a node that had the environment built it again"


def test_a_dependency_hides_the_nodes_own_version_for_a_connected_client(own):
    def version(_):
        import natsort

        return natsort.__version__

    with own.connect(dependencies="natsort>=99") as sc:
        assert sc.range(2, partitions=2).map(version).collect() == ["99.0"] * 2


def test_a_restarted_driver_keeps_the_versions_that_were_resolved(own, wheels, tmp_path):
    build_wheel(wheels, "drift", "1.0")
    build_wheel(tmp_path / "later", "drift", "2.0")
    source = """
        import glob, os, shutil, drift
        def main(sc, later: str, wheels: str):
            for wheel in glob.glob(later + "/*"):
                shutil.move(wheel, wheels)
                os.abort()
            return drift.__version__
    """
    run = functools.partial(own.run, later=tmp_path / "later", wheels=wheels)
    assert run(source, {"dependencies": ["drift"]})["result"] == "1.0"
    assert run(source, {"dependencies": ["drift"]})["result"] == "2.0"


def test_a_job_with_dependencies_writes_an_output_and_resumes(own, tmp_path):
    source = """
        import tides
        def main(sc, output: str):
            sc.range(1).map(lambda _: tides.__version__).write_text(output)
    """
    job = own.run(source, {"dependencies": ["tides"]}, output=tmp_path / "out")
    assert (job["state"], job["error"]) == ("succeeded", None)
    resumed = own.api.post(f"/jobs/{job['id']}/rerun", json={"resume": True}).json()
    assert own.ended(resumed["id"])["state"] == "succeeded"
    assert [part.read_text() for part in tmp_path.glob("out/part-*")] == ["2.0\n"]


def test_a_replay_has_the_jobs_dependencies(own, wheels):
    source = """
        import tides
        def main(sc):
            sc.parallelize([tides.__version__]).map(lambda version: 1 / 0).count()
    """
    failed = own.run(source, {"dependencies": ["tides<2"], "retries": 0})
    attempt = re.search(r"shoal replay (\S+)", failed["error"])[1]
    settings = {"SHOAL_PACKAGE_INDEX": str(wheels), "UV_CACHE_DIR": str(own.home / "uv")}
    typed = "p version, __import__('moon').__version__\nq\n"
    assert "('1.0', '1.0')" in own.shoal("replay", attempt, input=typed, **settings).stdout


def test_what_cannot_be_resolved_is_named(own):
    failed = own.run("def main(sc): ...", {"dependencies": ["tides==1.0", "moon==2.0"]})
    assert "cannot resolve moon==2.0, tides==1.0" in failed["error"]
    with pytest.raises(shoal.Error, match="cannot resolve absent"):
        own.connect(dependencies=["absent"])
    with pytest.raises(shoal.Error, match="is not a dependency"):
        own.connect(dependencies=["--no-index"])
    old = '# /// script\n# requires-python = "<3"\n# ///\ndef main(sc): ...'
    assert "requires Python <3, but the nodes run 3." in own.run(old)["error"]


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ('# dependencies = ["a"]\n', "no closing"),
        ('# dependencies = "a"\n# ///\n', "Expected `array`"),
        ("# dependencies = [a]\n# ///\n", "block is wrong"),
        ('# [tool.shoal]\n# file = ["a"]\n# ///\n', "unknown field `file`"),
    ],
)
def test_a_wrong_block_is_refused(block, cause):
    with pytest.raises(shoal.Error, match=cause):
        read_declared(f"# /// script\n{block}import os\n", "job.py")


def test_an_index_on_the_web_and_pruning_of_unused_environments(tmp_path, monkeypatch):
    build_wheel(tmp_path / "simple/tides", "tides", "1.0")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    stale = tmp_path / "cache/stale"
    stale.mkdir(parents=True)
    (stale / "ready").touch()
    monkeypatch.setattr(limits, "ENVIRONMENTS_KEPT", 0)
    for variable in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SHOAL_PACKAGE_INDEX", f"http://127.0.0.1:{server.server_port}/simple")
        locked = packages.resolve(["tides"], {})
        in_use = environments.take(tmp_path / "cache", locked)
        environments.take(tmp_path / "cache", locked + "\n# another")
        server.shutdown()
    assert "tides==1.0" in locked
    assert list(in_use.parent.parent.glob("lib/*/site-packages/tides"))
    assert not stale.exists()
