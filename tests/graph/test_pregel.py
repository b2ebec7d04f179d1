import numpy as np
import pytest

import shoal
from shoal.graph import Graph
from tests.graph import reference


def relax(vertex, messages):
    best = min(messages, default=vertex.value)
    if best < vertex.value or (vertex.superstep == 0 and best == 0):
        vertex.value = best
        for target, weight in vertex.edges:
            vertex.send(target, best + weight)
    vertex.vote_to_halt()


@pytest.mark.parametrize("combiner", [None, "min", min])
def test_a_plain_compute_function_finds_shortest_paths(sc, combiner):
    edges = [(f"v{a}", f"v{b}", w) for a, b, w in reference.random_edges(4)]
    graph = Graph(sc.parallelize(edges), partitions=2)
    found = graph.pregel(relax, lambda id: 0 if id == "v0" else np.inf, combiner=combiner)
    assert dict(found.collect()) == reference.shortest_paths(reference.network(edges), "v0")


def test_a_halted_vertex_sleeps_until_a_message_comes(sc):
    def compute(vertex, messages):
        vertex.value.append((vertex.superstep, messages))
        if vertex.id == 1 and vertex.superstep == 2:
            vertex.send(3, ("hello", 1))
        if vertex.id != 1 or vertex.superstep == 2:
            vertex.vote_to_halt()

    graph = Graph(sc.parallelize([(1, 2)]), [3], partitions=2)
    assert dict(graph.pregel(compute, []).collect()) == {
        1: [(0, []), (1, []), (2, [])],
        2: [(0, [])],
        3: [(0, []), (3, [("hello", 1)])],
    }


def test_aggregators_reach_the_next_superstep_and_can_end_the_run(sc):
    def compute(vertex, messages):
        vertex.value = vertex.aggregated.get("total", 1), vertex.aggregated.get("seen")
        vertex.aggregate("total", vertex.value[0])
        vertex.aggregate("seen", {vertex.id})

    result = Graph(sc.parallelize([(1, 2), (2, 3)]), partitions=2).pregel(
        compute,
        aggregators={"total": "sum", "seen": set.union},
        until=lambda aggregated: aggregated["total"] > 20,
    )
    assert dict(result.collect()) == dict.fromkeys([1, 2, 3], (9, {1, 2, 3}))


def test_vectorised_messages_may_be_rows_and_cross_repeated_edges(sc):
    def compute(vertices):
        if vertices.superstep:
            vertices.values = vertices.messages(0.0)
        vertices.send_to_neighbors(vertices.values, along=lambda rows, w: rows * w[:, None])

    graph = Graph(sc.parallelize([(1, 2, 2), (1, 2, 3), (3, 2, 1), (2, 1, 1), (2, 3, 0)]))
    result = graph.pregel(compute, [1.0, 10.0], combiner="sum", max_supersteps=2, vectorized=True)
    assert dict(result.collect()) == {1: [1, 10], 2: [6, 60], 3: [0, 0]}


def test_mistakes_name_the_vertex(sc):
    graph = Graph(sc.parallelize([("a", "b")]))
    with pytest.raises(shoal.InputError, match="sent to 'z', which is not a vertex"):
        graph.pregel(lambda vertex, messages: vertex.send("z", 1))
    with pytest.raises(shoal.TaskError, match=r"(?s)ZeroDivisionError.*record: +'b'"):
        graph.pregel(lambda vertex, messages: 1 / (vertex.id == "a"))


def test_a_node_killed_between_supersteps_resumes_from_the_last_checkpoint(start_cluster, tmp_path):
    cluster = start_cluster("--nodes", 2, "--slots", 1)
    edges = reference.random_edges(5) + [(v, v + 1, 1.0) for v in range(100, 116)] + [(0, 100, 1)]
    calls = tmp_path / "calls"

    def compute(vertex, messages):
        vertex.aggregate("superstep", vertex.superstep)
        with calls.open("a") as file:
            print(vertex.superstep, file=file)
        relax(vertex, messages)

    def kill_at_13(aggregated):
        if aggregated["superstep"] == 13:
            cluster.kill("node-1")
            cluster.kill("node-2")
            calls.unlink()

    with cluster.connect() as sc:
        found = Graph(sc.parallelize(edges), partitions=2).pregel(
            compute,
            lambda id: np.inf if id else 0,
            aggregators={"superstep": "max"},
            until=kill_at_13,
        )
        assert dict(found.collect()) == reference.shortest_paths(reference.network(edges), 0)
    assert min(map(int, calls.read_text().split())) == 10


def test_convergence_is_plotted_by_superstep(sc, cluster):
    Graph(sc.parallelize([(1, 2), (2, 3), (3, 1), (1, 3)])).pagerank(iterations=3)
    numbers, changes = zip(*cluster.get(f"/jobs/{sc.job_id}/series")["change"], strict=True)
    assert numbers == (1, 2, 3)
    assert changes[0] == pytest.approx(0.85 / 3)
    assert changes[2] < changes[0]


def test_each_recipient_may_change_its_message(sc):
    def trace(vertex, paths):
        if vertex.superstep == 0:
            vertex.send_to_neighbors([vertex.id])
        for path in paths:
            path.append(vertex.id)
            vertex.value = path
        vertex.vote_to_halt()

    graph = shoal.graph.Graph(sc.parallelize([(0, 1), (0, 2)]))
    assert graph.pregel(trace).collect_as_map() == {0: None, 1: [0, 1], 2: [0, 2]}
