import json
import signal
import subprocess
from collections import Counter

import pytest

from tests.support.clusters import SHOAL, environment_for, run_shoal
from tests.support.waiting import until

TEXT = "".join(f"{' '.join([f'wört{n}'] * n)}\r\nthe end\n" for n in range(1, 16))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in.txt").write_text(TEXT, encoding="utf-8", newline="")
    return tmp_path


def result(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_wordcount_with_and_without_a_cluster(cluster, folder):
    expected = Counter(TEXT.split())
    for home in (cluster.home, folder / "home"):
        finished = run_shoal(home, "run", "wordcount", "input=in.txt", "--json", cwd=folder)
        assert ("`shoal up` keeps the pages open" in finished.stderr) == (home != cluster.home)
        top = result(finished)
        assert [count for _, count in top] == [count for _, count in expected.most_common(10)]
        assert all(expected[word] == count for word, count in top)
    assert not (folder / "home" / "cluster.json").exists()


def test_the_other_examples(cluster, folder):
    def example(*words):
        return result(cluster.shoal("run", *words, "input=in.txt", "--json", cwd=folder))

    lines = TEXT.splitlines()
    characters = sum(map(len, lines))
    assert example("wc") == {"lines": 30, "words": len(TEXT.split()), "characters": characters}
    assert example("head", "lines=3") == lines[:3]
    assert example("grep", "pattern=RT1$", "ignore_case=yes") == ["wört1"]
    example("sort", "output=sorted")
    parts = sorted((folder / "sorted").glob("part-*"))
    assert "".join(part.read_text("utf-8") for part in parts).splitlines() == sorted(lines)


def test_a_job_file_with_typed_parameters_and_a_module(cluster, folder):
    (folder / "maths.py").write_text("def triple(x):\n    return 3 * x\n")
    (folder / "job.py").write_text(
        "import datetime, math\nfrom maths import triple\n"
        "def main(sc, day: datetime.date, sizes: list[int], rate: float | None = None):\n"
        "    print('hello from the driver')\n"
        "    return {'day': day, 'sum': sc.parallelize(sizes).map(triple).sum(), 'far': math.inf}\n"
    )
    finished = cluster.shoal("run", "job.py", "day=2030-01-31", "sizes=1,2", "--json", cwd=folder)
    assert result(finished) == {"day": "2030-01-31", "sum": 9, "far": "Infinity"}
    assert "hello from the driver" in finished.stderr


def test_a_failed_task_shows_the_job_files_own_line(cluster, folder):
    (folder / "spend.py").write_text(
        "def parse(text):\n    return int(text)\n"
        "def main(sc):\n    return sc.parallelize(['1', 'n/a']).map(parse).sum()\n"
    )
    finished = cluster.shoal("run", "spend.py", cwd=folder)
    assert finished.returncode == 1
    assert 'File "spend.py", line 2, in parse\n    return int(text)' in finished.stderr


def test_a_definition_is_stored_and_runs_by_name(cluster, folder):
    for version in (1, 2):
        (folder / "answer.py").write_text(f"def main(sc):\n    return {version}\n")
        assert f"version {version}" in cluster.shoal("define", folder / "answer.py").stdout
    assert result(cluster.shoal("run", "answer", "--json")) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["broken.py"], "broken.py, line 2: SyntaxError"),
        (["wordcount", "input=in.txt", "tpo=3"], "no parameter 'tpo'; did you mean top?"),
        (["wordcount", "input=in.txt", "top=many"], "top must be a whole number"),
        (["wordcount"], "input is required"),
        (["wordcont"], "did you mean wordcount?"),
        (["wordcount", "input=absent.txt"], "absent.txt does not exist"),
        (["grep", "input=in.txt", "pattern=("], "'(' is not a regular expression"),
        (["sort", "input=in.txt", "output=in.txt"], "already exists"),
        (["wordcount", "input=in.txt", "--retries", "-1"], "retries"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cluster, folder, words, cause):
    (folder / "broken.py").write_text("def main(sc):\n    return (\n")
    finished = cluster.shoal("run", *words, cwd=folder)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert cause in finished.stderr
    assert "Traceback" not in finished.stderr


def test_ctrl_c_cancels_the_job(cluster, folder):
    (folder / "slow.py").write_text(
        "import pathlib, time\n"
        "def main(sc, mark: str):\n"
        "    sc.range(1).map(lambda _: pathlib.Path(mark).touch() or time.sleep(200)).count()\n"
    )
    command = [SHOAL, "run", "slow.py", f"mark={folder / 'started'}"]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment_for(cluster.home),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        job_id = running.stderr.readline().split()[1].rstrip(":")
        until((folder / "started").exists)
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == 130
    assert cluster.get(f"/jobs/{job_id}")["state"] == "cancelled"
