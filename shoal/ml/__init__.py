"""Ready-made learning blocks over datasets, with scikit-learn's names."""

from shoal.ml.als import ALS
from shoal.ml.bayes import MultinomialNB
from shoal.ml.kmeans import KMeans
from shoal.ml.linear import LinearRegression, Ridge
from shoal.ml.logistic import LogisticRegression
from shoal.ml.model import Model
from shoal.ml.neighbors import NearestNeighbors
from shoal.ml.scaling import StandardScaler
from shoal.ml.statistics import correlation, quantiles, summary
from shoal.ml.text import TfidfVectorizer
from shoal.ml.vectors import SparseVector

load = Model.load

__all__ = [
    "ALS",
    "KMeans",
    "LinearRegression",
    "LogisticRegression",
    "MultinomialNB",
    "NearestNeighbors",
    "Ridge",
    "SparseVector",
    "StandardScaler",
    "TfidfVectorizer",
    "correlation",
    "load",
    "quantiles",
    "summary",
]
