"""Prove that the nodes share a plain path, before any work relies on it."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL

from shoal.client.blocks.store import BlockStore
from shoal.errors import InputError, OutputError
from shoal.protocol.files import FindBlindNodes, Sighting
from shoal.storage.folder import nearest_folder
from shoal.storage.inputs import InputFile, version_of

# How many of an input's folders are looked into.
_SAMPLE = 32
# It acts if its input ends without a line. It is no child of the driver, whose children are
# killed with it.
_REMOVE = 'exec 3<&0; (read _ <&3 || rm -f -- "$0") &'


def sees(sighting: Sighting) -> bool:
    try:
        status = os.stat(sighting.path)
    except OSError:
        return False
    return version_of(status) == sighting.version and os.access(sighting.path, os.R_OK)


def _blind(store: BlockStore, sightings: list[Sighting]) -> tuple[str, list[str]] | None:
    """A path, and the nodes that do not see it. One that has just changed proves nothing."""
    answer = store.link.call(FindBlindNodes(sightings), list[list[str]])
    found = zip(sightings, answer, strict=True)
    return next(((seen.path, nodes) for seen, nodes in found if nodes and sees(seen)), None)


def prove_inputs(store: BlockStore, files: Sequence[InputFile]) -> None:
    by_folder = {os.path.dirname(file.path): file for file in files if type(file) is InputFile}
    unproven = [file for file in by_folder.values() if file.path not in store.shared]
    sample = unproven[:: len(unproven) // _SAMPLE + 1]
    if sample and (blind := _blind(store, [Sighting(f.path, f.version) for f in sample])):
        path, nodes = blind
        raise InputError(
            f"{', '.join(nodes)} cannot see the same {path} as this program does. Copy it into "
            "the cluster with `shoal fs put`, and read it from shoal://"
        )
    store.shared.update(file.path for file in sample)


@contextmanager
def _briefly(marker: Path) -> Iterator[None]:
    """An empty file that goes at the end of the block, also if this process is killed in it."""
    command = ["/bin/sh", "-c", _REMOVE, str(marker)]
    reading, writing = os.pipe()
    with open(reading, "rb") as watched, open(writing, "wb", 0) as alive:
        subprocess.run(
            command, stdin=watched, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
        )
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
            alive.write(b"\n")


def prove_output(store: BlockStore, target: str, job: str) -> None:
    folder = str(nearest_folder(target))
    if folder in store.shared:
        return
    blind = None
    # Named for the job, so that a restarted driver removes one that died with its machine.
    marker = Path(folder, f".shoal-marker-{job}")
    try:
        with _briefly(marker), suppress(FileNotFoundError):
            marker.chmod(0o644)
            blind = _blind(store, [Sighting(str(marker), version_of(marker.stat()))])
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror}") from None
    if blind:
        raise OutputError(
            f"cannot write {target}: {', '.join(blind[1])} cannot see this program's {folder}. "
            "Write to shoal:// instead; `shoal fs get` and `shoal fs put` copy files out and in"
        )
    store.shared.add(folder)
