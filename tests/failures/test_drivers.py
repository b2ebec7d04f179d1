"""Drivers die and jobs fail, and finished actions are not run again."""

import json
import signal
import textwrap

import pytest

from tests.support.waiting import until

# `ran(name)` counts how often something really runs; `die_once` kills the driver the first time.
PRELUDE = """
import os, pathlib, time

def ran(folder, name):
    with open(f"{folder}/{name}.ran", "a") as file:
        file.write("x")

def die_once(folder, name="driver"):
    if not os.path.exists(f"{folder}/{name}.died"):
        pathlib.Path(f"{folder}/{name}.died").touch()
        os._exit(1)

"""


def program(text):
    return PRELUDE + textwrap.dedent(text)


def runs(folder):
    return {path.stem: len(path.read_text()) for path in folder.glob("*.ran")}


def test_a_restarted_driver_carries_on_past_its_finished_actions(cluster, tmp_path):
    source = program("""
        import dataclasses, random

        @dataclasses.dataclass(frozen=True)
        class Point:
            x: int

        def main(sc, folder: str):
            seen, salt = sc.counter("seen"), random.random()
            def make(line):
                ran(folder, "make")
                seen.add()
                return Point(int(line) + int(salt))
            points = sc.read_text(f"{folder}/in").map(make).cache()
            first = points.collect()
            counted = seen.value
            points.map(lambda p: p.x).write_text(f"{folder}/out")
            pathlib.Path(f"{folder}/in/late").write_text("9")
            die_once(folder)
            return [first == [Point(1), Point(2)], counted, points.count(), seen.value]
    """)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "early").write_text("1\n2\n")
    job = cluster.run(source, folder=tmp_path)
    assert job["result"] == [True, 2, 2, 2], job["error"]
    assert runs(tmp_path) == {"make": 2}
    assert (tmp_path / "out" / "part-00000").read_text() == "1\n2\n"


def test_a_driver_frozen_with_its_node_can_do_nothing_once_replaced(cluster, tmp_path, gate):
    source = program("""
        def main(sc, folder: str, gate: str):
            first = not os.path.exists(f"{folder}/driver.ran")
            ran(folder, "driver")
            while first and not os.path.exists(f"{gate}/open"):
                time.sleep(0.02)
            try:
                sc.parallelize([first]).write_text(f"{folder}/out", overwrite=True)
            finally:
                ran(folder, "tried")
    """)
    job_id = cluster.submit(source, folder=tmp_path, gate=gate.folder)
    until(lambda: runs(tmp_path))
    node = cluster.get(f"/jobs/{job_id}")["driver_node"]
    cluster.signal(node, signal.SIGSTOP)
    try:
        assert cluster.ended(job_id)["state"] == "succeeded"
        gate.open()
        until(lambda: runs(tmp_path)["tried"] == 2)
    finally:
        cluster.signal(node, signal.SIGCONT)
    until(lambda: cluster.node(node)["state"] == "up")
    assert (tmp_path / "out" / "part-00000").read_text() == "False\n"


def test_a_driver_that_dies_while_it_checks_an_output_leaves_no_marker(cluster, tmp_path):
    source = program("""
        from shoal.storage import sharing

        def main(sc, folder: str):
            ask = sharing._blind
            sharing._blind = lambda *arguments: die_once(folder) or ask(*arguments)
            sc.range(1).write_text(f"{folder}/out")
    """)
    assert cluster.run(source, folder=tmp_path)["state"] == "succeeded"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["driver.died", "out"]


def test_a_restart_that_would_repeat_a_committed_write_fails(cluster, tmp_path):
    source = program("""
        def main(sc, folder: str):
            sc.parallelize([time.time_ns()]).write_text(f"{folder}/out", overwrite=True)
            ran(folder, "written")
            die_once(folder)
    """)
    assert "would write" in cluster.run(source, folder=tmp_path)["error"]
    assert runs(tmp_path) == {"written": 1}


@pytest.mark.parametrize("stored", [False, True])
def test_a_restarted_driver_that_clears_its_output_writes_it_again(cluster, tmp_path, stored):
    source = program("""
        import shutil

        def main(sc, folder: str, out: str):
            if out.startswith("shoal://"):
                from shoal.protocol.files import Remove
                if sc._session.client.blocks.stat(out.removeprefix("shoal://")):
                    sc._session.client.blocks.link.call(Remove(out, True))
            shutil.rmtree(out, ignore_errors=True)
            sc.range(3).write_text(out)
            written = sc.read_text(out)
            count = written.count()
            die_once(folder)
            return count, written.collect(), sc.read_text(out).collect()
    """)
    out = "shoal://cleared-by-its-driver" if stored else tmp_path / "out"
    job = cluster.run(source, folder=tmp_path, out=out)
    assert job["result"] == [3, ["0", "1", "2"], ["0", "1", "2"]], job["error"]


