"""The learning workloads on Spark MLlib, with all the work in the JVM. Each gives its model."""

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector
from pyspark.ml.recommendation import ALS

from benchmarks import on_spark


class Engine(on_spark.Engine):
    def table(self, name):
        return self.spark.read.parquet(f"{self.data}/{name}.parquet")

    def vectors(self, name):
        return self.table(name).withColumn("features", array_to_vector("features"))

    def kmeans(self, out):
        model = KMeans(k=20, seed=1, solver="block").fit(self.vectors("points"))
        return [centre.tolist() for centre in model.clusterCenters()]

    def logistic(self, out):
        model = LogisticRegression().fit(self.vectors("labelled"))
        return [*model.coefficients, model.intercept]

    def als(self, out):
        blocks = dict.fromkeys(["numUserBlocks", "numItemBlocks"], self.sc.defaultParallelism)
        model = ALS(rank=10, regParam=0.05, maxIter=10, seed=1, **blocks).fit(self.table("ratings"))
        sides = model.userFactors.toArrow(), model.itemFactors.toArrow()
        self.spark.catalog.clearCache()
        return [(side["id"].to_pylist(), side["features"].to_pylist()) for side in sides]
