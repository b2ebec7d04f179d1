"""List one path again and again, while files come and go."""

import glob

from shoal.client.job import JobClient
from shoal.errors import InputError
from shoal.protocol.plans import digest_of
from shoal.storage.inputs import InputFile
from shoal.storage.paths import absence, find_inputs
from shoal.storage.sharing import prove_inputs
from shoal.storage.stored import StoredFile

_TRIES = 5


class Follower:
    """A job keeps the stored files that it lists. This lets go of those that have been removed."""

    def __init__(self, path: str, client: JobClient, name: str, *, has_existed: bool) -> None:
        self._path, self._client, self._has_existed = path, client, has_existed
        self._holder = f"following {digest_of(repr((path, name)).encode())}"
        self._held: set[str] = set()

    def files(self) -> list[InputFile]:
        """A glob may match nothing, and a store's folder goes with its last file."""
        files = self._find()
        if removed := self._held - _stored(files):
            store = self._client.blocks
            store.release(self._holder)
            for version in removed:
                store.holders.pop(version, None)
            files = self._find()
        self._held = _stored(files)
        if files is not None:
            self._has_existed = True
            prove_inputs(self._client.blocks, files)
            return files
        if glob.has_magic(self._path) or (self._has_existed and "://" in self._path):
            return []
        raise absence(self._path, None, self._client)

    def _find(self, tries: int = _TRIES) -> list[InputFile] | None:
        try:
            return find_inputs(self._path, None, self._client, holder=self._holder)
        except InputError:
            # A file can be renamed or removed in the middle of a listing.
            if tries == 1:
                raise
            return self._find(tries - 1)


def _stored(files: list[InputFile] | None) -> set[str]:
    return {file.version for file in files or () if isinstance(file, StoredFile)}
