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
