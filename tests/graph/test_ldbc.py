"""The example graphs of LDBC Graphalytics, which are not part of the project."""

import math
from pathlib import Path

import pytest

import shoal
from tests.support.needs import need

FOLDER = Path(__file__).parents[3] / "shared/graphs"
ALGORITHMS = {
    "BFS": lambda graph, source: graph.bfs(source),
    "SSSP": lambda graph, source: graph.shortest_paths(source),
    "PR": lambda graph, source: graph.pagerank(0.85, iterations=2),
    "WCC": lambda graph, source: graph.connected_components(),
    "CDLP": lambda graph, source: graph.label_propagation(2),
    "LCC": lambda graph, source: graph.clustering(),
}


def parse_edge(line):
    source, target, weight = line.split()
    return int(source), int(target), float(weight)


@pytest.mark.parametrize(("kind", "source"), [("directed", 1), ("undirected", 2)])
def test_all_six_results_match(sc, kind, source):
    need(FOLDER.is_dir(), f"the LDBC example graphs in {FOLDER}")
    edges = sc.read_text(FOLDER / f"example-{kind}.e").map(parse_edge)
    vertices = sc.read_text(FOLDER / f"example-{kind}.v").map(int)
    graph = shoal.graph.Graph(edges, vertices, kind == "directed", partitions=3)
    for name, run in ALGORITHMS.items():
        lines = (FOLDER / f"example-{kind}-{name}").read_text().splitlines()
        expected = {
            int(vertex): math.inf if value == str(2**63 - 1) else float(value)
            for vertex, value in map(str.split, lines)
        }
        assert dict(run(graph, source).collect()) == pytest.approx(expected, rel=1e-9), name
