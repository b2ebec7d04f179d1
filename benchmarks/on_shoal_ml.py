"""The learning workloads on Shoal. Each gives its model."""

import shoal
from benchmarks import on_shoal


class Engine(on_shoal.Engine):
    def table(self, name):
        return self.sc.read_parquet(f"{self.data}/{name}.parquet")

    def kmeans(self, out):
        return (
            shoal.ml.KMeans(20, random_state=1).fit(self.table("points")).cluster_centers_.tolist()
        )

    def logistic(self, out):
        model = shoal.ml.LogisticRegression().fit(self.table("labelled"))
        return [*model.coef_[0], *model.intercept_]

    def als(self, out):
        model = shoal.ml.ALS(10, alpha=0.05, max_iter=10, tol=0, random_state=1)
        model.fit(self.table("ratings"))
        sides = (model.user_ids_, model.user_factors_), (model.item_ids_, model.item_factors_)
        return [(ids.tolist(), factors.tolist()) for ids, factors in sides]
