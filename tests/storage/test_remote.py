"""S3, on a real server; and WebHDFS, on a stand-in that speaks its REST protocol."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import s3fs

import shoal
from shoal.errors import Error, InputError, OutputError
from shoal.storage.filesystems import files_under
from shoal.storage.manifests import tag_of
from shoal.storage.outputs import output_folder
from shoal.storage.paths import list_inputs
from tests.support.blocks import content, numbered_lines
from tests.support.seaweed import Seaweed


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        try:
            yield server.client()
        finally:
            server.stop()
            s3fs.S3FileSystem.clear_instance_cache()


def read(path):
    found = []
    for file in list_inputs(path, None):
        with file.open() as source:
            found.append(source.read().decode())
    return found


def staged(path, commit, files, **how):
    folder = output_folder(path, None, **how)
    folder.prepare(commit)
    for number, text in enumerate(files.values()):
        with folder.create(commit, str(number)) as file:
            file.write(text.encode())
    return folder, {str(number): name for number, name in enumerate(files)}


def write(path, commit, files, **how):
    folder, names = staged(path, commit, files, **how)
    for attempt in (1, 2):
        folder.commit(commit, attempt, names)


@pytest.mark.parametrize("place", ["plain", "s3"])
def test_each_mode_of_commit(place, request, tmp_path):
    if place == "s3":
        request.getfixturevalue("seaweed")
    path = str(tmp_path / "out") if place == "plain" else "s3://data/modes"
    write(path, "c1", {"k=1/part-0": "a", "k=2/part-0": "b", "k=2/part-1": "c"})
    with pytest.raises(OutputError, match="already exists"):
        write(path, "c2", {"part-0": "x"})
    write(path, "c3", {"k=2/part-0": "d"}, overwrite=True, partitioned=True)
    assert read(path) == ["a", "d"]
    assert read(f"{path}/k=2") == read(f"{path}/k=[2-9]/part*") == ["d"]
    write(path, "c4", {"k=2/round-1/part-0": "e"}, append=True)
    write(path, "c5", {"k=2/round-1/part-0": "again", "k=2/round-1/part-1": "again"}, append=True)
    assert read(path) == ["a", "d", "e"]
    write(path, "c6", {"part-10": "g", "part-9": "f"}, overwrite=True)
    assert read(path) == ["f", "g"]


@pytest.mark.parametrize("before", [[], ["theirs"]])
def test_a_commit_that_is_cut_off_shows_nothing(seaweed, monkeypatch, before):
    root = f"data/cut-{len(before)}"
    for text in before:
        seaweed.pipe_file(f"{root}/old.txt", text.encode())
    folder, names = staged(f"s3://{root}", "c1", {"part-0": "a", "part-1": "b"}, overwrite=True)
    with monkeypatch.context() as patch:
        patch.setattr("shoal.storage.manifests.Manifest.encode", lambda _: 1 / 0)
        with pytest.raises(Error):
            folder.commit("c1", 1, names)
    assert len(seaweed.glob(f"{root}/part-*")) == 2
    if before:
        assert read(f"s3://{root}") == before
    else:
        with pytest.raises(InputError, match="does not exist"):
            read(f"s3://{root}")
    folder.abort("c1")
    with pytest.raises(Error):
        folder.commit("c1", 2, names)
    assert len(files_under(seaweed, root)) == len(before)
    write(f"s3://{root}", "c2", {"part-0": "c"}, overwrite=bool(before))
    assert read(f"s3://{root}") == ["c"]


@pytest.mark.parametrize("ending", ["commit", "abort"])
def test_a_write_ends_the_uploads_that_its_killed_attempts_began(seaweed, ending):
    folder, names = staged(f"s3://data/uploads-{ending}", "c1", {"part-0": "a"})
    own = f"uploads-{ending}/_staging-for{tag_of('c1')}/part.1"
    others = f"uploads-{ending}/_staging-for{tag_of('c2')}/part.1"
    for key in (own, others):
        seaweed.call_s3("create_multipart_upload", Bucket="data", Key=key)
    folder.commit("c1", 1, names) if ending == "commit" else folder.abort("c1")
    unfinished = {upload["Key"] for upload in seaweed.list_multipart_uploads("data")}
    assert unfinished & {own, others} == {others}


def test_an_input_that_changes_or_loses_a_part_is_an_error(seaweed):
    write("s3://data/harmed", "c1", {"part-0": "a", "part-1": "b"})
    first, second = list_inputs("s3://data/harmed", None)
    seaweed.pipe_file(first.path, b"z")
    with pytest.raises(InputError, match="changed"), first.open():
        pass
    seaweed.rm_file(second.path)
    with pytest.raises(InputError, match="is gone"):
        read("s3://data/harmed")


def test_jobs_and_put_use_s3(seaweed, start_cluster):
    cluster = start_cluster("--slots", 2)
    seaweed.pipe_file("data/lines.txt", numbered_lines(50_000))
    with cluster.connect() as sc:
        rows = sc.read_text("s3://data/lines.txt", 3).map(lambda n: {"n": int(n), "k": int(n) % 2})
        rows.write_parquet("s3://data/table", partition_by="k")
        with pytest.raises(shoal.TaskError):
            rows.map(lambda row: 1 / (row["n"] - 49_999)).write_text("s3://data/table", True)
        assert sc.read_parquet("s3://data/table").map(lambda row: row["n"]).sum() == sum(
            range(50_000)
        )
    assert len(seaweed.find("data/table")) == 7
    assert cluster.shoal("fs", "put", "s3://data/lines.txt", "shoal://in/").returncode == 0
    assert content(cluster, "in/lines.txt") == numbered_lines(50_000)


class NameNode(BaseHTTPRequestHandler):
    def do_GET(self):
        url, files = urlsplit(self.path), self.server.files
        path, query = url.path.removeprefix("/webhdfs/v1"), dict(parse_qsl(url.query))
        inside = [name for name in files if name.rpartition("/")[0] == path]
        if path not in files and not inside:
            error = {"exception": "FileNotFoundException", "message": path}
            self.answer(404, json.dumps({"RemoteException": error}).encode())
        elif query["op"] == "GETFILESTATUS":
            self.answer(200, json.dumps({"FileStatus": self.status(path, "")}).encode())
        elif query["op"] == "LISTSTATUS":
            found = [self.status(n, n.rpartition("/")[2]) for n in inside] or [
                self.status(path, "")
            ]
            self.answer(200, json.dumps({"FileStatuses": {"FileStatus": found}}).encode())
        elif "datanode" in query:
            self.answer(200, files[path][int(query["offset"]) :][: int(query["length"])])
        else:
            self.answer(307, b"", Location=f"http://{self.headers['Host']}{self.path}&datanode=1")

    def status(self, path, suffix):
        data = self.server.files.get(path)
        kind = "DIRECTORY" if data is None else "FILE"
        return {
            "pathSuffix": suffix,
            "type": kind,
            "length": len(data or b""),
            "modificationTime": 7,
        }

    def answer(self, status, body, **headers):
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def test_jobs_and_put_read_webhdfs(sc, cluster):
    with ThreadingHTTPServer(("127.0.0.1", 0), NameNode) as server:
        lines = numbered_lines(1000)
        server.files = {"/logs/_SUCCESS": b"", "/logs/a": lines[:4000], "/logs/b": lines[4000:]}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"webhdfs://127.0.0.1:{server.server_port}/logs"
        assert sc.read_text(url, 3).map(int).collect() == list(range(1000))
        assert sc.read_text(f"{url}/a").count() == 250
        with pytest.raises(InputError, match="does not exist"):
            sc.read_text(f"{url}/c")
        assert cluster.shoal("fs", "put", url, "shoal://from-hdfs").returncode == 0
        server.shutdown()
    assert content(cluster, "from-hdfs/b") == lines[4000:]
