"""Dividing pairs on disk."""

import tempfile
from types import SimpleNamespace

from shoal.protocol.limits import KB
from shoal.protocol.messages import Metrics
from shoal.runtime import groups, spill
from shoal.runtime.batches import Pairs
from shoal.runtime.memory import Memory


def test_a_bucket_that_is_a_little_too_large_is_divided_into_few(monkeypatch):
    attempt = SimpleNamespace(
        memory=Memory(64 * KB), metrics=Metrics(), temporary_file=tempfile.TemporaryFile
    )
    counts, divide = [], spill.divide

    def counting(attempt, batches, count, depth):
        counts.append((depth, count))
        return divide(attempt, batches, count, depth)

    monkeypatch.setattr(spill, "divide", counting)
    numbers = [list(range(start, start + 100)) for start in range(0, 40_000, 100)]
    batches = (Pairs([n % 20_000 for n in some], some) for some in numbers)
    found = {}
    for (share,), _ in groups.grouped(attempt, [batches]):
        found |= {key: list(values) for key, values in share.items()}
    assert found == {n: [n, n + 20_000] for n in range(20_000)}
    assert {count for depth, count in counts if depth == 0} == {128}
    assert 0 < max(count for depth, count in counts if depth == 1) <= 8
    assert max(depth for depth, _ in counts) == 1
