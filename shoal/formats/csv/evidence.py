"""What the values of a column of text show of its type, and the choice that follows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.formats.buffers import contents
from shoal.formats.csv import spellings
from shoal.formats.csv.spellings import (
    CURRENCY,
    MARKERS,
    NO_VALUE,
    SIGNS,
    Spelling,
    all_match,
    matching,
)

_AMOUNT = r"-?\d[\d.,]*"
_FRACTION = r"-?\d+[.,]\d+"
# What people leave among numbers. Unlike `12a` or `<5`, none of it makes the column one of codes.
_STRAY = (
    rf"{NO_VALUE}|[-(]?{CURRENCY}{_AMOUNT}\)?|{_AMOUNT}({CURRENCY}| ?%)|\({_AMOUNT}\)"
    rf"|{_AMOUNT}-|[A-Za-z]+\.? {_FRACTION}|{_FRACTION} [A-Za-z]+"
    "|[\uff0c-\uff19]+"
)
# So are words, if there are this many values for each. Whole numbers and dates share a column with
# words more often than fractions do.
_RARE, _RARE_IN_FRACTIONS = 100, 4
# This many words settle that a column is text: at its top, or anywhere if it has no fractions.
_WORDS = 8
_TYPES = {"int64": "int", "double": "float", "bool": "bool", "date32[day]": "date"}
_NOT_WORDS = "(?i:true|false|nan|-?inf(inity)?)"
# Such as chromosome `X` or a rider's `DNF`, which are meant, however rare.
_INITIALS = "[A-Z]{1,3}"
# Engineers write `47e3`, but no one writes `12E3` or `1234e56` for a number.
_CODE = r"\d{2,}E\d+|\d{4,}e\d+|\d{2,}e\d{3}"
_VERSION = r"\d\d?\.(0|[1-9]\d?)"
_ADDRESS = r"((1?\d?\d|2[0-4]\d|25[0-5])\.){3}(1?\d?\d|2[0-4]\d|25[0-5])"
_NAMES_VERSIONS = re.compile(r"(?i:(.*[\W_])?version|release)|.*[a-z]Version")
_NAMES_QUANTITY = re.compile(
    "price|cost|amount|total|fee|rate|paid|balance|[wh]eight|length|width|depth|mass|dist|temp|time"
    "|score|speed|volt",
    re.IGNORECASE,
)


@dataclass
class Evidence:
    """Of one column in one piece."""

    path: str
    # The spellings that fit every value but strays and words. `None` until there is such a value.
    fitting: frozenset[str] | None = None
    example: str = ""
    rows: int = 0
    values: int = 0
    words: int = 0
    # The first stray or word, its index among the piece's rows, and where that is.
    stray: str = ""
    stray_row: int = 0
    stray_place: str = ""
    # The values that read as fractions but may be versions or codes. `None` once any cannot be.
    codes: frozenset[str] | None = frozenset()
    # Whether every value is an IP address, which may also read as a number with its thousands.
    are_addresses: bool = True
    # The currency signs among strays and, if each stray has one, the spellings of their numbers.
    signs: frozenset[str] = frozenset()
    amounts: frozenset[str] = spellings.NUMBERS

    @property
    def is_text(self) -> bool:
        return self.fitting == frozenset()

    def add(self, texts: pa.Array) -> None:
        first_row, self.rows = self.rows, self.rows + len(texts)
        self.values += len(texts) - texts.null_count
        if not self.example and texts.null_count < len(texts):
            self.example = texts.drop_null()[0].as_py()[:80]
        fitting = spellings.narrow(self.fitting, texts)
        if fitting == frozenset() and not _begins_with_words(texts):
            values = spellings.cleaned(texts)
            strays = matching(values, _STRAY)
            meant = matching(values, f"{_NOT_WORDS}|{_INITIALS}")
            odd = pc.or_(strays, pc.and_not(matching(values, r"\D+"), meant))
            self.words += odd.true_count - strays.true_count
            if odd.true_count and not self.stray:
                index = pc.index(odd, True).as_py()
                self.stray, self.stray_row = texts[index].as_py()[:80], first_row + index
            self._add_amounts(values)
            texts = texts.filter(pc.invert(odd))
            fitting = spellings.narrow(self.fitting, texts)
        self.fitting = fitting
        if fitting and self.are_addresses:
            self.are_addresses = all_match(spellings.cleaned(texts), _ADDRESS)
        if not fitting or "int" in fitting:
            return
        if self.example.strip(" -").isdigit():
            marked = texts.filter(matching(texts, r".*\d[.,]\d.*"))
            self.example = marked[0].as_py() if len(marked) else self.example
        if self.codes is not None and "float" in fitting:
            self.codes = _codes(self.codes, spellings.cleaned(texts))

    def _add_amounts(self, values: pa.Array) -> None:
        written = bytes(contents(values))
        self.signs |= {sign for sign in SIGNS if sign.encode() in written}
        is_money = self.amounts and not self.words and all_match(values, f".*[{SIGNS}].*")
        fitting = is_money and spellings.narrow(self.amounts, spellings.plainer(values))
        self.amounts = fitting or frozenset()


def _begins_with_words(texts: pa.Array) -> bool:
    first = [text for text in texts[: 8 * _WORDS].to_pylist() if text and text not in MARKERS]
    odd = re.compile(f"{_STRAY}|{_NOT_WORDS}")
    words = [text for text in first[:_WORDS] if text[0].isalpha() and not odd.fullmatch(text[:80])]
    return len(words) == _WORDS


def _codes(known: frozenset[str], values: pa.Array) -> frozenset[str] | None:
    if not all_match(values, rf"-?\d+|\d+[eE]\d+|{_VERSION}"):
        return None
    versions = values.filter(matching(values, _VERSION)).unique()
    return known.union(versions.to_pylist(), values.filter(matching(values, _CODE))[:1].to_pylist())


def _common(seen: Sequence[Evidence]) -> frozenset[str] | None:
    fitting = [each.fitting for each in seen if each.fitting is not None]
    if not fitting:
        return None
    common = reduce(frozenset.intersection, fitting)
    words, values = sum(each.words for each in seen), sum(each.values for each in seen)
    if "float" in common and "int" not in common:
        is_mixed = _RARE_IN_FRACTIONS * words > values
    else:
        is_mixed = _RARE * words > values or words >= _WORDS
    return frozenset() if is_mixed else common


def decimal_marks(columns: Iterable[Sequence[Evidence]]) -> set[str]:
    """Those that some column's numbers cannot be read without."""
    numbers = (seen for seen in columns if not all(each.are_addresses for each in seen))
    fitting = [_common(seen) or frozenset() for seen in numbers]
    pairs = [(".", ","), (",", ".")]
    return {a for a, b in pairs for fit in fitting if f"float{a}" in fit and f"float{b}" not in fit}


