import math
import os

import numpy as np
import pytest

import shoal
from shoal import ml

POINTS = np.random.default_rng(1).random((60, 3))


def pairs(sc):
    return sc.parallelize([(row, int(row[0] > row[1])) for row in POINTS])


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ml.StandardScaler(), "transform"),
        (ml.KMeans(2, init=POINTS[:2]), "predict"),
        (ml.LinearRegression(), "predict"),
        (ml.Ridge(2.0), "predict"),
        (ml.LogisticRegression(C=3), "predict_proba"),
        (ml.MultinomialNB(), "predict_proba"),
    ],
)
def test_a_loaded_model_predicts_the_same(sc, tmp_path, model, method):
    model.fit(pairs(sc)).save(tmp_path / "model")
    loaded = ml.load(tmp_path / "model")
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(getattr(loaded, method)(POINTS), getattr(model, method)(POINTS))


def test_models_with_ids_and_words_are_loaded_whole(sc, cluster, tmp_path):
    texts, ratings = ["red fish", "blue fish"], [(("a", 1), "x", 1.0), (("b", 2), "x", 2.0)]
    words = ml.TfidfVectorizer(ngram_range=(1, 2)).fit(sc.parallelize(texts))
    items = list(zip(["r", "b"], words.transform(sc.parallelize(texts)).collect(), strict=True))
    als = ml.ALS(1, max_iter=2).fit(sc.parallelize(ratings))
    words.save(tmp_path / "words")
    als.save(tmp_path / "als")
    ml.NearestNeighbors(1, "cosine").fit(sc.parallelize(items)).save(tmp_path / "near")
    expected = als.predict(sc.parallelize(ratings)).collect()
    with cluster.connect() as later:
        assert (
            ml.ALS.load(tmp_path / "als").predict(later.parallelize(ratings)).collect() == expected
        )
        query = ml.load(tmp_path / "words").transform(later.parallelize([(7, "Blue fish!")]))
        assert ml.load(tmp_path / "near").kneighbors(query).collect() == [(7, [("b", 0)])]


def test_saving_replaces_nothing_and_loading_trusts_nothing(sc, tmp_path):
    path, model = tmp_path / "model", ml.Ridge().fit(pairs(sc))
    model.save(path)
    model.save(path)
    with pytest.raises(shoal.OutputError, match="overwrite=True"):
        ml.Ridge(9).fit(pairs(sc)).save(path)
    with pytest.raises(shoal.InputError, match="holds a Ridge, not a KMeans"):
        ml.KMeans.load(path)
    good = path.read_bytes()
    newer = good.replace(b"model\x01", b"model\x02")
    for data, message in [(good[:-1], "damaged"), (newer, "newer Shoal"), (b"{}", "not a saved")]:
        path.write_bytes(data)
        with pytest.raises(shoal.InputError, match=message):
            ml.load(path)


def test_results_take_the_place_of_the_vector(sc):
    model = ml.LinearRegression().fit(sc.parallelize([([0, 0], 1), ([1, 0], 3), ([0, 1], 1)]))
    five = pytest.approx(5)
    for record, result in [
        ((2, 0), five),
        (([2, 0], "label"), (five, "label")),
        (((7, 7), [2, 0]), ((7, 7), five)),
        ({"features": [2, 0]}, {"features": [2, 0], "prediction": five}),
    ]:
        assert model.predict(sc.parallelize([record])).collect() == [result]


def test_a_table_gives_what_its_records_give(sc, tmp_path):
    pairs(sc).map(lambda p: {"features": p[0].tolist(), "label": str(p[1])}).write_parquet(
        tmp_path / "t"
    )
    from_table = ml.LogisticRegression().fit(sc.read_parquet(tmp_path / "t"))
    np.testing.assert_allclose(from_table.coef_, ml.LogisticRegression().fit(pairs(sc)).coef_)


