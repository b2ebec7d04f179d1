import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import cluster, datasets, linear_model, naive_bayes, neighbors, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

from shoal import ml


def bundled(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def labelled(sc, features, labels):
    return sc.parallelize(zip(features, labels, strict=True), 3)


def sparse_rows(matrix):
    return [ml.SparseVector(len(row), *np.nonzero(row), row[row != 0]) for row in matrix]


def close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


def documents(count=200):
    draw, words = random.Random(1), datasets.load_wine().DESCR.split()
    return [" ".join(draw.choices(words, k=draw.randrange(30))) for _ in range(count)]


@pytest.mark.parametrize("rows", [list, sparse_rows])
def test_statistics(sc, rows):
    features = bundled("digits")[0][:, :12] * np.linspace(-3, 3, 12)
    data, q = sc.parallelize(rows(features), 3), [0, 0.1, 0.5, 0.777, 1]
    summary = ml.summary(data)
    assert summary.count == len(features)
    for name in ("mean", "var", "std", "min", "max"):
        close(getattr(summary, name), getattr(features, name)(0))
    close(summary.nonzero, np.count_nonzero(features, 0))
    assert_allclose(ml.quantiles(data, q), np.quantile(features, q, axis=0), rtol=1e-14)
    with np.errstate(invalid="ignore"):
        close(ml.correlation(data), np.corrcoef(features.T))


def test_a_large_offset_costs_no_accuracy(sc):
    small = np.random.default_rng(1).normal(size=(500, 2)) + np.repeat([[0], [20]], 250, 0)
    data = sc.parallelize(small + 1e9, 3)
    close(ml.summary(data).var, small.var(0))
    close(ml.quantiles(data, 0.25) - 1e9, np.quantile(small, 0.25, axis=0))
    close(ml.KMeans(2).fit(data).inertia_, 250 * (small[:250].var(0) + small[250:].var(0)).sum())


def test_standard_scaler(sc):
    features, labels = bundled("digits")
    theirs = preprocessing.StandardScaler().fit(features)
    ours = ml.StandardScaler()
    scaled, kept = zip(*ours.fit_transform(labelled(sc, features, labels)).collect(), strict=True)
    close(scaled, theirs.transform(features))
    close(ours.scale_, theirs.scale_)
    assert list(kept) == list(labels)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 2), "min_df": 2, "max_df": 0.1, "sublinear_tf": True, "norm": "l1"},
        {"stop_words": ["of"], "lowercase": False, "smooth_idf": False, "norm": None},
    ],
)
def test_tf_idf(sc, options):
    texts = documents()
    theirs, ours = TfidfVectorizer(**options).fit(texts), ml.TfidfVectorizer(**options)
    vectors = ours.fit_transform(sc.parallelize(enumerate(texts), 3)).values().collect()
    assert ours.vocabulary_ == theirs.vocabulary_
    close([vector.toarray() for vector in vectors], theirs.transform(texts).toarray())


@pytest.mark.parametrize(("name", "rows"), [("wine", list), ("digits", sparse_rows)])
def test_k_means_from_the_same_centres(sc, name, rows):
    features = bundled(name)[0]
    first = features[:30:10] + np.linspace(0, 0.1, features.shape[1])
    theirs = cluster.KMeans(3, init=first, n_init=1).fit(features)
    data = sc.parallelize(rows(features), 3)
    ours = ml.KMeans(3, init=first).fit(data)
    close(ours.cluster_centers_, theirs.cluster_centers_)
    close(ours.inertia_, theirs.inertia_)
    assert ours.predict(data).collect() == list(theirs.labels_)


def test_k_means_from_its_own_centres(sc):
    features = bundled("iris")[0]
    best = cluster.KMeans(3, n_init=20, random_state=0).fit(features).inertia_
    close(ml.KMeans(3, random_state=0).fit(sc.parallelize(features)).inertia_, best)


@pytest.mark.parametrize("name", ["diabetes", "breast_cancer", "digits"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("LinearRegression", {}), ("Ridge", {"alpha": 0.3}), ("Ridge", {"fit_intercept": False})],
)
def test_least_squares(sc, name, kind, options):
    features, labels = bundled(name)
    exact = {"solver": "svd"} if kind == "Ridge" else {"tol": 1e-12}
    theirs = getattr(linear_model, kind)(**options, **exact).fit(features, labels)
    data = labelled(sc, features, labels)
    ours = getattr(ml, kind)(**options).fit(data)
    close(ours.coef_, theirs.coef_)
    close(ours.intercept_, theirs.intercept_)
    close(ours.score(data), theirs.score(features, labels))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("breast_cancer", {}),
        ("iris", {"C": 10}),
        ("wine", {"fit_intercept": False}),
        ("digits", {}),
    ],
)
def test_logistic_regression(sc, name, options):
    features, labels = bundled(name)
    labels = np.char.add("class ", labels.astype(str))
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-13, **options)
    theirs.fit(features, labels)
    data = labelled(sc, features, labels.tolist())
    ours = ml.LogisticRegression(**options).fit(data)
    close(ours.coef_, theirs.coef_)
    close(ours.intercept_, theirs.intercept_)
    close(ours.predict_proba(features), theirs.predict_proba(features))
    assert ours.predict(data).keys().collect() == list(theirs.predict(features))


def test_wide_sparse_features_are_fitted_in_passes(sc):
    features = sparse.random_array((120, 800), density=0.02, rng=1).toarray()
    labels = np.arange(120) % 3
    data = labelled(sc, sparse_rows(features), labels)
    theirs = linear_model.Ridge(5).fit(features, labels)
    close(ml.Ridge(5).fit(data).coef_, theirs.coef_)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-12).fit(features, labels)
    close(ml.LogisticRegression().fit(data).coef_, theirs.coef_)


@pytest.mark.parametrize("rows", [list, sparse_rows])
def test_naive_bayes(sc, rows):
    features, labels = bundled("digits")
    theirs = naive_bayes.MultinomialNB(alpha=0.5).fit(features, labels)
    data = labelled(sc, rows(features), labels)
    ours = ml.MultinomialNB(alpha=0.5).fit(data)
    close(ours.feature_log_prob_, theirs.feature_log_prob_)
    close(ours.predict_proba(data).keys().collect(), theirs.predict_proba(features))
    assert ours.score(data) == theirs.score(features, labels)


@pytest.mark.parametrize("rows", [list, sparse_rows])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming"])
def test_nearest_neighbours(sc, metric, rows):
    features = np.vstack([np.zeros(64), bundled("digits")[0]])
    theirs = neighbors.NearestNeighbors(n_neighbors=len(features), metric=metric, algorithm="brute")
    gaps, order = theirs.fit(features).kneighbors(features[:40])
    ours = ml.NearestNeighbors(4, metric).fit(sc.parallelize(enumerate(rows(features)), 3))
    found = ours.kneighbors(sc.parallelize(enumerate(features[:40]), 2)).collect()
    assert [query for query, _ in found] == list(range(40))
    for query, nearest in found:
        expected = sorted(zip(gaps[query].round(9), order[query], strict=True))[:4]
        assert [item for item, _ in nearest] == [item for _, item in expected]
        close([gap for _, gap in nearest], [gap for gap, _ in expected])


def test_least_squares_keeps_a_small_feature_beside_a_huge_one(sc):
    features = np.random.default_rng(0).random((200, 3)) * [1e16, 0.1, 0]
    labels = features @ [1e-16, 20, 0] + 3
    model = ml.LinearRegression().fit(labelled(sc, features, labels))
    close(model.coef_ * [1e16, 1, 1], [1, 20, 0])
