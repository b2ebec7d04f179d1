import itertools
import json

import pytest

from tests.support.redis_source import SourceRedis


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    server = SourceRedis(tmp_path_factory.mktemp("redis"))
    yield server
    server.stop()


class Folders:
    def __init__(self, root):
        self.input, self.output = root / "in", root / "out"
        self.input.mkdir()
        self._numbers = itertools.count()

    def drop(self, *records):
        hidden = self.input / ".new"
        hidden.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        hidden.rename(self.input / f"{next(self._numbers)}.jsonl")

    def written(self):
        parts = sorted(self.output.glob("batch-*/part-*"))
        return [json.loads(line) for part in parts for line in part.read_text().splitlines()]


@pytest.fixture
def folders(tmp_path):
    return Folders(tmp_path)
