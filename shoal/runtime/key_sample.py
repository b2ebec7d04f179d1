"""Notice a key that holds much of a shuffle, so that the job's page can name it."""

import random
from collections import Counter
from contextlib import suppress
from typing import Any

from shoal.runtime.failures import clip

_ONE_IN = 256
_KEYS_KEPT = 2048
_FEWEST_RECORDS = 2000


class KeySample:
    def __init__(self) -> None:
        self._records: Counter[Any] = Counter()
        self._total = self._sampled = 0
        self._random: random.Random | None = None

    def add(self, keys: list[Any]) -> None:
        self._total += len(keys)
        if len(keys) < _ONE_IN:
            return
        # At random, because keys often repeat with a period; and not from the program's stream.
        self._random = self._random or random.Random(0)
        self._sampled += len(keys) // _ONE_IN
        # Sorting takes keys that cannot be hashed.
        with suppress(TypeError):
            self._records.update(self._random.choices(keys, k=len(keys) // _ONE_IN))
        if len(self._records) > _KEYS_KEPT:
            self._records = Counter(dict(self._records.most_common(_KEYS_KEPT // 16)))

    def hottest(self) -> tuple[str, int] | None:
        """The commonest key as text, and about how many records have it, if that is a tenth."""
        for key, hits in self._records.most_common(1):
            records = hits * self._total // self._sampled
            if min(records, hits * _ONE_IN) >= max(_FEWEST_RECORDS, self._total / 10):
                with suppress(Exception):
                    return clip(repr(key))[:200], records
        return None