def test_a_driver_that_goes_another_way_can_be_restarted_again(cluster, tmp_path):
    source = program("""
        def main(sc, folder: str):
            data = sc.range(10).cache()
            total = data.sum()
            step = 1 + os.path.exists(f"{folder}/first.died")
            scaled = data.map(lambda x: x * step).sum()
            die_once(folder, "first")
            die_once(folder, "second")
            return total, scaled, data.count()
    """)
    job = cluster.run(source, folder=tmp_path)
    assert job["result"] == [45, 90, 10], job["error"]


@pytest.fixture
def resume(cluster, tmp_path):
    """Runs job.py, which must fail; then makes the edits and resumes it."""

    def run(source, budget=None, **edits):
        (tmp_path / "job.py").write_text(program(source))
        flags = [f"--{name}={value}" for name, value in (budget or {}).items()]
        failed = cluster.shoal("run", "job.py", f"folder={tmp_path}", *flags, cwd=tmp_path)
        assert failed.returncode == 1, failed.stderr
        for name, (old, new) in edits.items():
            path = tmp_path / f"{name}.py"
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        job_id = failed.stderr.split()[1].rstrip(":")
        resumed = cluster.shoal("rerun", job_id, "--resume", "--json")
        return json.loads(resumed.stdout) if resumed.returncode == 0 else resumed.stderr

    return run


def test_resume_skips_finished_actions_after_lines_are_added_and_a_later_step_is_fixed(
    resume, budget, tmp_path
):
    source = """
        import dataclasses  # broken
        @dataclasses.dataclass(frozen=True, order=True)
        class Point:
            x: int
            tags: frozenset = frozenset("abc")

        def main(sc, folder: str):
            seen = sc.counter("seen")
            numbers = sc.range(3, partitions=3)
            points = numbers.map(lambda x: ran(folder, "make") or seen.add() or Point(x))
            largest = points.sort_by(lambda p: (-p.x, "k" * 999), partitions=1).first()
            return sc.parallelize([largest]).map(lambda p: p.x / DIVISOR).sum(), seen.value
        DIVISOR = 0  # broken
    """
    assert resume(source, budget, job=("  # broken", "\n\n\nDIVISOR = 4")) == [0.5, 3]
    assert runs(tmp_path) == {"make": 3}


def test_resume_runs_again_what_a_fix_in_a_sibling_module_affects(resume, budget, tmp_path):
    (tmp_path / "steps.py").write_text(
        "RATE = 0\ndef one(x): return x\ndef two(x): return x * RATE\n"
    )
    source = """
        import steps
        def main(sc, folder: str):
            ones = sc.range(1, 3, partitions=2).sort_by(lambda n: (n, "k" * 999), partitions=2)
            first = ones.map(lambda x: ran(folder, "one") or steps.one(x)).sum()
            second = ones.map(lambda x: ran(folder, "two") or steps.two(x)).sum()
            return first / second
    """
    assert resume(source, budget, steps=("RATE = 0", "RATE = 20")) == 0.05
    assert runs(tmp_path) == {"one": 2, "two": 4}


def test_resume_does_not_transform_an_overwritten_input_twice(resume, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "part").write_text("1\n")
    source = """
        def main(sc, folder: str):
            doubled = sc.read_text(f"{folder}/data").map(lambda line: 2 * int(line))
            doubled.write_text(f"{folder}/data", overwrite=True)
            assert False
            return sc.read_text(f"{folder}/data").collect()
    """
    assert resume(source, job=("assert False", "pass")) == ["2"]


def test_resume_does_not_repeat_a_write_that_followed_a_caught_failure(resume, tmp_path):
    source = """
        import contextlib, shoal
        def main(sc, folder: str):
            with contextlib.suppress(shoal.TaskError):
                sc.range(1).map(lambda x: 1 / x).count()
            sc.range(1).map(lambda x: ran(folder, "write")).write_text(f"{folder}/out")
            assert False
            return "done"
    """
    assert resume(source, job=("assert False", "pass")) == "done"
    assert runs(tmp_path) == {"write": 1}


def test_resume_never_mixes_two_versions_of_a_cache(resume):
    source = """
        def main(sc, folder: str):
            ids = sc.range(4).map(lambda _: os.urandom(8).hex()).cache()
            first = ids.collect()
            assert False
            return first == ids.map(str).collect()
    """
    assert "call checkpoint()" in resume(source, job=("assert False", "pass"))
