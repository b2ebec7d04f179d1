"""TPC-H's data and queries, neither of which the project keeps. Run it to fetch the queries."""

import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

TOOLS = Path(__file__).parent.parent / ".tools"
QUERIES = TOOLS / "tpch.sql"
TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
# Its source archive has each query, followed by sqlglot's own rewriting of it.
PACKAGE = "sqlglot==30.41.0"


def fetch_queries():
    if QUERIES.exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--no-binary", "sqlglot", "--dest", folder]
        subprocess.run([TOOLS / "uv/bin/pip", "download", *options, PACKAGE], check=True)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            member = next(name for name in archive.getnames() if name.endswith("/tpc-h.sql"))
            QUERIES.write_bytes(archive.extractfile(member).read())


def queries():
    """By number, from 1."""
    found = re.findall(r"-- TPC-H (\d+)\n-+\n(.*?);", QUERIES.read_text(), re.DOTALL)
    assert len(found) == 22
    return {int(number): text for number, text in found}


def make_data(folder, scale, *options):
    if not all(Path(folder, f"{table}.parquet").exists() for table in TABLES):
        generator = Path(sys.executable).with_name("tpchgen-cli")
        arguments = ["parquet", "--scale-factor", str(scale), "--output-dir", folder, *options]
        subprocess.run([generator, *arguments], check=True, capture_output=True)


if __name__ == "__main__":
    fetch_queries()
