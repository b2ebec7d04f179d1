import math
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shoal.protocol.messages import Metrics
from shoal.runtime import ordering, sorting
from shoal.runtime.batches import Pairs
from shoal.runtime.memory import Memory

SMALL = st.integers(0, 5)
KEYS = [SMALL | st.none(), st.text("ab", max_size=2), st.tuples(SMALL | st.just(math.nan), SMALL)]


def shares(keys, ascending, per_run):
    """The places of the keys as a sort on disk gives them, with one pair in a frame."""
    attempt = SimpleNamespace(
        memory=Memory(1), metrics=Metrics(), temporary_file=tempfile.TemporaryFile
    )
    whole = Pairs(keys, list(range(len(keys))))
    batches = (whole.part(start, start + per_run) for start in range(0, len(keys), per_run))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "_SHORTEST_FRAME", 1)
        sorter = sorting._Sorter(attempt, ascending)
        return [[some.values[at] for at in order] for some, order in sorter.sort(batches)]


@given(st.one_of(st.lists(keys, max_size=40) for keys in KEYS), st.booleans(), st.integers(1, 30))
def test_a_sort_on_disk_is_the_stable_sort(keys, ascending, per_run):
    keys *= 5
    places = [place for share in shares(keys, ascending, per_run) for place in share]
    assert places == ordering.argsort(keys, ascending)


@pytest.mark.parametrize("key", [lambda n: n, lambda n: -n, lambda n: 0, lambda n: n * 37 % 1000])
def test_a_merge_takes_many_frames_and_not_all_for_each_look_at_its_runs(key):
    lengths = list(map(len, shares(list(map(key, range(1000))), True, 10)))
    assert len(lengths) < 25
    assert max(lengths) <= 150


def test_keys_of_two_runs_that_do_not_compare_are_named():
    with pytest.raises(TypeError, match=r"the keys (1 and 'a'|'a' and 1) do not compare"):
        shares([1, 1, "a", "a"], True, 2)
