"""The block store as jobs, REST, commands and fsspec use it."""

import gzip
import json
import os
import random

import fsspec
import httpx
import pandas as pd
import pytest

import shoal
from shoal.errors import InputError, OutputError
from shoal.protocol import limits
from tests.support.blocks import content, numbered_lines, put, replicas, store_of
from tests.support.waiting import until

DATA = random.Random(1).randbytes(700_000)


@pytest.fixture
def name(request):
    return request.node.originalname


def names(cluster, folder):
    return [
        e.path.removeprefix(f"{folder}/") for e in store_of(cluster).entries(folder, recursive=True)
    ]


def test_a_file_has_a_replica_on_each_node_and_any_range_of_it_can_be_read(cluster, name):
    version = put(cluster, name, DATA, block_size="300KB")
    assert [len(nodes) for nodes in replicas(cluster, version).values()] == [2, 2, 2]
    assert content(cluster, name) == DATA
    ranges = {"0-0": DATA[:1], "307199-307200": DATA[307199:307201], "-5": DATA[-5:]}
    for asked, expected in (ranges | {"131072-": DATA[131072:], "9-9999999": DATA[9:]}).items():
        response = cluster.api.get(f"/files/{name}", headers={"Range": f"bytes={asked}"})
        assert (response.status_code, response.content) == (206, expected)
    assert cluster.api.get(f"/files/{name}", headers={"Range": "bytes=700000-"}).status_code == 416


def test_rest_refuses_what_it_cannot_do_and_loses_nothing(cluster, name):
    put(cluster, f"{name}/a", b"first")
    for path, params, status in [
        (f"{name}/a", {}, 409),
        (f"{name}/a/b", {"overwrite": True}, 409),
        (name, {"overwrite": True}, 409),
        (f"{name}/%2E%2E/b", {}, 400),
        (f"{name}/b%00", {}, 400),
        (f"{name}/b", {"replicas": 0}, 400),
        (f"{name}/b", {"replicas": "many"}, 400),
        (f"{name}/b", {"block_size": "1"}, 400),
    ]:
        assert cluster.api.put(f"/files/{path}", content=b"x", params=params).status_code == status
    assert cluster.api.delete(f"/files/{name}").status_code == 409
    assert httpx.put(f"{cluster.url}/api/v1/files/{name}/c", content=b"x").status_code == 401
    assert httpx.get(f"{cluster.url}/api/v1/files/{name}/a").status_code == 401
    assert names(cluster, name) == ["a"]
    assert content(cluster, f"{name}/a") == b"first"


def test_a_folder_lists_in_pages_and_moves_in_one_step(cluster, name):
    for path in ("A", "a.txt", "a/1", "a/2/x", "a0", "é ?#%"):
        put(
            cluster,
            f"{name}/{path}".replace("%", "%25").replace("?", "%3F").replace("#", "%23"),
            b"12",
        )
    page, seen = {"next": ""}, []
    while page["next"] is not None and len(seen) < 9:
        page = cluster.get(f"/files/{name}", limit=1, cursor=page["next"])
        seen += [(item["path"].partition("/")[2], item["size"]) for item in page["items"]]
    assert seen == [("A", 2), ("a.txt", 2), ("a", 4), ("a0", 2), ("é ?#%", 2)]
    assert cluster.api.post(f"/files/{name}/a", json={"to": f"{name}/a/2/y"}).status_code == 400
    assert cluster.api.post(f"/files/{name}/a", json={"to": f"{name}/b"}).status_code == 204
    assert names(cluster, name) == ["A", "a.txt", "a0", "b/1", "b/2/x", "é ?#%"]


def test_an_upload_that_breaks_off_leaves_no_name_and_no_blocks(cluster, name):
    before = replicas(cluster).keys()

    def breaking():
        yield DATA * 3
        until(lambda: replicas(cluster).keys() - before)
        assert cluster.api.get(f"/files/{name}").status_code == 404
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        cluster.api.put(f"/files/{name}", content=breaking(), params={"block_size": "256KB"})
    until(lambda: replicas(cluster).keys() <= before)
    assert cluster.api.get(f"/files/{name}").status_code == 404


