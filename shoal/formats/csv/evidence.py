"""What the values of a column of text show of its type."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from shoal.formats.buffers import contents
from shoal.formats.csv import spellings
from shoal.formats.csv.spellings import (
    NO_VALUE,
    SIGNS,
    SPELLINGS,
    UNLIKE_DATES,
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
_NOT_WORDS = "(?i:true|false|nan|-?inf(inity)?)"
# Engineers write `47e3`, but no one writes `12E3` or `1234e56` for a number.
_CODE = r"\d{2,}E\d+|\d{4,}e\d+|\d{2,}e\d{3}"
_VERSION = r"\d\d?\.(0|[1-9]\d?)"
_DATE_ENDS = r"(?P<first>\d+)[-/.]\w+[-/.](?P<last>\d\d)\b"
_ADDRESS = r"((1?\d?\d|2[0-4]\d|25[0-5])\.){3}(1?\d?\d|2[0-4]\d|25[0-5])"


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
    # Of dates with two digits for the year: their first numbers, and their last.
    firsts: frozenset[str] = frozenset()
    lasts: frozenset[str] = frozenset()
    # Whether every value with a comma could be two numbers of a list.
    may_be_lists: bool = True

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
        elif fitting == UNLIKE_DATES != self.fitting and not self.stray:
            self._note_odd_date(texts, first_row)
        self.fitting = fitting
        if fitting and any("%y" in name for name in fitting):
            ends = pc.extract_regex(texts, _DATE_ENDS).drop_null()
            self.firsts |= set(ends.field("first").unique().to_pylist())
            self.lasts |= set(ends.field("last").unique().to_pylist())
        if fitting and self.are_addresses:
            self.are_addresses = all_match(spellings.cleaned(texts), _ADDRESS)
        if not fitting or "int" in fitting:
            return
        if self.example.strip(f" -{SIGNS}").isdigit():
            marked = texts.filter(matching(texts, r".*\d[.,]\d.*"))
            self.example = marked[0].as_py() if len(marked) else self.example
        if self.may_be_lists and "float," in fitting:
            self.may_be_lists = all_match(spellings.cleaned(texts), r"-?\d+|\d+,[1-9]\d*")
        if self.codes is not None and "float" in fitting:
            self.codes = _codes(self.codes, spellings.cleaned(texts))

    def _note_odd_date(self, texts: pa.Array, first_row: int) -> None:
        def is_past(index: int) -> bool:
            return spellings.narrow(self.fitting, texts[: index + 1]) == UNLIKE_DATES

        index = bisect_left(range(len(texts)), True, key=is_past)
        self.stray, self.stray_row = texts[index].as_py()[:80], first_row + index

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
        return bool(self.stray and common_spellings([self]))


def _codes(known: frozenset[str], values: pa.Array) -> frozenset[str] | None:
    if not all_match(values, rf"-?\d+|\d+[eE]\d+|{_VERSION}"):
        return None
    versions = values.filter(matching(values, _VERSION)).unique()
    return known.union(versions.to_pylist(), values.filter(matching(values, _CODE))[:1].to_pylist())


def common_spellings(seen: Sequence[Evidence]) -> frozenset[str] | None:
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
    is_mixed |= len(different) >= _DIFFERENT_WORDS or len(signs_of(seen)) > 1
    return frozenset() if is_mixed else common


def signs_of(seen: Sequence[Evidence]) -> set[str]:
    return {sign for each in seen for sign in each.signs}
