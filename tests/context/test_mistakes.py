"""What a program is told of the mistakes that people make at first."""

import re

import pytest

import shoal


@pytest.mark.parametrize(
    ("owner", "name", "advice"),
    [
        ("a dataset", "reduceByKey", "; use reduce_by_key"),
        ("a dataset", "saveAsTextFile", "; use write_text"),
        ("a dataset", "colect", "; did you mean collect?"),
        ("a dataset", "xyzzy", ""),
        ("sc", "textFile", "; use read_text"),
        ("sc", "paralellize", "; did you mean parallelize?"),
    ],
)
def test_a_wrong_name_gets_the_right_one(owner, name, advice):
    asked = shoal.Context(None) if owner == "sc" else shoal.Dataset(None, None)
    with pytest.raises(AttributeError) as raised:
        getattr(asked, name)
    assert str(raised.value) == f"{owner} has no {name!r}{advice}"


def test_rows_of_two_columns_are_not_taken_for_pairs(sc, tmp_path):
    (tmp_path / "two.csv").write_text("item,price\ntea,3\njam,5\n")
    rows = sc.read_csv(tmp_path / "two.csv")
    cause = re.escape("two.csv, line 2: an operation by key") + ".* dict is not a pair"
    for mistaken in (rows.reduce_by_key(max), rows.group_by_key(), rows.map_values(str)):
        with pytest.raises(shoal.TaskError, match=cause):
            mistaken.collect()


def test_a_task_that_lacks_a_package_is_told_of_dependencies(sc):
    with pytest.raises(shoal.TaskError, match="name it in the job's dependencies"):
        sc.parallelize(["absent_module"]).map(__import__).count()


def test_an_error_leaves_its_block_with_only_the_programs_frames(cluster, tmp_path):
    def read(sc):
        return sc.read_text(tmp_path / "absent.txt")

    with pytest.raises(shoal.InputError) as raised, cluster.connect() as sc:
        read(sc)
    assert [frame.name for frame in raised.traceback][1:] == ["read"]
