"""A password or token in an input's URL is used, and never shown."""

import functools
import gzip
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import shoal
from shoal.storage.filesystems import shown


class Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        if "Authorization" not in self.headers or not self.path.endswith("?token=sesame"):
            return self.send_error(403)
        return super().send_head()


@pytest.fixture
def served(tmp_path):
    handler = functools.partial(Guarded, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_no_error_or_record_shows_a_password_or_token(cluster, served, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a,b\n1,2\n3\n"))
    url = f"http://ann:sesame@{served}/a.gz?token=sesame"
    with cluster.connect(retries=0) as sc:
        assert sc.read_files(url).keys().collect() == [f"http://{served}/a.gz"]
        missing = functools.partial(sc.read_text, url.replace("a.gz", "b.gz"))
        parsed = functools.partial(sc.read_text(url).map, int)
        readers = [
            functools.partial(read, url) for read in (sc.read_csv, sc.read_json, sc.read_parquet)
        ]
        query = functools.partial(sc.sql, f"FROM '{url}'")
        for dataset in [missing, parsed, query, *readers]:
            with pytest.raises(shoal.Error, match=rf"http://{served}/[ab]\.gz") as raised:
                dataset().count()
            assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "safe"),
    [
        ("sftp://ann:p@ss@host/a@b", "sftp://ann:…@host/a@b"),
        ("https://token@host/a.csv?X-Amz-Signature=x/y", "https://host/a.csv"),
        ("webhdfs://ann@host:9870/a?delegation=x", "webhdfs://ann@host:9870/a"),
        ("s3://bucket/part-?.csv", "s3://bucket/part-?.csv"),
        ("/data/what?a=b", "/data/what?a=b"),
    ],
)
def test_how_a_url_is_shown(url, safe):
    assert shown(url) == safe
