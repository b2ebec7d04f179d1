import fsspec
import pytest

from shoal.storage.paths import list_inputs

NAMES = ["_temporary/0/part-0", "_temporary/part-1", "a/.lock", "a/jan/part-2", "a/part-3", "jan.1"]


@pytest.mark.parametrize("scheme", ["file", "memory"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("**", ["a/jan/part-2", "a/part-3", "jan.1"]),
        ("*/part-*", ["a/part-3"]),
        ("**/part-*", ["a/jan/part-2", "a/part-3"]),
        ("**/jan*", ["a/jan/part-2", "jan.1"]),
        ("_temp*/part-*", ["_temporary/part-1"]),
    ],
)
def test_a_glob_means_the_same_on_a_disk_as_in_a_store(tmp_path, scheme, pattern, expected):
    for name in NAMES:
        with fsspec.open(f"{scheme}://{tmp_path}/{name}", "wb") as file:
            file.write(b"x")
    found = list_inputs(f"{scheme}://{tmp_path}/{pattern}", None)
    assert [file.path.rpartition(f"{tmp_path}/")[2] for file in found] == expected
