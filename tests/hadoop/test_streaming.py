"""A Streaming job gives the lines that its programs give in a shell pipeline."""

import gzip
import json
import os
import random
import shlex
import subprocess
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shoal
from shoal.hadoop.arguments import parse
from shoal.hadoop.keys import KeyFields

BYTEWISE = os.environ | {"LC_ALL": "C"}
WORDS = """#!/bin/sh
echo reporter:status:splitting >&2
echo reporter:counter:words,mappers,1 >&2
tr ' ' '\\n' | awk '{print $0 "\\t" 1}'
"""
COUNT = """awk -F'\\t' 'NR > 1 && $1 "" != k {print k "\\t" n; n = 0} {k = $1 ""; n += $2}
    END {if (NR) print k "\\t" n}'
"""


@pytest.fixture
def stream(cluster, tmp_path):
    def run(flags):
        arguments = shlex.split(f"-output out -cmdenv LC_ALL=C --json --retries 0 {flags}")
        done = cluster.shoal("streaming", *arguments, cwd=tmp_path)
        done.parts = [part.read_bytes() for part in sorted(tmp_path.glob("out/part-*"))]
        return done

    return run


def shell(command, folder):
    return subprocess.check_output(["sh", "-c", command], cwd=folder, env=BYTEWISE)


def test_the_same_lines_as_a_pipeline_with_a_stable_bytewise_sort(stream, tmp_path):
    rng = random.Random(5)
    keys = [b"a", b"A", b"a\x01", b"a b", b"\xff\xfe", "é".encode(), b"", b"10", b"9", b"x\r"]
    values = [b"", b"\t", b"\tz\t\xe9\r", b"\ty"]
    lines = [rng.choice(keys) + rng.choice([*values, b"\t%d" % n]) for n in range(30_000)]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/part-2").write_bytes(b"\n".join(lines) + b"\n")
    (tmp_path / "in/part-10.gz").write_bytes(gzip.compress(b"a\tlast, with no line end"))
    done = stream("-D mapreduce.job.maps=5 -input in -mapper 'tr y Y' -reducer 'cat -n'")
    source = "(cat in/part-2; gunzip < in/part-10.gz)"
    assert done.parts == [shell(f"{source} | tr y Y | sort -s -t '\t' -k1,1 | cat -n", tmp_path)]


def test_shipped_programs_with_a_combiner_counters_and_three_reducers(cluster, stream, tmp_path):
    rng = random.Random(1)
    for name in "ab":
        text = (" ".join(f"w{rng.randrange(40)}" for _ in range(9)) for _ in range(500))
        (tmp_path / f"{name}.txt").write_text("\n".join(text) + "\n")
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/words.sh").write_text(WORDS)
    (tmp_path / "count").write_text(COUNT)
    done = stream(
        "-input a.txt b.txt -file tools/words.sh -mapper words.sh -combiner ./count "
        "-reducer 'sh count' -numReduceTasks 3"
    )
    expected = shell("cat ?.txt | sh tools/words.sh | sort -s -k1,1 | sh count", tmp_path)
    assert json.loads(done.stdout) == {"words.mappers": 2}, done.stderr
    assert len(done.parts) == 3
    assert all(part and part.splitlines() == sorted(part.splitlines()) for part in done.parts)
    assert sorted(b"".join(done.parts).splitlines()) == expected.splitlines()
    job = cluster.get("/jobs")["items"][0]["id"]
    assert "status: splitting" in str(cluster.items(f"/jobs/{job}/logs"))


