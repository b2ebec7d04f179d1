import json
import os
import pty
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shoal
from tests.sql.conftest import Tables
from tests.support.clusters import SHOAL, environment_for
from tests.support.waiting import until

JOIN = "SELECT a.s, count(*) FROM a JOIN c USING (i) WHERE a.l > 3 GROUP BY 1"


def test_explain_tells_what_is_read_and_how_it_is_joined(split, cluster, folder):
    plan = split.plan(JOIN)
    assert "scan a (i, l, s)" in plan
    assert "skipping by l" in plan
    assert "by broadcast" in plan
    assert "measured" in split.plan(f"ANALYZE {JOIN}")
    with cluster.connect(sql_partitions=2, sql_broadcast=0) as sc:
        assert "too much to broadcast" in Tables(sc, folder).plan(JOIN)
    with cluster.connect() as sc:
        assert "too small to be worth splitting" in Tables(sc, folder).agree(JOIN)


def test_python_and_sql_steps_mix(split, tmp_path):
    sc, calls = split.sc, split.sc.counter("calls")

    def record(n):
        calls.add()
        return {"n": n, "odd": n % 2} | ({"late": "yes"} if n == 99 else {})

    first = sc.sql(
        "SELECT odd, sum(n) total, max(late) late FROM t GROUP BY odd",
        t=sc.range(100, partitions=3).map(record),
    )
    second = sc.sql("SELECT total + 1 AS total, late FROM f ORDER BY 1", f=first)
    assert second.map(lambda row: (row["total"], row["late"])).collect() == [
        (2451, None),
        (2501, "yes"),
    ]
    assert calls.value == 100
    second.write_parquet(tmp_path / "out")
    assert pq.read_table(tmp_path / "out").schema.types == [pa.int64(), pa.string()]
    nothing = sc.parallelize([{"n": 1}]).filter(lambda row: False)
    assert sc.sql("SELECT count(n) c FROM t WHERE t.k > 1", t=nothing).collect() == [{"c": 0}]


def test_a_query_reads_files_by_name(split, tmp_path):
    (tmp_path / "prices.csv").write_text("Prices\nzip;cents\n00123;5\n00123;7\n")
    (tmp_path / "é.jsonl").write_text('{"zip": "00123", "n": 1}\n{"zip": "é", "n": "2"}\n')
    (tmp_path / "log.txt").write_text("a\n\nb\n")
    text = f"""
        SELECT zip, sum(prices.cents) cents, max(n) n, (SELECT list(line) FROM read_lines(?)) lines
        FROM read_json('{tmp_path}/é.jsonl', columns = {{zip: 'TEXT'}}) j
        JOIN '{tmp_path}/prices.csv' USING (zip), range(3) r(n) GROUP BY zip; -- all of them
    """
    rows = split.sc.sql(text, [str(tmp_path / "log.txt")]).collect()
    assert rows == [{"zip": "00123", "cents": 36, "n": 2, "lines": ["a", "", "b"]}]


def test_filters_leave_row_groups_unread(cluster, folder):
    with cluster.connect(sql_partitions=2) as sc:
        Tables(sc, folder).agree("SELECT s FROM a WHERE id < 10")
    assert sum(attempt["records_in"] for attempt in cluster.attempts(sc.job_id)) == 21


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT 'é',\n  x FORM t y", "line 2, column 10: syntax error"),
        ("SELECT 1\nFROM ordes", "line 2, column 6: there is no table ordes; did you mean orders?"),
        ("EXPLAIN SELECT cent FROM orders", 'line 1, column 16: .*"cent"'),
        ("FROM '{}' o\nWHERE o.cent > 1", 'line 2, column 7: .*"cent"'),
        ("FROM '{}' SELECT nope", 'column \\d\\d+: .*"nope"'),
        ("SELECT $x", "line 1, column 8: no value"),
        ("DROP TABLE orders", "one query at a time"),
        ("SELECT 1; SELECT 2", "one query at a time"),
        (" -- nothing", "empty"),
    ],
)
def test_mistakes_are_placed_before_any_task_runs(cluster, sc, tmp_path, text, message):
    path = tmp_path / "orders.csv"
    path.write_text("id,cents\n" + "1,2\n" * 400_000)
    with pytest.raises(shoal.UsageError, match=message):
        sc.sql(text.format(path), orders=sc.read_csv(path))
    assert cluster.attempts(sc.job_id) == []


def test_a_value_that_cannot_be_computed_fails_the_query(split):
    with pytest.raises(shoal.TaskError, match="Could not convert string"):
        split.sql("SELECT s::INT FROM a").collect()


