import math

import numpy as np
import pytest

import shoal
from shoal import ml


def test_it_recovers_a_planted_low_rank_matrix(sc):
    random = np.random.default_rng(1)
    planted = random.normal(size=(500, 4)) @ random.normal(size=(4, 300))
    seen = random.random(planted.shape) < 0.3
    ratings = [(f"u{u}", i, planted[u, i]) for u, i in np.argwhere(seen).tolist()]
    model = ml.ALS(4, alpha=1e-9, max_iter=22, tol=0, random_state=1).fit(sc.parallelize(ratings))
    hidden = sc.parallelize((f"u{u}", i) for u, i in np.argwhere(~seen).tolist())
    predicted = [rating for _, _, rating in model.predict(hidden).collect()]
    np.testing.assert_allclose(predicted, planted[~seen], atol=1e-6)


def test_recommendations_leave_out_what_was_rated(sc):
    tastes = {"ann": 1.0, "bo": 2.0, "cy": 1.5}
    appeal = {"x": 1.0, "y": 3.0, "z": 2.0}
    listed = [(u, i, a * b) for u, a in tastes.items() for i, b in appeal.items()]
    ratings = sc.parallelize(r for r in listed if r[0] != "ann" or r[1] == "x")
    model = ml.ALS(1, alpha=1e-9).fit(ratings)
    users = sc.parallelize(["ann", "bo", "stranger"])
    assert dict(model.recommend(users, 5, exclude=ratings).collect()) == {
        "ann": [("y", pytest.approx(3, 1e-3)), ("z", pytest.approx(2, 1e-3))],
        "bo": [],
        "stranger": [],
    }
    assert dict(model.recommend(users, 1).collect())["bo"] == [("y", pytest.approx(6, 1e-3))]
    assert math.isnan(model.predict(sc.parallelize([("ann", "new")])).first()[2])


@pytest.mark.parametrize("bad", [(1, 2), (1, 2, math.inf), (1, 2, None)])
def test_a_bad_rating_is_named(sc, bad):
    with pytest.raises(shoal.InputError, match=r"record \(1, 2.*rating"):
        ml.ALS().fit(sc.parallelize([(0, 0, 1.0), bad], 1))
