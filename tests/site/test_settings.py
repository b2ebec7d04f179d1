import sqlite3
from contextlib import closing

import pytest

from shoal_site.settings import _SET_UP_SQLITE, _number


@pytest.mark.parametrize("text", ["1y", "2 weeks", "1,000", "-1", "never", "nan"])
def test_a_time_to_keep_is_never_guessed(monkeypatch, text):
    monkeypatch.setenv("SHOAL_KEEP_HISTORY", text)
    with pytest.raises(SystemExit, match="SHOAL_KEEP_HISTORY must be a plain number"):
        _number("SHOAL_KEEP_HISTORY", 90)


@pytest.mark.parametrize(("text", "days"), [("", 90), ("0", 0), ("0.5", 0.5), ("1e6", 10**6)])
def test_numbers_are_read_as_written(monkeypatch, text, days):
    monkeypatch.setenv("SHOAL_KEEP_HISTORY", text)
    assert _number("SHOAL_KEEP_HISTORY", 90) == days


def test_sqlites_log_shrinks_after_a_large_write(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as database:
        database.executescript(_SET_UP_SQLITE)
        database.execute("CREATE TABLE t AS SELECT zeroblob(10000000)")
        assert (tmp_path / "db-wal").stat().st_size > 10_000_000
        database.execute("INSERT INTO t VALUES (1)")
        assert (tmp_path / "db-wal").stat().st_size == 4 << 20
