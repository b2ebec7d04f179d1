"""JSON whose fields do not keep to one type."""

import re

import pytest

import shoal

GOOD = '{"id": 1, "n": 1}\n'


@pytest.mark.parametrize(
    ("files", "place", "value"),
    [
        ([GOOD + '\n{"id": 2, "n": "two"}\n' + GOOD], "0.json, line 3", '"two"'),
        ([GOOD, '{"id": 2}\n{"n": {"a": [1]}}\n'], "1.json, line 2", '{"a": [1]}'),
        ([GOOD * 70_000 + '{"n": [true]}\n'], "0.json, line 70,001", "[true]"),
        (['[\n{"n": 1},\n{"n": "é"}\n]'], "0.json, line 3", '"é"'),
    ],
    ids=["one batch", "two files", "far in", "a document"],
)
def test_a_mixed_field_is_named_with_its_line_and_a_remedy(sc, tmp_path, files, place, value):
    for number, text in enumerate(files):
        (tmp_path / f"{number}.json").write_text(text)
    said = re.escape(f"{place}: the field 'n' holds {value}")
    with pytest.raises(shoal.Error, match=said) as raised:
        sc.sql(f"FROM '{tmp_path}'").collect()
    remedy = re.search(r"columns = \{.*?, …", str(raised.value))[0].replace(", …", "}")
    rows = sc.sql(f"SELECT DISTINCT n FROM read_json('{tmp_path}', {remedy}) WHERE n NOTNULL")
    assert {row["n"] for row in rows.collect()} == {"1", value.strip('"')}
    with pytest.raises(shoal.Error, match=f"{said}, which does not fit the type int64"):
        sc.sql(f"FROM read_json('{tmp_path}', columns = {{n: 'BIGINT'}})").collect()


def test_numbers_with_and_without_quotes_take_the_type_that_is_given(sc, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"n": 1}\n{"n": "20"}\n{}\n')
    query = f"FROM read_json('{tmp_path}', columns = {{n: 'BIGINT'}})"
    assert sc.sql(query).collect() == [{"n": 1}, {"n": 20}, {"n": None}]


def test_a_line_that_is_no_object(sc, tmp_path):
    (tmp_path / "a.jsonl").write_text(GOOD + "7\n")
    with pytest.raises(shoal.Error, match="line 2: a row must be an object, not 7"):
        sc.sql(f"FROM '{tmp_path}'").collect()
