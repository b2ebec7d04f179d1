import json

import pytest

from tests.graph import reference


@pytest.fixture
def run(cluster, tmp_path):
    def example(name, text, *parameters):
        (tmp_path / "input").write_text(text)
        ended = cluster.shoal("run", name, f"input={tmp_path / 'input'}", *parameters, "--json")
        assert ended.returncode == 0, ended.stderr
        return json.loads(ended.stdout)

    return example


def test_pagerank(run):
    ranks = run("pagerank", "# links\na b\n\nb\tc\nc,a\nd c 1\n", "damping=0.85")
    known = reference.network([("a", "b", 1), ("b", "c", 1), ("c", "a", 1), ("d", "c", 1)])
    assert dict(ranks) == pytest.approx(reference.pagerank(known))
    assert ranks[0][0] == "c"


def test_recommend(run):
    lines = ["User,Film,Stars", "1,a,2", "2,a,2", "2,b,5", "2,c,1", "3,b,4", "3,c,1"]
    found = run("recommend", "\n".join(lines), "users=1", "factors=1", "columns=User,Film,Stars")
    assert [item for item, _ in found["1"]] == ["b", "c"]


def test_kmers(run):
    found = run("kmers", ">one\nACG\ntac\n>two\nTTTT\n", "queries=CGTA,actt", "top=1")
    assert found == {
        "CGTA": [{"kmer": "CGTA", "mismatches": 0}],
        "actt": [{"kmer": "ACGT", "mismatches": 1}],
    }
