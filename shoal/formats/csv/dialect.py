"""What the user says about CSV files."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from shoal.errors import UsageError
from shoal.formats.csv.edges import Verdict

# "auto" is as many as look like no data, in each file. `None` refuses such rows.
Count: TypeAlias = int | Literal["auto"] | None
Quotes: TypeAlias = bool | Literal["escaped"] | None

DELIMITERS = ",;\t|"
SAMPLE_ROWS = 24


@dataclass(frozen=True)
class Dialect:
    """Whatever is `None` is found in each file."""

    delimiter: str | None = None
    columns: tuple[str, ...] | None = None
    # The number of the header's line; 0 for a file with none.
    header: int | None = None
    # How many rows under the header, and lines at the end, are no data.
    subheader: Count = None
    footer: Count = None
    # Whether a row may leave out its last fields.
    ragged: bool = False
    # Whether quotes enclose fields. `None` says so too, but refuses those that may be text.
    # With "escaped", one inside a field follows a backslash.
    quotes: Quotes = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            check_delimiter(self.delimiter)
        for name in ("header", "subheader", "footer"):
            number = getattr(self, name)
            is_auto = number == "auto" and name != "header"
            if not (number is None or is_auto or (isinstance(number, int) and number >= 0)):
                what = (
                    "the number of the header's line"
                    if name == "header"
                    else "a number of rows or 'auto'"
                )
                raise UsageError(f"{name}= is {what}, not {number!r}")
        if isinstance(self.subheader, int) and self.subheader >= SAMPLE_ROWS:
            raise UsageError(f"subheader= is at most {SAMPLE_ROWS - 1}")
        if not (isinstance(self.quotes, bool | None) or self.quotes == "escaped"):
            raise UsageError(f"quotes= is True, False or 'escaped', not {self.quotes!r}")


def check_delimiter(delimiter: str) -> None:
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise UsageError(f"the delimiter must be one ASCII character, not {delimiter!r}")


def advice(option: str, verdict: Verdict, rows: int = 1) -> str:
    out = f"{option}='auto' to leave such rows out"
    if verdict == Verdict.DOUBTFUL:
        out = f"{option}={rows} to leave so many rows out of every file"
    return f"pass {out}, or {option}=0 to read it as data"
