import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shoal.protocol.plans import Payload, digest_of
from shoal.stream.event_time import read_time
from shoal.stream.ledger import Ledger


def pairs(sc, folders):
    return sc.watch(folders.input, "json", max_files=1).map(tuple)


def extend(into, more):
    into += more
    return into


@pytest.mark.parametrize(
    ("size", "slide", "emit"), [(10, 10, "final"), (10, 4, "final"), (6, 3, "updates")]
)
def test_windows_equal_a_plain_model(sc, folders, size, slide, emit):
    rng, watermark, expected, late = random.Random(size + slide), -1000, defaultdict(list), []
    for batch in range(5):
        records = [(rng.choice("abc"), 9 * batch + rng.randrange(-14, 9)) for _ in range(30)]
        folders.drop(*records)
        for key, time in records:
            starts = [s for s in range(-10 * slide, 99, slide) if s <= time < s + size]
            late += [(key, time)] * (starts[0] + size <= watermark)
            for start in starts:
                if start + size > watermark:
                    expected[key, start, start + size].append(time)
        watermark = max(watermark, max(time for _, time in records) - 3)
    windows = pairs(sc, folders).repartition(2).window(size, slide, time=int, lateness=3, emit=emit)
    times = windows.aggregate([], lambda found, time: extend(found, [time]), extend)
    progress = times.write_json(folders.output, until_idle=0, flush=True)
    found = {(w["key"], w["start"], w["end"]): sorted(w["value"]) for w in folders.written()}
    assert found == {window: sorted(times) for window, times in expected.items()}
    assert emit == "updates" or len(folders.written()) == len(expected)
    control = sc.stream(str(folders.output))
    assert progress.late == len(late) > 0
    assert sorted(control.late().collect()) == sorted(late)
    control.clear_late()
    assert (control.late().count(), control.progress().late) == (0, len(late))


def test_a_window_closes_in_the_batch_that_passes_it_and_keeps_datetimes(sc, folders):
    folders.drop(("a", "2026-01-01T10:00:10Z"), ("a", "2026-01-01 10:00:50"))
    folders.drop(("b", "2026-01-01T12:01:00+02:00"))
    found, counts = [], pairs(sc, folders).window(timedelta(minutes=1), time=str).count()
    counts.foreach_batch(lambda b, n: found.append((n, b.collect())), name="dates", until_idle=0)
    start, end = (datetime(2026, 1, 1, 10, minute, tzinfo=UTC) for minute in (0, 1))
    assert found == [(2, [{"key": "a", "start": start, "end": end, "value": 2}])]


def test_keyed_state_survives_a_new_job(cluster, folders):
    def run():
        with cluster.connect() as sc:
            totals = pairs(sc, folders).update_state_by_key(
                lambda new, total: (total or 0) + sum(new) or None, partitions=2
            )
            totals.filter(lambda pair: pair[0] == "a").write_json(folders.output, until_idle=0)

    folders.drop(("a", 1), ("a", 2), *((f"other {n}", n) for n in range(3000)))
    folders.drop(("other 1", 1))
    run()
    for value in (4, -7, 5):
        folders.drop(("a", value))
    run()
    assert folders.written() == [["a", 3], ["a", 7], ["a", None], ["a", 5]]
    assert len(list(folders.output.glob("batch-*"))) == 4


def test_nan_is_one_key_in_state_that_is_loaded_again_and_in_a_table(cluster, folders):
    for _ in range(2):
        folders.drop("nan")
        with cluster.connect() as sc:
            keyed = sc.watch(folders.input, "json").map(lambda text: (float(text), 1))
            counts = keyed.update_state_by_key(lambda new, n: (n or 0) + len(new))
            named = counts.join(sc.parallelize([(float("nan"), "unknown")]))
            named.values().write_json(folders.output, until_idle=0)
    assert folders.written() == [[1, "unknown"], [2, "unknown"]]


def test_a_table_is_kept_until_it_is_refreshed(sc, folders, tmp_path):
    table, found = tmp_path / "table.jsonl", []
    table.write_text('["a", ["old"]]\n')
    for _ in range(3):
        folders.drop(("a", 1), ("b", 2))

    def note(batch, number):
        found.append(batch.map_values(lambda pair: pair[1] and extend(pair[1], "!")).collect())
        table.write_text('["a", ["new"]]\n["b", ["too"]]\n')
        if number == 2:
            sc.stream("refreshed").refresh()

    joined = pairs(sc, folders).left_outer_join(lambda: sc.read_json(table).map(tuple))
    joined.foreach_batch(note, name="refreshed", until_idle=0)
    old = [("a", ["old", "!"]), ("b", None)]
    assert found == [old, old, [("a", ["new", "!"]), ("b", ["too", "!"])]]


def test_a_large_table_is_joined_by_partition_to_a_union(sc, folders, source, monkeypatch):
    monkeypatch.setattr("shoal.stream.tables._PARTITION", 300_000)
    folders.drop((5, "file"), (-1, "file"))
    source.add("union", {"n": 99_999})
    entries = sc.read_stream(source.url, "union").map(lambda entry: (int(entry["n"]), "redis"))
    table = sc.range(100_000).map(lambda n: (n, n + 1))
    (pairs(sc, folders) + entries).join(table).write_json(folders.output, until_idle=0)
    assert sorted(folders.written()) == [[5, ["file", 6]], [99_999, ["redis", 100_000]]]


class InlineParts:
    def store(self, client, data):
        return Payload(digest_of(data), len(data), data)

    def load(self, client, part):
        return part.data


@given(st.lists(st.dictionaries(st.integers(0, 9), st.none() | st.integers()), min_size=20))
def test_a_ledger_is_read_back_as_it_was_written(steps):
    writer, follower = Ledger(InlineParts()), Ledger(InlineParts())
    writer.table.update({key: "x" * key for key in range(300)})
    writer.record(None, writer.table)
    for step in steps:
        for key, value in step.items():
            writer.table.pop(key, None) if value is None else writer.table.update({key: value})
        chain = writer.record(None, step)
        follower = follower.catch_up(None, chain)
        assert follower.table == writer.table
        assert len(chain) <= 16


@pytest.mark.parametrize("spelling", [1767225600.5, " 1767225600.5", "2026-01-01T01:00:00.5+01:00"])
def test_times_are_read_exactly(spelling):
    assert read_time(spelling)[0] == 1767225600_500000


@pytest.mark.parametrize("spelling", [None, "soon", "", float("nan"), "inf", "01/02/2026"])
def test_other_times_are_refused(spelling):
    with pytest.raises(ValueError, match="ISO 8601"):
        read_time(spelling)
