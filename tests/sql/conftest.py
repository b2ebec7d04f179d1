import pytest

from benchmarks.agreement import difference
from benchmarks.sql_generated import reference
from benchmarks.sql_generator import SIZES, write_tables


class Tables:
    """The generator's tables, in one job and in DuckDB."""

    def __init__(self, sc, folder):
        self.sc, self.duck = sc, reference(folder, SIZES)
        self.datasets = {name: sc.read_parquet(folder / f"{name}.parquet") for name in SIZES}

    def sql(self, text, params=None):
        return self.sc.sql(text, params, **self.datasets)

    def plan(self, text):
        return "\n".join(row["plan"] for row in self.sql(f"EXPLAIN {text}").collect())

    def agree(self, text, params=None, ordered=False):
        """Gives the plan that ran."""
        dataset, expected = self.sql(text, params), self.duck.sql(text, params=params).fetchall()
        assert difference(dataset.collect(), expected, ordered=ordered) is None
        return "\n".join(dataset._step.lines)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("tables")
    write_tables(made, seed=1)
    return made


@pytest.fixture(scope="package")
def split(cluster, folder):
    with cluster.connect(name="split SQL", sql_partitions=3, retries=0) as sc:
        yield Tables(sc, folder)
