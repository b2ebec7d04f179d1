import datetime
import itertools
import math
import random
from dataclasses import dataclass

import pytest

import shoal
from shoal.graph import Graph
from tests.graph import reference


def values(dataset):
    return dict(dataset.collect())


@pytest.mark.parametrize(
    ("seed", "directed", "partitions", "name"),
    [(1, True, 3, int), (2, False, 2, "v{}".format), (3, True, None, lambda v: (v % 7, -v))],
)
def test_random_graphs_agree_with_networkx(sc, seed, directed, partitions, name):
    listed = reference.random_edges(seed, edges=60 * seed)
    edges, lone = [(name(a), name(b), w) for a, b, w in listed], [name(99), name(1)]
    graph = Graph(sc.parallelize(edges, 3), lone, directed, partitions=partitions)
    known, source = reference.network(edges, lone, directed), name(0)
    ranks = values(graph.pagerank(tolerance=1e-7))
    assert ranks == pytest.approx(reference.pagerank(known), abs=1e-6)
    assert values(graph.bfs(source)) == reference.bfs(known, source)
    assert values(graph.shortest_paths(source)) == reference.shortest_paths(known, source)
    assert values(graph.connected_components()) == reference.components(known)
    assert values(graph.label_propagation(4)) == reference.label_propagation(known, 4)
    assert values(graph.clustering()) == pytest.approx(reference.clustering(known))


def test_a_long_path_is_joined_in_few_supersteps(sc, cluster):
    order = random.Random(1).sample(range(5000), 5000)
    graph = Graph(sc.parallelize(itertools.pairwise(order)), partitions=2)
    assert values(graph.connected_components()) == dict.fromkeys(order, 0)
    assert len(cluster.attempts(sc.job_id)) < 400


def test_a_hub_with_a_million_edges(sc):
    spokes = 1_000_000
    edges = sc.range(spokes + 1).map(lambda v: (0, v) if v else (1, 2))
    graph = Graph(edges, directed=False)
    assert graph.bfs(5).values().sum() == 1 + 2 * (spokes - 1)
    nonzero = graph.clustering().filter(lambda pair: pair[1])
    assert values(nonzero) == pytest.approx({0: 2 / (spokes * (spokes - 1)), 1: 1, 2: 1}, rel=1e-9)


@dataclass(frozen=True)
class Place:
    name: str
    floor: int | None


class Opaque:
    def __init__(self, name):
        self.name = name

    def __eq__(self, other):
        return isinstance(other, Opaque) and self.name == other.name

    def __hash__(self):
        return hash(self.name)


def test_ids_of_any_hashable_kind_are_equal_as_in_a_dict(sc):
    path = [1, "a", None, (1, None), Place("x", None), 2**70, frozenset("ab"), b"b", 2.5]
    path += [datetime.date(2020, 1, 1), Opaque("p"), Opaque("q")]
    edges = [*itertools.pairwise(path), (1.0, True)]
    graph = Graph(sc.parallelize(edges, 4), partitions=3)
    assert values(graph.bfs(1)) == {vertex: hops for hops, vertex in enumerate(path)}
    assert values(graph.bfs(Opaque("p")))[Opaque("q")] == 1


def test_graphs_without_edges(sc):
    empty, lone = Graph(sc.parallelize([])), Graph(sc.parallelize([]), ["a", "b"], partitions=3)
    assert empty.pagerank().collect() == empty.connected_components().collect() == []
    assert values(lone.pagerank()) == pytest.approx({"a": 0.5, "b": 0.5})
    assert values(lone.bfs("a")) == {"a": 0, "b": math.inf}
    assert values(lone.label_propagation(2)) == {"a": "a", "b": "b"}
    assert values(lone.clustering()) == {"a": 0, "b": 0}


def test_edges_may_be_rows_of_a_table(sc, tmp_path):
    (tmp_path / "edges.csv").write_text("weight,target,source\n2.5,b,a\n1,c,b\n")
    graph = Graph(sc.read_csv(tmp_path / "edges.csv"))
    assert values(graph.shortest_paths("a")) == {"a": 0, "b": 2.5, "c": 3.5}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ((2, 3, -0.5), r"\(2, 3, -0.5\).*weights of 0 or more"),
        ((2, 3, math.nan), r"\(2, 3, nan\).*weight is nan"),
        ((2, 3, "7"), r"\(2, 3, '7'\).*not a number"),
        ((2,), r"\(2,\).*expected \(source, target"),
        ("23", r"'23'.*expected \(source, target"),
        ((2, [3]), r"\(2, \[3\]\).*unhashable"),
        ((2, math.nan), r"\(2, nan\).*NaN cannot be an id"),
    ],
)
def test_a_bad_edge_is_named(sc, bad, message):
    with pytest.raises(shoal.InputError, match=message):
        Graph(sc.parallelize([(1, 2, 1.0), bad], 1)).shortest_paths(1)


def test_an_unknown_source_is_named(sc):
    with pytest.raises(shoal.UsageError, match="source '1' is not a vertex"):
        Graph(sc.parallelize([(1, 2)])).bfs("1")


def test_a_weight_under_another_name_is_not_taken_for_1(sc, tmp_path):
    (tmp_path / "roads.csv").write_text("source,target,km\na,b,7\n")
    graph = shoal.graph.Graph(sc.read_csv(tmp_path / "roads.csv"))
    with pytest.raises(shoal.InputError, match=r"'km': 7.*no key 'weight'"):
        graph.shortest_paths("a")
    assert graph.bfs("a").collect_as_map() == {"a": 0, "b": 1}
