from operator import add

import pytest

import shoal


@pytest.fixture
def orders(tmp_path):
    """Line n holds n twice, but lines 30,000 and 45,000 are spoilt. Others are comments."""
    lines = [f"{n} {n}" if n % 3 == 0 else "#" for n in range(1, 50_001)]
    lines[29_999], lines[44_999] = "30000 n/a", "45000 ?"
    (tmp_path / "orders.txt").write_text("\n".join(lines))
    return tmp_path / "orders.txt"


def fields(sc, orders):
    return sc.read_text(orders, 4).filter(lambda line: line != "#").flat_map(str.split)


@pytest.mark.parametrize(
    "fail",
    [
        lambda words: words.map(int),
        lambda words: words.flat_map(lambda word: (int(word) for _ in "ab")),
        lambda words: words.flat_map(lambda word: iter([word] * 3)).key_by(len).map_values(int),
        lambda words: words.sort_by(int),
        lambda words: words.map_partitions(lambda each: map(int, each)),
        lambda words: words.key_by(bool).aggregate_by_key(0, lambda n, word: int(word), add),
    ],
)
def test_an_error_names_the_file_and_line(cramped, orders, fail):
    words = fields(cramped, orders).filter(lambda word: word != "?")
    with pytest.raises(shoal.TaskError, match=r"orders.txt, line 30,000: .*\n  record: .*'n/a'"):
        fail(words).count()


def test_an_error_after_a_shuffle_names_the_key(either):
    data = either.parallelize([("a", 1), ("b", 0), ("c", 2)], 2)
    after = [
        data.reduce_by_key(add).values(),
        data.group_by_key().map(lambda pair: pair[1][0]),
        data.full_outer_join(data).map(lambda pair: pair[1][0]),
        data.sort_by(lambda pair: pair[0]).values(),
    ]
    for values in after:
        with pytest.raises(shoal.TaskError, match=r"^key 'b': <lambda> raised ZeroDivisionError"):
            values.map(lambda value: 1 / value).count()


def test_bad_records_are_set_aside_once_and_read_back(cluster, orders):
    with cluster.connect(max_bad_records=2) as sc:
        numbers = fields(sc, orders).map(int)
        assert numbers.count() == len(numbers.sort_by(abs).collect()) == 2 * 16_666 - 2
        bad = sc.bad_records().collect()
    assert [(b["record"], b["origin"]) for b in bad] == [
        ("n/a", f"{orders}, line 30,000"),
        ("?", f"{orders}, line 45,000"),
    ]
    assert bad[0]["error"].startswith("int raised ValueError")
    assert cluster.get(f"/jobs/{sc.job_id}")["counters"] == {"bad records": 2}
    with cluster.connect() as later:
        assert later.bad_records(sc.job_id).collect() == bad


def test_a_record_that_fails_halfway_gives_nothing(cluster):
    with cluster.connect(max_bad_records=1) as sc:
        data = sc.parallelize([4, 1, 5], 1).flat_map(lambda x: (6 // (x - n) for n in range(2)))
        assert data.collect() == [1, 2, 1, 1]


def test_the_limit_is_for_the_whole_job_and_stops_a_write(cluster, orders, tmp_path):
    with cluster.connect(max_bad_records=1) as sc:
        numbers = fields(sc, orders).map(int)
        with pytest.raises(shoal.OutputError, match="has 2 bad records"):
            numbers.write_text(tmp_path / "out")
        assert list(tmp_path.iterdir()) == [orders]
        with pytest.raises(shoal.TaskError, match="has 2 bad records"):
            numbers.count()
        sc.bad_records().map(lambda bad: bad["record"]).write_text(tmp_path / "bad")
        assert sc.read_text(tmp_path / "bad").collect() == ["n/a", "?"]
        with pytest.raises(shoal.TaskError, match="set aside 1 already"):
            sc.parallelize("ab", 1).map(int).count()


def test_many_bad_records_do_not_each_reread_their_file(cluster, tmp_path):
    (tmp_path / "n.jsonl").write_text('"x"\n' * 30)
    with cluster.connect(max_bad_records=60) as sc:
        for read in (sc.read_text, sc.read_json):
            assert read(tmp_path / "n.jsonl", 1).map(int).count() == 0
        places = [bad["origin"].rpartition(", ")[2] for bad in sc.bad_records()]
    lines = [f"line {n}" for n in range(1, 31)]
    assert places == lines + lines[:20] + [f"record {n} after byte 0" for n in range(21, 31)]
