"""Kill a node between rounds of each graph algorithm and model, and check what comes out.

Graphs must agree with networkx, and models must have the same bits as without the fault.
"""

import argparse
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from shoal import ml
from shoal.dataset import rounds
from shoal.graph import Graph
from tests.graph import reference
from tests.support.clusters import temporary_cluster


@contextmanager
def killing(cluster, sc, at):
    """After round `at`, kill the node that ran the latest attempt."""
    killed = []

    def plot(session, number, values):
        if number == at:
            killed.append(max(cluster.attempts(sc.job_id), key=lambda a: a["stage"])["node"])
            cluster.kill(killed[0])

    with mock.patch.object(rounds, "plot", plot):
        yield
    assert killed, f"it ended before round {at}"


def check_graph(cluster, sc, seed):
    edges, directed = reference.random_edges(seed, 400, 1200), seed % 2 == 1
    graph = Graph(sc.parallelize(edges), [-1], directed, partitions=4)
    known = reference.network(edges, [-1], directed)
    for name, arguments, at, expected in [
        ("pagerank", [], 12, reference.pagerank(known)),
        ("bfs", [0], 2, reference.bfs(known, 0)),
        ("shortest_paths", [0], 3, reference.shortest_paths(known, 0)),
        ("connected_components", [], 6, reference.components(known)),
        ("label_propagation", [5], 2, reference.label_propagation(known, 5)),
    ]:
        with killing(cluster, sc, at):
            found = dict(getattr(graph, name)(*arguments).collect())
        yield f"{name}, seed {seed}", found == pytest.approx(expected, abs=1e-8)
    clustering = graph.clustering()
    clustering.count()
    cluster.kill("node-1")
    yield (
        f"clustering, seed {seed}",
        dict(clustering.collect()) == pytest.approx(reference.clustering(known)),
    )


def check_models(cluster, sc):
    random = np.random.default_rng(1)
    pairs = sc.parallelize([(row, row[0] > random.random()) for row in random.random((9000, 4))], 4)
    ratings = sc.parallelize(random.integers(1, 900, (60_000, 3)).tolist(), 4)
    for model, data, at, result in [
        (ml.KMeans(9, random_state=1), pairs, 2, "cluster_centers_"),
        (ml.LogisticRegression(), pairs, 2, "coef_"),
        (ml.ALS(3, max_iter=14, tol=0, random_state=1), ratings, 12, "user_factors_"),
    ]:
        calm = getattr(model.fit(data), result)
        with killing(cluster, sc, at):
            yield type(model).__name__, np.array_equal(getattr(model.fit(data), result), calm)


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[1, 2])
    seeds, wrong = parser.parse_args().seeds, 0
    with temporary_cluster("--nodes", 2, "--slots", 1) as cluster, cluster.connect() as sc:
        checks = [check_graph(cluster, sc, seed) for seed in seeds]
        for check in [*checks, check_models(cluster, sc)]:
            for name, right in check:
                print(f"{name}: {'right' if right else 'WRONG'}", flush=True)
                wrong += not right
    raise SystemExit(wrong)


if __name__ == "__main__":
    main()
