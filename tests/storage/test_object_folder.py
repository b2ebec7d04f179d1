import fsspec
import pytest

from shoal.errors import InputError
from shoal.storage.manifests import MANIFEST_VERSION
from shoal.storage.objects import ObjectFolder
from shoal.storage.paths import list_inputs


def test_a_folder_of_objects_knows_whether_it_has_files(tmp_path):
    folder = ObjectFolder(f"memory://{tmp_path.name}/out", "create")
    assert not folder.has_files()
    folder.prepare("commit")
    folder.commit("commit", 1, {})
    assert folder.has_files()


def test_a_newer_manifest_is_refused(tmp_path):
    url = f"memory://{tmp_path.name}/out"
    fsspec.filesystem("memory").pipe(f"{url}/_SUCCESS", b'{"shoal": %d}' % (MANIFEST_VERSION + 1))
    for call in (lambda: list_inputs(url, None), ObjectFolder(url, "append").check):
        with pytest.raises(InputError, match="newer release of Shoal; upgrade"):
            call()