def test_a_stream_that_trickles_renews_its_hold(cluster, name, monkeypatch):
    store, calls = store_of(cluster), []
    with store.create(name, block_size=600_000) as file:
        file.write(DATA)
        file.flush()
        until(lambda: replicas(cluster, file.raw._upload.id))
        send = store.link._send
        monkeypatch.setattr(store.link, "_send", lambda call: calls.append(call) or send(call))
        monkeypatch.setattr(limits, "HOLD", 0)
        until(lambda: (file.write(b"x"), file.flush(), calls)[2])
    assert content(cluster, name).startswith(DATA + b"x")


def test_readers_keep_their_version_until_they_are_done(cluster, name):
    old = put(cluster, name, numbered_lines(100))
    with cluster.connect() as sc, store_of(cluster).open(name) as file:
        lines = sc.read_text(f"shoal://{name}")
        new = put(cluster, name, b"new\n", overwrite=True)
        assert content(cluster, name) == b"new\n"
        cluster.api.delete(f"/files/{name}").raise_for_status()
        until(lambda: not replicas(cluster, new))
        assert lines.count() == 100
        assert file.read() == numbered_lines(100)
    until(lambda: not replicas(cluster, old))


def test_jobs_write_and_read_every_format(sc, cluster, name):
    rows = [{"id": n, "kind": "ab"[n % 2], "text": f"line\n{n}"} for n in range(500)]
    for kind in ("csv", "json", "parquet"):
        getattr(sc.parallelize(rows, 3), f"write_{kind}")(f"shoal://{name}/{kind}")
        assert getattr(sc, f"read_{kind}")(f"shoal://{name}/{kind}").collect() == rows
        whole = content(cluster, f"{name}/{kind}/part-00000.{kind}".replace(".json", ".jsonl"))
        put(cluster, f"{name}/cut.{kind}", whole, block_size="1KB")
        assert getattr(sc, f"read_{kind}")(f"shoal://{name}/cut.{kind}").collect() == rows[:166]
    put(cluster, f"{name}/log.gz", gzip.compress(numbered_lines(5000)), block_size="1KB")
    assert sc.read_text(f"shoal://{name}/*.gz").map(int).collect() == list(range(5000))
    with pytest.raises(InputError, match="matches no file"):
        sc.read_text(f"shoal://{name}/*.txt")


