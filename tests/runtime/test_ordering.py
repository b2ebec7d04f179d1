from bisect import bisect_left

from hypothesis import given
from hypothesis import strategies as st

from shoal.runtime.ordering import argsort, ranges_of

STARTS = st.sampled_from(["", "abcdefg", "abcdefgh"])
ENDS = st.text("\0ab~\x7f", max_size=3)
TEXTS = st.lists(st.builds(str.__add__, STARTS, ENDS)) | st.lists(st.text())


@given(TEXTS, st.booleans())
def test_texts_are_ordered_as_python_orders_them(keys, ascending):
    expected = sorted(range(len(keys)), key=keys.__getitem__, reverse=not ascending)
    assert argsort(keys, ascending) == expected


@given(TEXTS, TEXTS.map(sorted))
def test_texts_fall_between_bounds_as_python_finds(keys, bounds):
    assert ranges_of(keys, bounds, True).tolist() == [bisect_left(bounds, key) for key in keys]
