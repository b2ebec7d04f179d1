"""SQL over files and datasets. DuckDB parses it and runs each fragment; Shoal splits it."""
