"""What the values of a column of text show of its type, and the choice that follows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError
from shoal.formats.buffers import contents
from shoal.formats.csv import spellings
from shoal.formats.csv.spellings import (
    NO_VALUE,
    SIGNS,
    SPELLINGS,
    Spelling,
    all_match,
    matching,
)

_AMOUNT = r"-?\d[\d.,]*"
_FRACTION = r"-?\d+[.,]\d+"
_MONEY = rf"[^A-Za-z]*([{SIGNS}][^A-Za-z]*[\d-]|\d[^A-Za-z]*[{SIGNS}])[^A-Za-z]*"
# What people leave among numbers. Unlike `12a`, none of it makes the column one of codes.
_STRAY = (
    rf"{NO_VALUE}|{_AMOUNT} ?%|\({_AMOUNT}\)|{_AMOUNT}-|[<>~]=? ?{_AMOUNT}"
    rf"|[A-Za-z]+\.? {_FRACTION}|{_FRACTION} [A-Za-z]+|\+\d{{1,6}}"
    "|[\uff0c-\uff19]+"
)
# So are words, if there are this many values for each. Whole numbers and dates share a column with
# words more often than fractions do.
_RARE, _RARE_IN_FRACTIONS = 100, 4
# So many different words make a column text, however many numbers it has.
_DIFFERENT_WORDS = 100
_FRACTIONS = ["float", "float.", "float,"]
_POINTED = {"float", "float."}
_TYPES = {"int64": "int", "double": "float", "bool": "bool", "date32[day]": "date"}
_NOT_WORDS = "(?i:true|false|nan|-?inf(inity)?)"
# Engineers write `47e3`, but no one writes `12E3` or `1234e56` for a number.
_CODE = r"\d{2,}E\d+|\d{4,}e\d+|\d{2,}e\d{3}"
_VERSION = r"\d\d?\.(0|[1-9]\d?)"
_ADDRESS = r"((1?\d?\d|2[0-4]\d|25[0-5])\.){3}(1?\d?\d|2[0-4]\d|25[0-5])"
_NAMES_VERSIONS = re.compile(r"(?i:(.*[\W_])?version|release)|.*[a-z]Version")
_NAMES_QUANTITY = re.compile(
    "price|cost|amount|total|fee|rate|paid|balance|[wh]eight|length|width|depth|mass|dist|temp|time"
    "|score|speed|volt|hours",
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
    different_words: frozenset[str] = frozenset()
    # Whether a word has digits, as `12a` has. Only among fractions is that a slip.
    has_coded_word: bool = False
    # The first stray or word, its index among the piece's rows, and where that is.
    stray: str = ""
    stray_row: int = 0
    stray_place: str = ""
    # The values that read as fractions but may be versions or codes. `None` once any cannot be.
    codes: frozenset[str] | None = frozenset()
    # Whether every value is an IP address, which may also read as a number with its thousands.
    are_addresses: bool = True
    signs: frozenset[str] = frozenset()

    @property
    def is_text(self) -> bool:
        return self.fitting == frozenset()

    def add(self, texts: pa.Array) -> None:
        first_row, self.rows = self.rows, self.rows + len(texts)
        self.values += len(texts) - texts.null_count
        if not self.example and texts.null_count < len(texts):
            self.example = texts.drop_null()[0].as_py()[:80]
        if self.different_words:
            # A column of a few names or codes has nothing new to show.
            known = pc.is_in(texts, pa.array(list(self.different_words), pa.string())).true_count
            if known == len(texts) - texts.null_count:
                self.words += known
                return
        fitting = spellings.narrow(self.fitting, texts)
        if fitting == frozenset():
            fitting, texts = self._add_mixed(texts, first_row)
        self.fitting = fitting
        if fitting and self.are_addresses:
            self.are_addresses = all_match(spellings.cleaned(texts), _ADDRESS)
        if not fitting or "int" in fitting:
            return
        if self.example.strip(f" -{SIGNS}").isdigit():
            marked = texts.filter(matching(texts, r".*\d[.,]\d.*"))
            self.example = marked[0].as_py() if len(marked) else self.example
        if self.codes is not None and "float" in fitting:
            self.codes = _codes(self.codes, spellings.cleaned(texts))

    def _add_mixed(self, texts: pa.Array, first_row: int) -> tuple[frozenset[str] | None, pa.Array]:
        """Takes note of what is no plain value. Returns the spellings of the rest, and the rest."""
        values = spellings.cleaned(texts)
        written = bytes(contents(values))
        if signs := {sign for sign in SIGNS if sign.encode() in written}:
            self.signs |= signs
            values = pc.if_else(matching(values, _MONEY), spellings.plainer(values), values)
            if (fitting := spellings.narrow(self.fitting, values)) != frozenset():
                return fitting, values
        strays = matching(values, _STRAY)
        wordy = pc.and_not(matching(values, r"(\d+ )?\D+"), matching(values, _NOT_WORDS))
        odd = pc.or_(strays, wordy)
        if spellings.narrow(self.fitting, values.filter(pc.invert(odd))) == frozenset():
            self.has_coded_word = True
            fits = {name: matching(values, SPELLINGS[name].pattern) for name in _FRACTIONS}
            allowed = [fit for name, fit in fits.items() if name in (self.fitting or fits)]
            usual = max(allowed, key=attrgetter("true_count"), default=pc.is_null(values))
            odd = pc.and_(pc.is_valid(values), pc.invert(usual))
            # A number with the other decimal mark is never a word.
            strays = reduce(pc.or_, (pc.and_(odd, fit) for fit in fits.values()), strays)
        words = values.filter(pc.and_not(odd, strays))
        self.words += len(words)
        different = pc.utf8_slice_codeunits(words, 0, 80).unique()[:_DIFFERENT_WORDS]
        self.different_words |= set(different.to_pylist())
        if len(self.different_words) >= _DIFFERENT_WORDS:
            self.different_words = frozenset()
            return frozenset(), values
        if odd.true_count and not self.stray:
            index = pc.index(odd, True).as_py()
            self.stray, self.stray_row = texts[index].as_py()[:80], first_row + index
        rest = values.filter(pc.invert(odd))
        return spellings.narrow(self.fitting, rest), rest

    @property
    def has_rare_stray(self) -> bool:
        return bool(self.stray and _common([self]))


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
        is_mixed = _RARE * words > values or any(each.has_coded_word for each in seen)
    different = {word for each in seen for word in each.different_words}
    is_mixed |= len(different) >= _DIFFERENT_WORDS or len(_signs(seen)) > 1
    return frozenset() if is_mixed else common


def _signs(seen: Sequence[Evidence]) -> set[str]:
    return {sign for each in seen for sign in each.signs}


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
        return spellings.declared(kind or str, decimal)
    if kind is None and not common:
        _check_marks(name, seen)
    if kind is None and all(each.are_addresses for each in seen):
        return spellings.TEXT
    # Euros are written with either mark, and the other currencies with a point.
    has_point = "€" not in signs if (signs := _signs(seen)) else "float" in common
    if decimal is None and marks == {","} and "float," in common:
        decimal = ","
    elif decimal is None and not may_differ and (has_point or marks == {"."}) and common & _POINTED:
        decimal = "."
    best, *others = spellings.rivals(common, decimal, kind) or [spellings.declared(kind or str)]
    keep = f"or types={{{name!r}: str}} to keep the text"
    if kind is None and best.name == "float" and not signs and _holds_codes(name, seen, keep):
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


def _check_marks(name: str, seen: Sequence[Evidence]) -> None:
    """Refuses a column that is text only because its pieces have different decimal marks."""
    if not all(each.fitting is None or _common([each]) for each in seen):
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