def test_an_output_appears_whole_and_replaces_only_when_asked(sc, cluster, name):
    path = f"shoal://{name}"
    sc.range(6, partitions=3).write_text(path)
    with pytest.raises(OutputError, match="already exists"):
        sc.range(1).write_text(path)
    with pytest.raises(shoal.TaskError):
        sc.range(4, partitions=2).map(lambda n: 1 // (3 - n)).write_text(path, overwrite=True)
    assert names(cluster, name) == ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    sc.read_text(path, 1).map(lambda line: line * 2).write_text(path, overwrite=True)
    assert names(cluster, name) == ["_SUCCESS", "part-00000"]
    assert sc.read_text(path).collect() == [str(n) * 2 for n in range(6)]


def test_large_values_are_blocks_that_go_with_their_job(cluster):
    before = replicas(cluster).keys()
    with cluster.connect() as sc:
        shared = sc.broadcast(DATA * 3)
        saved = sc.range(2, partitions=2).map(lambda n: shared.value[n:]).checkpoint()
        assert len(replicas(cluster).keys() - before) >= 3
        assert saved.collect() == [DATA * 3, (DATA * 3)[1:]]
    until(lambda: replicas(cluster).keys() <= before)


def test_commands(cluster, name, tmp_path):
    def fs(*arguments, **keywords):
        done = cluster.shoal("fs", *arguments, cwd=tmp_path, **keywords)
        assert done.returncode == 0, done.stderr
        return done.stdout

    files = {"part-2": b"a\nb\n", "part-10": b"c\n", ".note": DATA, "deep/empty": b""}
    for path, data in files.items():
        (tmp_path / "in" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / path).write_bytes(data)
    fs("put", "in", f"shoal://{name}/one", "--block-size", "256KB", "--replicas", 1)
    fs("put", "-", f"shoal://{name}/one/part-11", input="d\n")
    fs("mv", f"shoal://{name}/one", f"shoal://{name}/two")
    assert fs("cat", f"shoal://{name}/two") == "a\nb\nc\nd\n"
    assert fs("head", "-n", 3, f"shoal://{name}/two") == "a\nb\nc\n"
    assert [item["type"] for item in json.loads(fs("ls", name, "--json"))] == ["folder"]
    usage = json.loads(fs("du", name, "--json"))
    assert (usage["files"], usage["size"], usage["on_disk"]) == (5, 700_008, 700_010)
    fs("get", f"shoal://{name}/two", "out")
    assert {path: (tmp_path / "out" / path).read_bytes() for path in files} == files
    assert "already exists" in cluster.shoal("fs", "get", f"{name}/two", tmp_path / "out").stderr
    assert fs("fsck", name, "--verify").startswith("healthy: 5 files in 6 blocks")
    fs("rm", "-r", f"shoal://{name}")
    assert "does not exist" in cluster.shoal("fs", "ls", name).stderr


def test_pandas_opens_stored_paths_here_and_in_tasks(sc, cluster, name):
    options = {"server": cluster.url, "token": cluster.token}
    frame = pd.DataFrame({"n": range(1000), "text": ["é"] * 1000})
    frame.to_csv(f"shoal://{name}/a.csv.gz", index=False, storage_options=options)
    frame.to_parquet(f"shoal://{name}/b/a.parquet", storage_options=options)
    assert pd.read_csv(f"shoal://{name}/a.csv.gz", storage_options=options).equals(frame)
    assert pd.read_parquet(f"shoal://{name}/b", storage_options=options).equals(frame)
    system = fsspec.filesystem("shoal", **options)
    assert system.glob(f"{name}/**/a.*") == [f"{name}/a.csv.gz", f"{name}/b/a.parquet"]
    with pytest.raises(FileNotFoundError):
        system.open(f"{name}/absent")
    with pytest.raises(ZeroDivisionError), system.open(f"{name}/torn", "wb") as file:
        file.write(b"half") / 0
    assert not system.exists(f"{name}/torn")

    def size(path):
        with fsspec.open(path, compression="infer") as file:
            return len(file.readlines())

    assert sc.parallelize([f"shoal://{name}/a.csv.gz"]).map(size).collect() == [1001]


class Unprintable:
    def __str__(self):
        raise ZeroDivisionError


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_a_failed_write_through_wrappers_replaces_nothing(cluster, name, suffix):
    options = {"server": cluster.url, "token": cluster.token}
    put(cluster, name + suffix, b"old")
    frame = pd.DataFrame({"n": [1, 2, Unprintable()]})
    with pytest.raises(ZeroDivisionError):
        frame.to_csv(f"shoal://{name}{suffix}", chunksize=1, storage_options=options)
    assert content(cluster, name + suffix) == b"old"
    try:
        raise KeyError
    except KeyError:
        frame[:2].to_csv(f"shoal://{name}{suffix}", storage_options=options)
    assert len(pd.read_csv(f"shoal://{name}{suffix}", storage_options=options)) == 2


def test_fsspec_removes_one_file_by_its_exact_name(cluster, name):
    for file in ("a1", "a[1]"):
        put(cluster, f"{name}/{file}", b"x")
    fsspec.filesystem("shoal", server=cluster.url, token=cluster.token).rm_file(f"{name}/a[1]")
    assert names(cluster, name) == ["a1"]


def test_an_ended_jobs_token_changes_no_file(cluster, name):
    put(cluster, name, b"x")
    with cluster.connect() as sc:
        token = sc._session.client.briefing.token
    system = fsspec.filesystem("shoal", server=cluster.url, token=token)
    assert system.cat_file(name) == b"x"
    with pytest.raises(shoal.JobError, match="has ended"):
        system.rm_file(name)


def test_the_schema_describes_uploads(cluster):
    call = cluster.get("/openapi.json")["paths"]["/api/v1/files/{path}"]["put"]
    parameters = {parameter["name"] for parameter in call["parameters"]}
    assert parameters == {"path", "overwrite", "block_size", "replicas"}
    assert list(call["requestBody"]["content"]) == ["application/octet-stream"]
    assert list(call["responses"]) == ["201"]


def test_a_plain_path_that_the_nodes_do_not_share_is_refused_before_any_work(sc, tmp_path):
    """Each process has a /proc/self of its own, which stands in for another machine's disk."""
    (tmp_path / "in").write_text("x\n")
    descriptor = os.open(tmp_path, os.O_RDONLY)
    with pytest.raises(InputError, match=r"node-1, node-2 cannot see.*shoal fs put"):
        sc.read_text(f"/proc/self/fd/{descriptor}/in")
    with pytest.raises(OutputError, match=r"node-1, node-2 cannot see.*shoal fs put"):
        sc.range(1).write_text(f"/proc/self/fd/{descriptor}/out")
    os.close(descriptor)
    assert os.listdir(tmp_path) == ["in"]
