import pytest

from benchmarks import sql_generated, tpch, tpch_inputs
from benchmarks.agreement import difference
from tests.support.needs import need


@pytest.mark.parametrize(("first", "broadcast"), [(0, 0), (1000, "32MB")])
def test_generated_queries_agree_with_duckdb(cluster, tmp_path, first, broadcast):
    with cluster.connect(sql_partitions=3, sql_broadcast=broadcast) as sc:
        wrong, split = sql_generated.run(sc, tmp_path, range(first, first + 40))
    assert wrong == []
    assert split >= 36


def test_tpch_agrees_with_duckdb_and_no_task_reads_all_of_lineitem(cluster, tmp_path):
    need(tpch_inputs.QUERIES.exists(), "TPC-H's queries: python -m benchmarks.tpch_inputs")
    tpch_inputs.make_data(tmp_path, 0.01, "--row-group-bytes", "200000")
    duck = sql_generated.reference(tmp_path, tpch_inputs.TABLES)
    with cluster.connect(sql_partitions=3) as sc:
        for number, text in tpch_inputs.queries().items():
            dataset = tpch.ask(sc, tmp_path, text)
            problem = difference(dataset.collect(), duck.sql(text).fetchall(), ordered=True)
            assert (number, problem, sql_generated.is_split(dataset)) == (number, None, True)
    assert tpch.rows_by_task(cluster, sc.job_id) < duck.table("lineitem").shape[0]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT i + 1 AS i, count(*) FROM a GROUP BY i HAVING i > 3",
        "SELECT sum(i) AS i FROM a GROUP BY s HAVING i > 80",
        "SELECT -i AS i, i + 0 AS j, j * 2 FROM a WHERE j > 2",
        "SELECT * FROM (SELECT * FROM a JOIN c ON a.id = c.id) WHERE i_1 > 2",
        "SELECT * FROM a NATURAL JOIN (SELECT i, s FROM c)",
        "SELECT id, x FROM a, unnest([i, l]) u(x) WHERE x > 5",
        "SELECT w, count(*) FROM (SELECT unnest(split(s || ' q', ' ')) w FROM a) GROUP BY w",
        "SELECT a.id, t.id FROM a, LATERAL (FROM b WHERE b.i = a.i ORDER BY id LIMIT 2) t",
        "SELECT a.id, b.id FROM a ASOF LEFT JOIN b ON a.i = b.i AND a.id >= b.id",
        "SELECT p.x, list_transform([1], lambda i: i + l) FROM (SELECT {x: i} p, l FROM a)",
        "SELECT s, d, grouping(s, d), avg(m) FROM a GROUP BY CUBE (s, d)",
        "SELECT id, i FROM a UNION ALL BY NAME SELECT s, id FROM c",
        "SELECT id, lag(i IGNORE NULLS) OVER (PARTITION BY s ORDER BY id) FROM a",
        "SELECT id, n FROM a JOIN (VALUES (1, 'one'), (2, 'two')) v(k, n) ON i = k",
        "SELECT id FROM a WHERE (i, s) IN (SELECT i, s FROM b)",
        "SELECT s, (SELECT count(*) FROM b WHERE b.s = a.s), max(i) FROM a GROUP BY s",
        "SELECT sum(id + 9223372036854775000), arg_max(s, id), count(*) FROM a",
        "SELECT count(*), avg(m), sum(i), stddev(f), count(DISTINCT i) FROM e",
        "SELECT s, list(id) FROM (FROM a ORDER BY v DESC, id) GROUP BY s",
        "SELECT s, first(i), last(l), last(m) FILTER (i > 9) FROM (FROM a ORDER BY -id) GROUP BY s",
        "SELECT first(l), last(id), last(NULL::INT), last(7) FROM a WHERE id BETWEEN 45 AND 70",
        "SELECT s, first(i), last(l), count(DISTINCT d) FROM (FROM a ORDER BY v, id) GROUP BY s",
        "SELECT s, d, first(id), last(id) FROM a GROUP BY s, ROLLUP (d)",
        "SELECT s, epoch(avg(to_hours(id << 20))), max(to_hours(id << 22))::TEXT FROM a GROUP BY s",
        "SELECT h::TEXT FROM (SELECT [to_hours(id << 22)] h FROM c UNION SELECT NULL FROM b)",
        "SELECT x.id, y.id FROM a x JOIN b y ON x.d = y.d::TIMESTAMP AND x.i::FLOAT = y.m",
        "SELECT id FROM a WHERE d < 'infinity' AND i <= 2.5 AND l IN (1, 2, 3) AND s >= 'x'",
        "SELECT count(DISTINCT n), min(n) > '2020-01-01' FROM (SELECT now() n FROM a)",
        "SELECT count(*) FROM a WHERE d < current_date AND current_timestamp = now()",
        "WITH r AS (SELECT id, random() x FROM a) SELECT count(*) FROM r JOIN r q USING (id, x)",
    ],
)
def test_these_are_split(split, text):
    plan = split.agree(text)
    assert "3 tasks" in plan or "6 tasks" in plan
    assert "cannot be split" not in plan


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("SELECT median(i) FROM a", "needs all its values"),
        ("SELECT count(DISTINCT i) FROM a GROUP BY GROUPING SETS ((), ())", "needs all its values"),
        ("SELECT id, rank() OVER (ORDER BY i) FROM a", "no PARTITION BY"),
        ("SELECT count(*) FROM a GROUP BY s COLLATE nocase", "collation"),
        ("SELECT max(COLUMNS('i|l')) FROM a WHERE id > 5", "star"),
        ("SELECT count(*) FROM a POSITIONAL JOIN b", "positional"),
        ("SELECT to_json(a) FROM a WHERE id = 1", "not plainly a column"),
        ("PIVOT (SELECT s, d FROM a) ON s IN ('x', 'yy') USING count(*)", "pivot"),
        ("SELECT count(*) FROM a GROUP BY id::BIT", "type BIT"),
        (
            "WITH RECURSIVE r(n) AS (SELECT min(i) FROM c UNION SELECT n + 1 FROM r WHERE n < 6) "
            "SELECT id FROM a JOIN r ON i = n",
            "recursive",
        ),
    ],
)
def test_these_run_in_one_task_and_say_why(split, text, reason):
    (note,) = (line for line in split.agree(text).splitlines() if "cannot be split" in line)
    assert reason in note


def test_what_cannot_be_split_gets_input_that_is_reduced_already(split):
    plan = split.agree("SELECT max(COLUMNS(*)) FROM (SELECT s, sum(i) n FROM a GROUP BY s)")
    assert plan.index("partial aggregate") < plan.index("cannot be split")


def test_a_sort_with_no_limit_is_divided_by_ranges(split):
    assert "ranges" in split.agree("SELECT id FROM a ORDER BY s DESC, f, id", ordered=True)


def test_values_are_bound_and_never_read_as_sql(split):
    text = "SELECT id, $quote FROM a WHERE s = $quote AND d >= $day ORDER BY id LIMIT $n"
    assert "3 tasks" in split.agree(text, {"quote": "z'", "day": "2024-01-02", "n": 4}, True)
    split.agree("SELECT i % ?, count(*) FROM a WHERE s <> ? GROUP BY 1", [3, "' OR 1=1 --"])
