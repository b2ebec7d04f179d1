"""Past each limit comes a clear refusal, from processes whose memory and time are capped."""

import gzip
import json
import tarfile
import zipfile

import psutil
import pytest

from shoal.protocol import limits
from tests.support.caps import capped_web
from tests.support.clusters import Cluster
from tests.support.needs import need

# Time is counted on the CPU, which a busy machine does not stretch.
CAPPED_PROGRAM = """
import resource, time, psutil
from shoal.hadoop.job import run as streaming

def cap():
    memory = psutil.Process().memory_info().data + (768 << 20)
    resource.setrlimit(resource.RLIMIT_DATA, (memory, -1))
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, -1))

def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value

def main(sc, path: str = ""):
    cap()
    # The job's one runner stays capped for the tasks that follow.
    sc.range(1).foreach(lambda _: cap())
    return {}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need(psutil.LINUX, "Linux, to cap another process")
    own = Cluster(tmp_path_factory.mktemp("home"), "--slots", 1)
    own.get("/jobs")
    yield own
    own.stop()


@pytest.fixture(autouse=True)
def cap(cluster):
    with capped_web(cluster):
        yield


def run(cluster, expression, **params):
    return cluster.run(CAPPED_PROGRAM.format(expression), {"retries": 0}, **params)


def refusal(answer):
    return answer.status_code, answer.json()["detail"]


@pytest.mark.parametrize("path", ["/api/v1/jobs", "/submit/", "/internal/jobs"])
@pytest.mark.parametrize("declared", [True, False])
def test_a_request_that_is_too_large(cluster, path, declared):
    size = 2 * limits.REQUEST
    answer = cluster.api.post(
        cluster.url + path,
        content=(bytes(limits.MB) for _ in range(size // limits.MB)),
        headers={"Content-Length": str(size)} if declared else {},
    )
    assert refusal(answer) == (413, "the request is larger than 64 MB")


def test_source_up_to_the_limit_runs(cluster):
    source = "def main(sc): return 1\n".ljust(limits.SOURCE, "#")
    assert cluster.run(source)["result"] == 1
    for more in ("#", "\nx = 1" * 5_000_000):
        answer = cluster.api.post("/jobs", json={"source": source + more})
        assert refusal(answer) == (400, "job.py is larger than 1 MB")


@pytest.mark.parametrize("depth", [limits.JSON_NESTING + 1, 10_000_000])
def test_a_request_that_nests_too_deep(cluster, depth):
    status, detail = refusal(cluster.api.post("/jobs", content=b"[" * depth + b"]" * depth))
    assert status == 400
    assert "nests lists and objects more than 200 deep" in detail


def test_nesting_up_to_the_limit_goes_in_and_comes_out(cluster):
    # The body and its `params` are two levels.
    deep = json.loads("[" * (limits.JSON_NESTING - 2) + "]" * (limits.JSON_NESTING - 2))
    job = cluster.run("def main(sc, x): return [[x]]", x=deep)
    assert (job["params"], job["result"]) == ({"x": deep}, [[deep]])
    for path in ("/jobs/{}/", "/api/v1/jobs/{}/result/table"):
        assert cluster.api.get(cluster.url + path.format(job["id"])).status_code == 200


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("'x' * (33 << 20)", "past the limit of 32 MB"),
        ("['x' * (1 << 20)] * 100_000", "past the limit of 32 MB"),
        ("nested(201)", "the result nests lists and objects more than 200 deep"),
        ("nested(100_000)", "the result nests lists and objects more than 200 deep"),
        ("sc.range(9, partitions=200_001).count()", "partitions must be from 1 to 200,000"),
        ("sc.range(9).repartition(10**12).count()", "partitions must be from 1 to 200,000"),
        ("(d := sc.range(9, partitions=100_000)).cartesian(d).count()", "200,000"),
        ("sc.sql('SELECT 1' + ' ' * (100 << 20))", "the query is longer than 262,144 characters"),
        ("sc.read_text('shoal://' + 'a/' * 10**6)", "a path can be at most 1,000 bytes"),
        ("sc.watch('shoal://a').foreach_batch(print, name='n' * 10**6)", "1 to 500 printable"),
    ],
)
def test_a_program_that_asks_too_much(cluster, expression, said):
    assert said in run(cluster, expression)["error"]


@pytest.mark.parametrize(("reader", "most"), [("text", 256), ("json", 256), ("csv", 9)])
def test_a_line_without_end(cluster, tmp_path, reader, most):
    with (tmp_path / "endless").open("wb") as file:
        file.write(b'"a"\n' + b"1\n" * 99_999)
        file.truncate(4 * limits.GB)
    job = run(cluster, f"sc.read_{reader}(path).count()", path=tmp_path / "endless")
    assert f"endless, line 100,001 is longer than {most} MB" in job["error"]


def test_files_that_are_too_large_to_travel(cluster, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(4 * limits.GB)
    job = cluster.run("def main(sc): ...", {"files": [str(tmp_path / "large")]})
    assert "files take 4,096 MB, and the limit is 900 MB" in job["error"]
    modules = {"large.py": "#" * (limits.MODULES + 1)}
    answer = cluster.api.post("/jobs", json={"source": "def main(sc): ...", "modules": modules})
    assert refusal(answer) == (400, "the program's modules and files are past 32 MB")


def write_huge_tar(path):
    member = tarfile.TarInfo("zeros")
    member.size = limits.UNPACKED + 4 * limits.MB
    zeros = gzip.compress(bytes(4 * limits.MB)) * (1 + member.size // (4 * limits.MB))
    path.write_bytes(gzip.compress(member.tobuf()) + zeros)


def write_crowded_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("empty", "")
        archive.filelist *= limits.ARCHIVE_MEMBERS + 1


@pytest.mark.parametrize(
    ("write", "said"),
    [(write_huge_tar, "holds more than 8 GB"), (write_crowded_zip, "more than 250,000 members")],
)
def test_an_archive_that_unpacks_to_too_much(cluster, tmp_path, write, said):
    write(archive := tmp_path / "archive")
    (tmp_path / "in").write_text("a\n")
    flags = f"-input {tmp_path}/in -output {tmp_path}/out -mapper cat -archives {archive}"
    source = CAPPED_PROGRAM.format(f"streaming(sc._session, {flags.split()})")
    assert said in cluster.run(source, {"retries": 0, "files": [str(archive)]})["error"]


def test_a_line_without_end_in_a_small_compressed_file(cluster, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(4 * limits.MB)) * 1000)
    job = run(cluster, "sc.read_text(path).count()", path=tmp_path / "a.gz")
    assert "a.gz, line 1 is longer than 256 MB" in job["error"]


@pytest.mark.parametrize(("start", "line"), [("", 1), ("{}\n", 2), ("[\n1,\n", 3)])
def test_a_record_that_nests_too_deep(cluster, tmp_path, start, line):
    (tmp_path / "a.json").write_text(start + "[" * 1_000_000 + "\n")
    job = run(cluster, "sc.read_json(path).count()", path=tmp_path / "a.json")
    assert f"a.json, line {line}: it nests lists and objects more than 200 deep" in job["error"]


def test_a_log_is_cut_with_a_note_and_the_job_goes_on(cluster):
    job = run(cluster, "sc.range(50, partitions=1).map(lambda n: print('x' * 10**6)).count()")
    log = "".join(chunk["text"] for chunk in cluster.items(f"/jobs/{job['id']}/logs"))
    assert job["result"] == 50
    assert log.endswith("[the rest is left out: a log holds 4 MB]\n")
    assert limits.LOG <= len(log) < 1.1 * limits.LOG
