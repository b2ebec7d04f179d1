import os
import random

import pytest

from shoal.errors import InputError, OutputError
from shoal.protocol.limits import KB, MB
from shoal.storage import downloads, transfers
from tests.support.blocks import flip, put, replicas, store_of


def get(cluster, source, target, overwrite=False):
    store, progress = store_of(cluster), transfers.Progress()
    transfers.get(store, source, target, overwrite=overwrite, progress=progress)


@pytest.mark.parametrize("direct", [True, False])
def test_a_file_of_several_spans_arrives_whole(cluster, tmp_path, monkeypatch, direct):
    monkeypatch.setattr(downloads, "SPAN", 5 * MB)
    if not direct:
        monkeypatch.setattr(downloads, "_open_direct", lambda path: None)
    data = random.Random(1).randbytes(10 * MB + 70 * KB + 1)
    put(cluster, f"spans-{direct}", data, block_size="3000001", replicas=1)
    get(cluster, f"spans-{direct}", str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == data


def test_a_folder_keeps_its_name_unless_it_is_given_another(cluster, tmp_path, monkeypatch):
    put(cluster, "fetched/notes", b"stored")
    monkeypatch.chdir(tmp_path)
    get(cluster, "fetched", None)
    get(cluster, "fetched", "renamed")
    get(cluster, "fetched", "into/")
    get(cluster, "fetched/notes", "new/")
    get(cluster, "fetched/n*", "matches/")
    folders = {str(file.parent.relative_to(tmp_path)) for file in tmp_path.rglob("notes")}
    assert folders == {"fetched", "renamed", "into/fetched", "new", "matches"}


def test_only_a_whole_file_replaces_another_and_it_stays_private(cluster, tmp_path):
    put(cluster, "replacing/good", b"new")
    version = put(cluster, "replacing/bad", bytes(1000), replicas=1)
    flip(*replicas(cluster, version)[f"{version}-0"].values())
    private = tmp_path / "private"
    private.write_bytes(b"older")
    private.chmod(0o400)
    with pytest.raises(InputError, match="replacing/bad"):
        get(cluster, "replacing/bad", str(private), overwrite=True)
    cluster.api.delete("/files/replacing/bad")
    assert (os.listdir(tmp_path), private.read_bytes()) == (["private"], b"older")
    get(cluster, "replacing/good", str(private), overwrite=True)
    assert (private.read_bytes(), private.stat().st_mode & 0o777) == (b"new", 0o400)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OutputError, match="is not a file"):
        get(cluster, "replacing/good", str(tmp_path / "pipe"), overwrite=True)
