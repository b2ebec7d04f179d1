import os
import sys
from itertools import count

import pytest

from shoal.protocol.limits import KB, MB
from shoal.runtime import frames, page_cache
from shoal.runtime.page_cache import Overflow

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes this advice")

BUDGET = 10 * MB


@pytest.fixture
def dropped(monkeypatch):
    """The ranges of bytes that the kernel is asked to drop, by a disk that takes no time."""
    ranges = []

    def advise(descriptor, offset, length, advice):
        if advice == os.POSIX_FADV_DONTNEED:
            ranges.append(range(offset, offset + length))

    monkeypatch.setattr(os, "posix_fadvise", advise)
    monkeypatch.setattr(page_cache, "perf_counter", lambda: 0)
    return ranges


def written(file, size):
    overflow, extents = Overflow(file.fileno(), BUDGET), []
    while (offset := file.tell()) < size:
        extents.append((offset, file.write(frames.encode([len(extents), bytes(100 * KB)]))))
        overflow.grown_to(file.tell())
    file.flush()
    return overflow, extents


def numbers(read):
    return [number for number, _ in frames.decode(read, list)]


def test_a_file_within_the_budget_is_left_in_the_page_cache(tmp_path, dropped):
    with open(tmp_path / "spill", "w+b") as file:
        overflow, extents = written(file, BUDGET - MB)
        assert numbers(overflow.read(extents)) == list(range(len(extents)))
    assert dropped == []


def test_what_lies_past_the_budget_is_dropped_as_it_is_written_and_as_it_is_read(tmp_path, dropped):
    with open(tmp_path / "spill", "w+b") as file:
        overflow, extents = written(file, 5 * BUDGET)
        size = file.tell()
        assert min(each.start for each in dropped) == BUDGET
        # Once starts a page's writing, and only a later time drops it.
        for place in range(BUDGET, 3 * BUDGET, MB):
            assert sum(place in each for each in dropped) > 1
        dropped.clear()
        numbers(overflow.read(extents))
    assert (dropped[0].start, sum(map(len, dropped))) == (BUDGET, size - BUDGET)


@pytest.mark.parametrize("wanted", [[], [0], [7, 8, 9, 3, 4, 190], range(200), range(199, 0, -3)])
def test_exactly_the_extents_asked_for_are_read(tmp_path, wanted):
    with open(tmp_path / "spill", "w+b") as file:
        overflow, extents = written(file, 2 * BUDGET)
        assert numbers(overflow.read(extents[number] for number in wanted)) == list(wanted)


def test_a_slow_disk_is_not_waited_for_twice(tmp_path, dropped, monkeypatch):
    monkeypatch.setattr(page_cache, "perf_counter", count().__next__)
    with open(tmp_path / "spill", "w+b") as file:
        overflow, extents = written(file, 5 * BUDGET)
        numbers(overflow.read(extents))
    assert len(dropped) == 1
