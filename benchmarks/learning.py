"""Fit the same Parquet files with Shoal and Spark MLlib, and compare time and quality.

Time runs from the call that reads the file to the model in hand. Quality is worked out here, in
the same way for both: inertia, mean log loss, and the error on ratings that were held back.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.engines import TOOLS, measure, measure_shapes, parser_for, peers_python

ROWS, FEATURES, RATINGS = 1_000_000, 32, 2_000_000
# Shoal's quality counts as equal if it is no worse than this many times Spark's.
EQUAL = 1.005


def make(folder, scale, seed):
    """Overlapping clusters, correlated features of unlike scales, and noisy ratings of rank 10."""
    random, rows, ratings = np.random.default_rng(seed), int(ROWS * scale), int(RATINGS * scale)
    folder.mkdir(parents=True, exist_ok=True)

    def write(name, features=None, **columns):
        if features is not None:
            offsets = np.arange(0, features.size + 1, FEATURES)
            columns["features"] = pa.ListArray.from_arrays(offsets, features.ravel())
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", row_group_size=50_000)

    noise = random.normal(size=(rows, FEATURES))
    write("points", random.normal(size=(20, FEATURES))[random.integers(20, size=rows)] + noise)
    mixed = noise @ (np.eye(FEATURES) + random.normal(size=(FEATURES, FEATURES)) / 10)
    label = mixed @ random.normal(size=FEATURES) / 3 + random.logistic(size=rows) > 0.5
    write("labelled", mixed * np.geomspace(0.1, 10, FEATURES), label=label.astype(float))
    users, items = (random.normal(0.55, 0.4, (ratings // n, 10)) for n in (50, 400))
    odds = np.arange(1, len(items) + 1) ** -0.7
    for name, count in [("held_back", ratings // 10), ("ratings", ratings)]:
        user = random.integers(len(users), size=count, dtype=np.int32)
        item = random.choice(len(items), count, p=odds / odds.sum()).astype(np.int32)
        rating = (users[user] * items[item]).sum(1) + random.normal(0, 0.3, count)
        write(name, user=user, item=item, rating=rating)


def features_in(table):
    return table["features"].combine_chunks().flatten().to_numpy().reshape(-1, FEATURES)


def inertia(folder, centres):
    points, centres = features_in(pq.read_table(folder / "points.parquet")), np.array(centres)
    return (points**2).sum() + ((centres**2).sum(1) - 2 * points @ centres.T).min(1).sum()


def log_loss(folder, weights):
    table = pq.read_table(folder / "labelled.parquet")
    scores = features_in(table) @ weights[:-1] + weights[-1]
    return (np.logaddexp(0, scores) - table["label"].to_numpy() * scores).mean()


def held_back_error(folder, sides):
    table, products = pq.read_table(folder / "held_back.parquet"), 1
    for name, (ids, factors) in zip(["user", "item"], sides, strict=True):
        wanted = table[name].to_numpy()
        by_id = np.zeros((max(*ids, wanted.max()) + 1, len(factors[0])))
        by_id[ids] = factors
        products = products * by_id[wanted]
    return np.sqrt(((products.sum(1) - table["rating"].to_numpy()) ** 2).mean())


QUALITY = {"kmeans": inertia, "logistic": log_loss, "als": held_back_error}


def main():
    parser = parser_for("benchmarks.learning", __doc__, QUALITY)
    parser.add_argument("--alone", action="store_true", help="leave Spark out")
    arguments = parser.parse_args()
    default = TOOLS / f"learning-{arguments.scale:g}-{arguments.seed}"
    folder = arguments.data = (arguments.data or default).absolute()
    if not (folder / "ratings.parquet").exists():
        make(folder, arguments.scale, arguments.seed)
    results, workloads = measure_shapes("shoal_ml", arguments), arguments.workloads
    if not arguments.alone:
        results["Spark"] = measure("Spark", "spark_ml", peers_python(), arguments, workloads)
    print("| workload | engine | seconds | × Spark | error |\n| --- | --- | --- | --- | --- |")
    equal = True
    for workload in workloads:
        runs = {engine: own[workload] for engine, own in results.items()}
        errors = {engine: QUALITY[workload](folder, run["answer"]) for engine, run in runs.items()}
        for engine, run in runs.items():
            ratio = f"{runs['Spark']['seconds'] / run['seconds']:.1f}" if "Spark" in runs else ""
            print(
                f"| {workload} | {engine} | {run['seconds']:.2f} | {ratio} | {errors[engine]:.7g} |"
            )
            equal &= errors[engine] <= EQUAL * errors.get("Spark", np.inf)
    sys.exit(0 if equal else "a model of Shoal's is worse than Spark's")


if __name__ == "__main__":
    main()
