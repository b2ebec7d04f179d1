"""Datasets, and the planning that turns them into stages."""

from shoal.dataset.dataset import Dataset

__all__ = ["Dataset"]
