from operator import add

import pytest

import shoal


def parse_order(line):
    return int(line)


def test_a_task_error_shows_the_users_traceback_and_leaves_no_output(sc, tmp_path):
    orders = sc.parallelize(["1", "2", "n/a", "4"], 4).map(parse_order)
    with pytest.raises(shoal.TaskError) as raised:
        orders.write_text(tmp_path / "out")
    text = str(raised.value)
    assert "parse_order raised ValueError: invalid literal" in text
    assert "'n/a'" in text
    assert "return int(line)" in text
    assert "shoal/runtime" not in text
    assert list(tmp_path.iterdir()) == []
    assert sc.range(3).sum() == 3


def test_a_missing_input_is_refused_before_any_task(sc, cluster, tmp_path):
    with pytest.raises(shoal.InputError, match=r"nothing\.txt does not exist"):
        sc.read_text(tmp_path / "nothing.txt").count()
    assert cluster.attempts(sc.job_id) == []


def test_an_existing_output_is_refused_before_any_task(sc, cluster, tmp_path):
    with pytest.raises(shoal.OutputError, match="already exists"):
        sc.range(10).sort_by(str, partitions=2).write_text(tmp_path)
    assert cluster.attempts(sc.job_id) == []


def test_an_output_may_replace_its_own_input(sc, tmp_path):
    out = tmp_path / "out"
    sc.range(5, partitions=2).write_text(out)
    assert sorted(path.name for path in out.iterdir()) == ["_SUCCESS", "part-00000", "part-00001"]
    sc.read_text(out).map(lambda line: line * 2).write_text(out, overwrite=True)
    assert sc.read_text(out).collect() == ["00", "11", "22", "33", "44"]
    assert list(tmp_path.iterdir()) == [out]


def test_an_unknown_option_is_refused_by_name(cluster):
    with pytest.raises(shoal.UsageError, match="retrys"):
        cluster.connect(retrys=1)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (([1], 1), "reduce_by_key raised TypeError: a key of type list"),
        (((1, {}), 1), "reduce_by_key raised TypeError: a key of type dict"),
        ((1, 2, 3), r"an operation by key, which needs \(key, value\) pairs, raised"),
        ((1, None), "add raised TypeError: unsupported operand"),
    ],
)
def test_a_function_is_blamed_only_for_a_record_that_reached_it(sc, record, cause):
    with pytest.raises(shoal.TaskError, match=f"^record 2 of task 0: {cause}"):
        sc.parallelize([(1, 1), record], 1).reduce_by_key(add).collect()


def test_distinct_names_the_type_that_cannot_be_a_key(sc):
    with pytest.raises(shoal.TaskError, match=r"^record 2 of task 0: .* a key of type dict"):
        sc.parallelize([1, {}, 2], 1).distinct().collect()


def test_a_record_that_cannot_be_pickled_is_named(sc):
    odd = sc.range(9, partitions=1).map(lambda n: (n, (x for x in ()) if n == 5 else n))
    with pytest.raises(shoal.TaskError, match=r"^record 6 of task 0: pickling .*\n.*\(5, <gen"):
        odd.collect()
    with pytest.raises(shoal.TaskError, match=r"^key 5: pickling .* 'generator'"):
        odd.group_by_key(2).count()


def test_a_piped_line_that_is_not_utf8_is_named_with_its_command(sc):
    with pytest.raises(shoal.TaskError, match=r"line 2 that .printf .* not UTF-8: b'caf\\xe9"):
        sc.range(1).pipe(r"printf 'tea\ncaf\351\n'").collect()


@pytest.mark.parametrize("partition_by", [None, "k"])
def test_parquet_names_the_column_whose_number_would_be_rounded(sc, tmp_path, partition_by):
    records = sc.parallelize([{"k": 1, "a": 2**60 + 1}, {"k": 1, "a": 1.5}], 2)
    with pytest.raises(shoal.OutputError, match=f"column 'a' is of type double: .*{2**60 + 1}"):
        records.write_parquet(tmp_path / "out", partition_by=partition_by)
    assert list(tmp_path.iterdir()) == []
