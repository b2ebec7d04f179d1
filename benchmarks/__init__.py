"""Shoal beside PySpark and Dask, on the same data in the same run."""
