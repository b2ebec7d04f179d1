"""Event times and window bounds, as whole microseconds so that no rounding moves a record."""

import math
import numbers
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from shoal.errors import UsageError

MICRO = 1_000_000
Duration = float | timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_MOST_OVERLAP = 10_000


def read_time(value: Any) -> tuple[int, bool]:
    """The time, and whether it was a number. A time with no zone is in the job's."""
    if isinstance(value, str):
        try:
            value = (
                Decimal(value)
                if value.strip()[4:5] != "-"
                else datetime.fromisoformat(value.strip())
            )
        except (ValueError, ArithmeticError):
            raise ValueError(f"{value!r} is neither seconds nor an ISO 8601 time") from None
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment.astimezone(UTC) - _EPOCH) // _TICK, False
    if isinstance(value, numbers.Integral):
        return int(value) * MICRO, True
    if isinstance(value, numbers.Real | Decimal) and math.isfinite(value):
        return round(Decimal(str(value)) * MICRO), True
    raise ValueError(f"an event time is seconds, a datetime or ISO 8601 text, not {value!r}")


def show_time(micros: int, as_number: bool) -> int | float | datetime:
    if not as_number:
        return _EPOCH + micros * _TICK
    return micros / MICRO if micros % MICRO else micros // MICRO


def read_duration(name: str, value: Duration, least: int) -> int:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, numbers.Real) and least <= float(seconds) * MICRO < math.inf:
        return round(float(seconds) * MICRO)
    raise UsageError(f"{name} is a positive number of seconds or a timedelta, not {value!r}")


@dataclass(frozen=True)
class Grid:
    """Windows of `size` that start at each multiple of `slide`."""

    size: int
    slide: int

    def __post_init__(self) -> None:
        if not self.slide <= self.size <= self.slide * _MOST_OVERLAP:
            raise UsageError(f"a window's size must be 1 to {_MOST_OVERLAP:,} times its slide")

    @property
    def pane(self) -> int:
        """The longest span that no window's edge cuts. A record is added to just one."""
        return math.gcd(self.size, self.slide)

    def starts(self, moment: int) -> range:
        """Of the windows that hold this moment."""
        first = ((moment - self.size) // self.slide + 1) * self.slide
        return range(first, moment + 1, self.slide)