def test_one_seed_gives_one_model_through_retries_and_however_it_is_partitioned(sc, tmp_path):
    points = np.random.default_rng(2).random((5000, 2))

    def crash_once(record):
        if not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return record

    def centres(data, seed=1):
        return ml.KMeans(7, n_init=1, max_iter=2, random_state=seed).fit(data).cluster_centers_

    first = centres(sc.parallelize(points, 2))
    np.testing.assert_array_equal(centres(sc.parallelize(points, 2).map(crash_once)), first)
    np.testing.assert_allclose(centres(sc.parallelize(points, 5)), first)
    assert not np.allclose(centres(sc.parallelize(points, 2), seed=2), first)


def test_k_means_finds_a_tiny_far_cluster_and_leaves_none_empty(sc):
    points = np.vstack([np.random.default_rng(3).random((50_000, 2)), [[1e4, 1e4]]])
    for init in ("k-means++", [[0, 0], [-9, -9]]):
        model = ml.KMeans(2, init, random_state=1).fit(sc.parallelize(points.tolist()))
        assert model.cluster_centers_.max() == 1e4
    assert ml.KMeans(3).fit(sc.parallelize([[1.0]] * 5)).inertia_ == 0


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (([1.0], 1), r"\(\[1.0\], 1(.0)?\): it has 1 features, but the records before it have 2"),
        (([1.0, math.nan], 1), r"\(\[1.0, nan\], 1\): .*NaN"),
        (([1.0, "2"], 1), r"feature '2' is not a number"),
        (([1.0, 2.0], None), r"\(\[1.0, 2.0\], None\): its label"),
        (([1.0, 2.0], math.nan), r"its label is nan"),
        ((ml.SparseVector(2, [2], [1.0]), 1), r"SparseVector.*from 0 to 1"),
        ([1.0, 2.0, 3.0], r"expected a \(features, label\) pair"),
    ],
)
def test_a_bad_record_is_named(sc, bad, message, partitions):
    with pytest.raises(shoal.InputError, match=message):
        ml.Ridge().fit(sc.parallelize([([0.0, 0.0], 0), bad], partitions))


def test_other_mistakes_are_explained(sc):
    with pytest.raises(shoal.UsageError, match="not fitted"):
        ml.KMeans().predict(pairs(sc))
    with pytest.raises(shoal.InputError, match="no records"):
        ml.summary(sc.parallelize([]))
    with pytest.raises(shoal.InputError, match="no records"):
        ml.Ridge().fit(pairs(sc)).score(sc.parallelize([]))
    with pytest.raises(shoal.InputError, match=r"\[1, 2\].*the model takes 3"):
        ml.Ridge().fit(pairs(sc)).predict(sc.parallelize([[1, 2]])).collect()
    with pytest.raises(shoal.InputError, match=r"\[1.0, -2.0\].*negative"):
        ml.MultinomialNB().fit(sc.parallelize([([1, -2], "a")]))
    with pytest.raises(shoal.InputError, match="text_at"):
        ml.TfidfVectorizer().fit(sc.parallelize([("some text", "spam")]))


def test_texts_that_were_fitted_as_pairs_are_transformed_as_dicts(sc):
    words = ml.TfidfVectorizer(text_at=0).fit(sc.parallelize([("tea jam", "food")]))
    [record] = words.transform(sc.parallelize([{"id": 7, "text": "tea"}])).collect()
    assert (record["id"], list(record["features"].indices)) == (7, [1])


def test_a_bad_record_from_a_file_is_named_with_its_line(sc, tmp_path):
    (tmp_path / "points.txt").write_text("1 2\n3 4\n5 nan\n")
    points = sc.read_text(tmp_path / "points.txt").map(lambda line: [*map(float, line.split())])
    with pytest.raises(shoal.InputError, match=r"points.txt, line 3: .*\[5.0, nan\]"):
        ml.summary(points)


def test_a_job_with_no_folder_saves_to_the_block_store_and_not_to_a_relative_path(cluster, sc):
    job = cluster.run("""
        import shoal

        def main(sc):
            model = shoal.ml.StandardScaler().fit(sc.range(5))
            model.save("shoal://models/scaler", sc=sc)
            model.save("scaler")
    """)
    assert "scaler is a relative path" in job["error"]
    assert ml.load("shoal://models/scaler", sc=sc).mean_ == [2]