def choose(
    name: str,
    seen: Sequence[Evidence],
    kind: Any,
    decimal: str | None,
    marks: set[str],
    may_differ: bool,
) -> Spelling:
    """`kind` is what `types=` says. With `may_differ`, a comma may well be the decimal mark."""
    if not spellings.is_open(kind) or (common := _common(seen)) is None:
        return spellings.declared(kind, decimal) if kind else _money(seen, decimal, may_differ)
    if kind is None and all(each.are_addresses for each in seen):
        return spellings.TEXT
    if decimal is None and marks == {","} and "float," in common:
        decimal = ","
    elif decimal is None and not may_differ and ("float" in common or marks == {"."}):
        decimal = "."
    best, *others = spellings.rivals(common, decimal, kind) or [spellings.declared(kind or str)]
    keep = f"or types={{{name!r}: str}} to keep the text"
    if kind is None and best.name == "float" and _holds_codes(name, seen):
        return spellings.TEXT
    odd = next((each for each in seen if each.stray), None)
    if kind is None and odd and best != spellings.TEXT:
        wanted = _TYPES.get(str(best.type), "datetime")
        raise InputError(
            f"{odd.stray_place or odd.path}: {odd.stray!r} is unlike the other values of column "
            f"{name!r}; pass types={{{name!r}: {wanted}}} to read them as such, {keep}"
        )
    if others:
        first = max(seen, key=lambda each: bool(re.search(r"\d\D\d", each.example)))
        choices = [
            f"types={{{name!r}: {each.advice}}}" if "%" in each.name else each.advice
            for each in (best, others[0])
        ]
        raise InputError(
            f"{first.path}: every value of column {name!r}, such as {first.example!r}, "
            f"can be read in two ways; pass {choices[0]} or {choices[1]}, {keep}"
        )
    return best


def _money(seen: Sequence[Evidence], decimal: str | None, may_differ: bool) -> Spelling:
    """Of a column with no plain value: numbers, if all are in one currency and read in one way."""
    signs = {sign for each in seen for sign in each.signs}
    common = reduce(frozenset.intersection, (each.amounts for each in seen))
    if decimal is None and not may_differ and "int." in common:
        decimal = "."
    found = spellings.rivals(common, decimal)
    return found[0] if len(signs) == len(found) == 1 else spellings.TEXT


def _holds_codes(name: str, seen: Sequence[Evidence]) -> bool:
    """Programs write no `12E3` for a number, and no `1.10` beside `1.9`."""
    if _NAMES_VERSIONS.fullmatch(name):
        return True
    if any(each.codes is None for each in seen):
        return False
    codes = {code for each in seen for code in each.codes or ()}
    if not any("." in code for code in codes):
        return bool(codes)
    short = {code[:-1] for code in codes if code[-2] == "."}
    has_both = any(code.endswith(".10") and code[:-2] in short for code in codes)
    return has_both and not _NAMES_QUANTITY.search(name)
