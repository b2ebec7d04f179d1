import pytest

from shoal.formats import Piece
from shoal.storage.paths import list_inputs


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    """The two pieces of a file, for every point at which it can be cut."""
    path = tmp_path_factory.mktemp("cut") / "file"

    def pieces(data):
        path.write_bytes(data)
        (file,) = list_inputs(path, None)
        whole = [[Piece(file, 0, file.size)]]
        return whole + [
            [Piece(file, 0, at), Piece(file, at, file.size)] for at in range(1, len(data))
        ]

    return pieces