def test_named_tables_serve_other_jobs(cluster, sc, split, tmp_path):
    (tmp_path / "part.csv").write_text("code,n\n12,1\n")
    sc.define_table("Codes", tmp_path, types={"code": str})
    assert cluster.get("/tables/codes")["columns"] == [["code", "VARCHAR"], ["n", "BIGINT"]]
    assert split.sc.table("codes").collect() == [{"code": "12", "n": 1}]
    posted = cluster.api.post("/sql", json={"query": "FROM CODES WHERE n = ?", "params": [1]})
    assert cluster.ended(posted.json()["id"])["result"]["rows"] == [["12", 1]]
    assert cluster.api.put("/tables/other", json={"path": "relative.csv"}).status_code == 400
    sc.drop_table("codes")
    with pytest.raises(shoal.UsageError, match=r"no table codes.* a folder as 'codes/'"):
        split.sql("FROM codes")


def test_the_command_prints_a_table_csv_or_json(cluster, tmp_path):
    (tmp_path / "t.csv").write_text("name,n\n=1+1,2\nb,10\n")

    def output(*words, **keywords):
        done = cluster.shoal("sql", "--table", "t=t.csv", *words, cwd=tmp_path, **keywords)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert output(input="FROM t; SELECT ';' s").splitlines() == [
        *["name   n", "----  --", "=1+1   2", "b     10"],
        *["s", "-", ";"],
    ]
    assert output("FROM t", "--format", "csv").splitlines() == ["name,n", "'=1+1,2", "b,10"]
    rows = output("FROM t WHERE n > $least", "--param", "least=5", "--json")
    assert json.loads(rows) == [{"name": "b", "n": 10}]


def test_a_query_outlives_the_node_that_held_its_shuffles(start_cluster, folder):
    own = start_cluster("--nodes", 2, "--slots", 1)
    with own.connect(sql_partitions=3, sql_broadcast=0) as sc:
        text = "SELECT a.id, b.m, b.s, random() r FROM a FULL JOIN b USING (l) ORDER BY ALL"
        dataset = Tables(sc, folder).sql(text)
        before, tried = dataset.collect(), len(own.attempts(sc.job_id))
        pid = own.signal(own.attempts(sc.job_id)[0]["node"], signal.SIGKILL)
        until(lambda: pid not in own.described["pids"].values())
        assert dataset.collect() == before
    assert len(own.attempts(sc.job_id)) > tried + 3


def test_what_duckdb_spills_is_counted(cluster):
    with cluster.connect(memory="256MB") as sc:
        text = "SELECT count(DISTINCT repeat('x', $width) || range) AS n FROM range(200000)"
        for width in (1, 1000):
            assert sc.sql(text, {"width": width}).collect() == [{"n": 200_000}]
    spilled = [attempt["bytes_spilled"] for attempt in cluster.attempts(sc.job_id)]
    assert min(spilled) == 0 < max(spilled)


def test_what_cannot_be_answered_rightly_is_refused(split):
    for value in ("to_hours(3000000)", "[{'wait': to_hours(3000000)}]"):
        with pytest.raises(shoal.TaskError, match="over 292 years"):
            split.sql(f"SELECT {value}").collect()
    assert len(split.sql("SELECT [to_hours(30), NULL] AS waits").first()["waits"]) == 2
    with pytest.raises(shoal.UsageError, match="the tables are: a, b, c"):
        split.sql("SHOW TABLES")


def test_the_prompt_reads_a_named_table_in_the_block_store_and_outlives_mistakes(cluster, split):
    split.sql("SELECT id FROM a").write_parquet("shoal://prompt/ids")
    assert split.sql("SELECT count(*) n FROM 'shoal://prompt/ids'").collect() == [{"n": 120}]
    assert cluster.shoal("table", "define", "ids", "shoal://prompt/ids").returncode == 0
    assert "shoal://prompt/ids" in cluster.shoal("table", "ls").stdout
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [SHOAL, "sql", "--retries", "0"],
        env=environment_for(cluster.home),
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as prompt:
        try:
            for typed, answer in [
                ("SELECT nope FROM ids;", "line 1, column 8"),
                ("SELECT 'x'::INT FROM ids;", "Could not convert"),
                ("SELECT sum(id)\nFROM ids;", "7140"),
            ]:
                os.write(keyboard, f"{typed}\n".encode())
                assert any(answer in line for line in prompt.stdout)
        finally:
            prompt.kill()
            os.close(keyboard)
            os.close(terminal)
    assert cluster.shoal("table", "drop", "ids").returncode == 0
    assert "no table ids" in cluster.shoal("sql", "FROM ids").stderr
