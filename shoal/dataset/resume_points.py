"""Rounds that end in a resume point, so that their actions need no place in the journal."""

import itertools
from collections.abc import Iterator

# Their operators are numbered apart from the program's, whose numbers a restart must repeat.
_FIRST_OPERATOR = 1 << 30
_OPERATORS_EACH = 256


class Round:
    """A restarted driver goes on from the last round that was saved, and replays none."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.actions: list[int] = []
        self.operators: Iterator[int] = (
            _FIRST_OPERATOR + n % _FIRST_OPERATOR for n in itertools.count(number * _OPERATORS_EACH)
        )
