"""Choose a column's type from its evidence, or say which option settles it."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import and_
from typing import Any

from shoal.errors import InputError
from shoal.formats.csv import spellings
from shoal.formats.csv.evidence import Evidence, common_spellings, signs_of
from shoal.formats.csv.spellings import Spelling

_POINTED = {"float", "float."}
_TYPES = {"int64": "int", "double": "float", "bool": "bool", "date32[day]": "date"}
_NAMES_VERSIONS = re.compile(r"(?i:(.*[\W_])?version|release)|.*[a-z]Version")
_NAMES_QUANTITY = re.compile(
    "price|cost|amount|total|fee|rate|paid|balance|[wh]eight|length|width|depth|mass|dist|temp|time"
    "|score|speed|volt|hours",
    re.IGNORECASE,
)


def decimal_marks(columns: Iterable[Sequence[Evidence]]) -> set[str]:
    """Those that some column's numbers cannot be read without."""
    numbers = (seen for seen in columns if not all(each.are_addresses for each in seen))
    fitting = [common_spellings(seen) or frozenset() for seen in numbers]
    pairs = [(".", ","), (",", ".")]
    return {a for a, b in pairs for fit in fitting if f"float{a}" in fit and f"float{b}" not in fit}


def choose(
    name: str,
    seen: Sequence[Evidence],
    kind: Any,
    decimal: str | None,
    marks: set[str],
    delimiters: set[str],
) -> Spelling:
    """`kind` is what `types=` says."""
    if not spellings.is_open(kind) or (common := common_spellings(seen)) is None:
        return spellings.declared(kind or str, decimal)
    if kind is None and not common:
        _check_marks(name, seen)
    if kind is None and all(each.are_addresses for each in seen):
        return spellings.TEXT
    # Euros are written with either mark, and the other currencies with a point.
    has_point = "€" not in signs if (signs := signs_of(seen)) else "float" in common
    # Beside semicolons, a comma may well be the decimal mark.
    may_differ, is_told = ";" in delimiters, bool(decimal or signs)
    if decimal is None and marks == {","} and "float," in common:
        decimal = ","
    elif decimal is None and not may_differ and (has_point or marks == {"."}) and common & _POINTED:
        decimal = "."
    best, *others = spellings.rivals(common, decimal, kind) or [spellings.declared(kind or str)]
    keep = f"or types={{{name!r}: str}} to keep the text"
    if kind is None and best.name == "float" and not signs and _holds_codes(name, seen, keep):
        return spellings.TEXT
    odd = next((each for each in seen if each.stray), None)
    if best == spellings.SOME_DATE:
        raise _unlike_dates(name, seen, keep)
    if kind is None and odd and best != spellings.TEXT:
        wanted = _TYPES.get(str(best.type), "datetime")
        raise InputError(
            f"{odd.stray_place or odd.path}: {odd.stray!r} is unlike the other values of column "
            f"{name!r}; pass types={{{name!r}: {wanted}}} to read them as such, {keep}"
        )
    if others:
        choices = [
            f"types={{{name!r}: {each.advice}}}" if "%" in each.name else each.advice
            for each in (best, others[0])
        ]
        raise InputError(
            f"{seen[0].path}: every value of column {name!r}, such as {_example(seen)!r}, "
            f"can be read in two ways; pass {choices[0]} or {choices[1]}, {keep}"
        )
    if "%y" in best.name:
        _check_years(name, seen, best, keep)
    may_be_lists = best.name == "float," and "," in delimiters and not is_told
    if (
        may_be_lists
        and all(each.may_be_lists for each in seen)
        and not _NAMES_QUANTITY.search(name)
    ):
        raise InputError(
            f"{seen[0].path}: column {name!r} has values such as {_example(seen)!r}, which may be "
            f"lists; pass decimal=',' for numbers, {keep}"
        )
    return best


def _example(seen: Sequence[Evidence]) -> str:
    return max((each.example for each in seen), key=lambda text: bool(re.search(r"\d\D\d", text)))


def _unlike_dates(name: str, seen: Sequence[Evidence], keep: str) -> InputError:
    filled = [each for each in seen if each.fitting]
    shared = accumulate((each.fitting for each in filled), and_)
    odd = filled[list(shared).index(spellings.UNLIKE_DATES)]
    return InputError(
        f"{odd.stray_place or odd.path}: {odd.stray or odd.example!r} is no date, or not spelled "
        f"like the others in column {name!r}; pass their format, as in "
        f"types={{{name!r}: '%d/%m/%Y'}}, which makes the rest bad records, {keep}"
    )


def _check_years(name: str, seen: Sequence[Evidence], best: Spelling, keep: str) -> None:
    """Two digits may be a year of either century, a day, or part of a code."""
    common = common_spellings(seen) or ()
    firsts = {first for each in seen for first in each.firsts}
    lasts = {last for each in seen for last in each.lasts}
    # Days vary more than years do, unless each is the first of its month.
    is_day_first = len(firsts) > len(lasts) and lasts != {"01"}
    may_lead = not is_day_first and any(each.startswith("%y") for each in common)
    is_far = any("30" <= last <= "68" for last in lasts)
    if may_lead or best.name[2:5] in (".%m", "-%m", "-%d") or is_far:
        raise InputError(
            f"{seen[0].path}: column {name!r} has dates such as {_example(seen)!r}, whose years "
            f"have two digits; pass their format, as in types={{{name!r}: {best.advice}}}, "
            f"where %y is a year from 1969 to 2068, {keep}"
        )


def _check_marks(name: str, seen: Sequence[Evidence]) -> None:
    """Refuses a column that is text only because its pieces have different decimal marks."""
    if not all(each.fitting is None or common_spellings([each]) for each in seen):
        return
    marked = {mark: each for each in seen for mark in decimal_marks([[each]])}
    if len(marked) > 1:
        point, comma = marked["."], marked[","]
        raise InputError(
            f"column {name!r} has numbers such as {point.example!r} in {point.path}, and such as "
            f"{comma.example!r} in {comma.path}; read files with different decimal marks apart, "
            f"or pass types={{{name!r}: str}} to keep the text"
        )


def _holds_codes(name: str, seen: Sequence[Evidence], keep: str) -> bool:
    """Programs write no `12E3` for a number, and no `1.10` beside `1.9`."""
    if _NAMES_VERSIONS.fullmatch(name):
        return True
    if any(each.codes is None for each in seen):
        return False
    codes = {code for each in seen for code in each.codes or ()}
    if not any("." in code for code in codes):
        return bool(codes)
    short = {code[:-1]: code for code in sorted(codes) if code[-2] == "."}
    tenths = sorted(code for code in codes if code.endswith(".10") and code[:-2] in short)
    if tenths and not _NAMES_QUANTITY.search(name):
        raise InputError(
            f"{seen[0].path}: column {name!r} has both {short[tenths[0][:-2]]} and {tenths[0]}, so "
            f"it may hold versions; pass types={{{name!r}: float}} for numbers, {keep}"
        )
    return False
