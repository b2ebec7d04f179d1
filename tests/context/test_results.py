import dataclasses
import datetime
import decimal
import json
import math

import numpy as np
import pytest

from shoal.context.results import to_json
from shoal.errors import UsageError


@dataclasses.dataclass
class Reading:
    value: float


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ([np.int64(3), np.float32(0.5), np.bool_(True)], [3, 0.5, True]),
        (np.array([[1.0, np.inf]]), [[1.0, "Infinity"]]),
        ({"b": 2, "a": 1}.items(), [["b", 2], ["a", 1]]),
        (({"b": 2, "a": 1}.keys(), {"b": 2, "a": 1}.values()), [["b", "a"], [2, 1]]),
        (np.datetime64("2030-01-31"), "2030-01-31"),
        ({datetime.date(2030, 1, 31): decimal.Decimal("1.10")}, {"2030-01-31": "1.10"}),
        ((Reading(-math.inf), math.nan), [{"value": "-Infinity"}, "NaN"]),
        ({(1, "a"): {10, 9}, None: 10**30}, {'[1, "a"]': [9, 10], "null": 10**30}),
    ],
)
def test_a_result_becomes_strict_json(result, expected):
    assert json.loads(to_json(result)) == expected


@pytest.mark.parametrize(("result", "cause"), [([object()], "object"), ({1: 0, "1": 0}, "keys")])
def test_what_json_cannot_hold_is_refused(result, cause):
    with pytest.raises(UsageError, match=cause):
        to_json(result)
