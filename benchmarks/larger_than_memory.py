"""Run graphs and models on data several times a node's memory, and check their answers.

The cluster is one node of two slots. A runner that passed its limit would fail the job.
"""

import argparse
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import pyarrow as pa

import shoal
from shoal import ml
from shoal.dataset.pieces import Pieces
from tests.support.clusters import temporary_cluster

FEATURES, CHUNK = 32, 50_000
SLOPES = np.linspace(-1, 1, FEATURES)


def generated(sc, rows, make):
    """Two partitions of seeded Arrow batches, each far larger than a task's memory."""

    def batches(partition, numbers):
        for number in numbers:
            yield pa.record_batch(make(np.random.default_rng(number), number * CHUNK))

    return Pieces.of(sc.range(rows // CHUNK, partitions=2)).dataset("generate", batches)


def points(random, first):
    features = random.normal(size=(CHUNK, FEATURES)) + 5 * random.integers(2, size=(CHUNK, 1))
    label = features @ SLOPES + random.logistic(size=CHUNK) > 0
    lists = pa.FixedSizeListArray.from_arrays(features.ravel(), FEATURES)
    return {"features": lists, "label": label.astype(int), "id": first + np.arange(CHUNK)}


def checks(sc, scale):
    rows, count = int(4_000_000 * scale), int(30_000_000 * scale)
    vertices, table = count // 10, generated(sc, rows, points)

    def edges(random, first):
        """Each vertex has ten edges in and ten out, so all ranks are equal."""
        source, hop = np.divmod(first + np.arange(CHUNK), 10)
        return {"source": source, "target": (source + 5**hop) % vertices}

    def ratings(random, first):
        user, item = random.integers(count // 100, size=CHUNK), random.integers(5000, size=CHUNK)
        return {"user": user, "item": item, "rating": (1.0 + user % 3) * (1 + item % 2)}

    def nearest_to_itself():
        queries = sc.parallelize(
            enumerate(points(np.random.default_rng(0), 0)["features"].to_pylist()[:50])
        )
        found = ml.NearestNeighbors().fit(table).kneighbors(queries).collect()
        return all(nearest[0] == (query, 0) for query, nearest in found)

    graph = shoal.graph.Graph(generated(sc, count, edges))
    print(f"{rows * FEATURES * 8 >> 20:,} MB of vectors, {count * 16 >> 20:,} MB of edges")
    return {
        "pagerank": lambda: np.isclose(graph.pagerank(iterations=3).values().max() * vertices, 1),
        "components": lambda: graph.connected_components().values().max() == 0,
        "kmeans": lambda: np.isclose(ml.KMeans(2).fit(table).inertia_ / rows, FEATURES, 0.01),
        "logistic": lambda: np.allclose(ml.LogisticRegression().fit(table).coef_, SLOPES, 0, 0.03),
        "neighbours": nearest_to_itself,
        "als": lambda: ml.ALS(2, 1e-6, 4).fit(generated(sc, count, ratings)).rmse_ < 0.01,
    }


def watch(cluster, peak):
    while cluster.process.poll() is None:
        with suppress(psutil.Error, OSError):
            node = psutil.Process(cluster.described["pids"]["node-1"])
            peak[0] = max(peak[0], *(p.memory_info().rss for p in [node, *node.children(True)]))
        time.sleep(0.1)


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("checks", nargs="*")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--memory", default="256MB")
    arguments, peak, failed = parser.parse_args(), [0], []
    with temporary_cluster("--nodes", 1, "--slots", 2, "--memory", arguments.memory) as cluster:
        threading.Thread(target=watch, args=(cluster, peak), daemon=True).start()
        with cluster.connect(retries=0) as sc:
            available = checks(sc, arguments.scale)
            for name in arguments.checks or available:
                peak[0], started = 0, time.perf_counter()
                failed += [] if available[name]() else [name]
                seconds = time.perf_counter() - started
                print(f"{name}: {seconds:.1f} s, largest process {peak[0] >> 20} MB", flush=True)
    raise SystemExit(f"wrong answers: {failed}" if failed else 0)


if __name__ == "__main__":
    main()