def test_a_secondary_sort(stream, tmp_path):
    lines = [f"u{n % 7}.{n * 37 % 101 - 50}.value.{n}" for n in range(100)]
    (tmp_path / "in").write_text("\n".join(lines))
    done = stream(
        "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 "
        "-D map.output.key.field.separator=. -Dmapreduce.partition.keypartitioner.options=-k1,1 "
        "-D mapreduce.job.output.key.comparator.class="
        "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator "
        "-D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' -D mapreduce.job.reduces=2 "
        "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner "
        "-input in -mapper cat -reducer cat"
    )
    ordered = shell("sort -s -t. -k1,1 -k2,2nr in | sed 's/[.]/\t/2'", tmp_path).splitlines()
    parts = [part.splitlines() for part in done.parts]
    users = [{line[:2] for line in part} for part in parts]
    assert sorted([*users[0], *users[1]]) == [b"u%d" % n for n in range(7)]
    assert parts == [[line for line in ordered if line[:2] in mine] for mine in users]


def test_no_reducer_with_variables_an_archive_and_compression(stream, tmp_path):
    (tmp_path / "in").write_text("ignored\n")
    (tmp_path / "word").write_text("packed\n")
    with tarfile.open(tmp_path / "data.tgz", "w:gz") as archive:
        archive.add(tmp_path / "word", "word")
    says = "echo $mapreduce_map_input_file $mapreduce_task_partition $mapreduce_task_ismap $my_own"
    done = stream(
        f"-input in -archives data.tgz#data -mapper \"sh -c '{says} $X; cat data/word'\" "
        "-reducer NONE -cmdenv X=a=b -D my.own=1 -D mapreduce.output.fileoutputformat.compress=true"
    )
    assert gzip.decompress(*done.parts).decode() == f"{tmp_path}/in 0 true 1 a=b\npacked\n"


def test_a_failing_program_fails_the_job_with_its_words_and_writes_nothing(stream, tmp_path):
    (tmp_path / "in").write_text("a\n" * 100_000)
    done = stream("""-input in -mapper cat -reducer "sh -c 'echo no disk >&2; exit 3'" """)
    assert done.returncode == 1
    assert "exited with code 3: no disk" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-inputformat org.apache.hadoop.mapred.SequenceFileInputFormat", "SequenceFileInput"),
        ("-io typedbytes", "-io typedbytes"),
        ("-inputreader StreamXmlRecord", "-inputreader"),
        ("-reducer aggregate", "aggregate"),
        ("-mapper org.example.Mine", "org.example.Mine"),
        ("-partitioner org.example.Mine", "org.example.Mine"),
        ("-D textinputformat.record.delimiter=;", "textinputformat.record.delimiter"),
        ("-D mapreduce.job.output.group.comparator.class=X", "group.comparator"),
        ("-D mapreduce.partition.keycomparator.options=-n", "KeyFieldBasedComparator"),
        (
            "-partitioner KeyFieldBasedPartitioner -D mapred.text.key.partitioner.options=-k1f",
            "'f'",
        ),
        ("-numReduceTasks many", "many"),
    ],
)
def test_what_would_change_the_result_is_refused_by_name(flags, named):
    parse(["-input", "a", "-output", "b", "-D", "mapreduce.map.memory.mb=4096", "-verbose"])
    with pytest.raises(shoal.Error, match=named):
        parse(["-input", "a", "-output", "b", *flags.split()])


FIELD = st.sampled_from([b"", b"a", b"ab", b"b", b"-1", b"2", b"10", b"1.5", b"2x", b"\xff"])
OPTIONS = ["-r", "-n", "-k2", "-k2,2r -k1,1n", "-k1.2,1.2 -k3,3nr", "-r -k2,3 -k1,1n", "-k4,4"]


@given(st.lists(st.lists(FIELD, max_size=4).map(b":".join), min_size=1), st.sampled_from(OPTIONS))
def test_key_options_order_as_the_sort_command_does(keys, options):
    if "1.2" in options:
        # `sort` reads on into the next field where one is too short.
        keys = [b"zz"[: max(0, 2 - len(key.split(b":")[0]))] + key for key in keys]
    lines = b"".join(key + b"\n" for key in keys)
    command = ["sort", "-s", "-t:", *options.split()]
    expected = subprocess.check_output(command, input=lines, env=BYTEWISE).split(b"\n")[:-1]
    assert sorted(keys, key=KeyFields.parse(options, b":").order) == expected
