import errno
import io
import os
import random
import subprocess

import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from shoal.client.blocks import chunks
from shoal.errors import ClusterError
from shoal.node.blocks import BlockDisk
from tests.support.needs import need

BLOCK = "0" * 32 + "-0"


def encoded(data, block=BLOCK):
    return b"".join(map(bytes, chunks.encode(block, len(data), io.BytesIO(data).readinto)))


@given(
    size=st.sampled_from(
        [1, chunks.CHUNK - 1, chunks.CHUNK, 5 * chunks.CHUNK, 6 * chunks.CHUNK + 5]
    ),
    pick=st.data(),
)
def test_any_flipped_bit_or_cut_shows(tmp_path_factory, size, pick):
    disk, stored = BlockDisk(tmp_path_factory.mktemp("disk"), "s"), encoded(b"x" * size)
    assert (len(stored), chunks.data_size(len(stored))) == (chunks.stored_size(size), size)
    disk.receive(BLOCK, size, io.BytesIO(stored).readinto)
    assert disk.check(BLOCK)
    at = pick.draw(st.integers(0, len(stored) - 1))
    rest = pick.draw(st.sampled_from([b"", bytes([stored[at] ^ 1]) + stored[at + 1 :]]))
    (disk.folder / BLOCK).write_bytes(stored[:at] + rest)
    disk = BlockDisk(disk.folder.parent, "s")
    assert not disk.check(BLOCK)
    assert (disk.survey(), disk.damaged()) == ([], [BLOCK])


@pytest.mark.parametrize("size", [0, 5 * chunks.CHUNK, 10 * chunks.CHUNK + 7])
def test_the_format_is_as_documented_and_can_be_read_from_any_chunk(size):
    data, seed = random.Random(size).randbytes(size), xxhash.xxh3_64_intdigest(BLOCK.encode())
    parts = [data[at : at + chunks.CHUNK] for at in range(0, size + 1, chunks.CHUNK)]
    frames = [xxhash.xxh3_64_digest(part, seed ^ n) + part for n, part in enumerate(parts)]
    assert encoded(data) == b"SHOALB\1\0" + b"".join(frames)
    for first in range(len(frames)):
        fill = io.BytesIO(b"".join(frames[first:])).readinto
        assert list(map(bytes, chunks.verified(BLOCK, size, fill, first))) == frames[first:]


def test_a_slow_check_does_not_set_aside_the_copy_that_replaced_a_bad_block(tmp_path):
    disk, size = BlockDisk(tmp_path, "s"), chunks.CHUNK + 1
    good = encoded(bytes(size))
    disk.receive(BLOCK, size, io.BytesIO(good).readinto)
    (disk.folder / BLOCK).write_bytes(good[:-1] + b"!")
    disk.check(BLOCK, lambda _: disk.receive(BLOCK, size, io.BytesIO(good).readinto))
    assert (disk.survey(), disk.damaged(), disk.check(BLOCK)) == ([BLOCK], [], True)


@pytest.mark.parametrize(("failures", "damaged"), [(2, []), (3, [BLOCK])])
def test_only_an_io_error_that_lasts_sets_a_block_aside(tmp_path, monkeypatch, failures, damaged):
    monkeypatch.setattr("shoal.node.blocks._PAUSES", (0, 0))
    disk, errors = BlockDisk(tmp_path, "s"), [OSError(errno.EIO, "I/O error")] * failures
    disk.receive(BLOCK, 1, io.BytesIO(encoded(b"x")).readinto)

    def fail(size):
        if errors:
            raise errors.pop()

    assert (disk.check(BLOCK, fail), disk.damaged()) == (not damaged, damaged)


def test_another_blocks_bytes_are_refused(tmp_path):
    disk = BlockDisk(tmp_path, "s")
    with pytest.raises(chunks.CorruptBlockError):
        disk.receive(BLOCK, 1, io.BytesIO(encoded(b"x", "1" * 32 + "-0")).readinto)
    assert os.listdir(disk.folder) == []


def test_a_disk_that_fills_up_during_a_write_keeps_nothing_of_it(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    need(subprocess.run(mount, capture_output=True).returncode == 0, "root, to mount a small disk")
    try:
        disk, source = BlockDisk(tmp_path, "s"), io.BytesIO(encoded(bytes(600_000)))

        def fill(buffer):
            if not source.tell():
                (tmp_path / "other").write_bytes(bytes(600_000))
            return source.readinto(buffer)

        with pytest.raises(OSError, match="No space"):
            disk.receive(BLOCK, 600_000, fill)
        assert os.listdir(disk.folder) == []
        assert not disk.room()[1]
        (tmp_path / "more").write_bytes(bytes(440_000))
        assert disk.room() == (0, True)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / f"v{chunks.VERSION + 1}-s").mkdir()
    with pytest.raises(ClusterError, match="newer release"):
        BlockDisk(tmp_path, "s")
