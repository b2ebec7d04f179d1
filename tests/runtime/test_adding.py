from operator import add, mul

import pytest

from shoal.runtime.adding import Ones, is_addition
from shoal.runtime.batches import Pairs
from shoal.runtime.memory import Memory
from shoal.runtime.sizes import size_of_list


def test_only_a_plain_addition_counts_as_one():
    step = 1
    assert all(map(is_addition, [add, lambda a, b: a + b, lambda x, y: x + y]))
    others = [mul, lambda a, b: b + a, lambda a, b: a + b + step, lambda a, b: a + a, int.__add__]
    assert not any(map(is_addition, [*others, lambda a, b, c: a + b]))


@pytest.mark.parametrize(
    "odd", [("a", 2), ("a", True), ("a", 1.0), (None, 1), (b"a", 1), ("\ud800", 1), "abc", 7]
)
def test_a_batch_with_anything_but_text_and_one_is_left_whole(odd):
    ones = Ones(Memory(1 << 20).buffer())
    assert ones.add([("a", 1), ["b", 1]])
    assert ones.add(Pairs(["a"], [1]))
    assert not ones.add([("a", 1), odd])
    assert list(ones.drain()) == [Pairs(["a", "b"], [2, 1])]


def test_a_class_in_a_record_takes_no_room():
    assert size_of_list([Memory] * 100) == size_of_list([None] * 100)
