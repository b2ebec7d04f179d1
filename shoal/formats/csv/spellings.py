"""The ways in which a column of text may spell numbers, truth values, dates and times.

A survey narrows each column's spellings to those that fit every value of the whole input.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import UsageError
from shoal.formats.buffers import contents

# They stand for a missing value among numbers or dates, and for themselves among text.
MARKERS = ["", "-", "--", "–", "—", ".", "?", "NA", "N/A", "n/a", "n.a.", "#N/A", "\\N"]
MARKERS += ["NULL", "Null", "null", "None", "NaT", "..", "unknown", "Unknown", "missing", "Missing"]
MARKERS += ["0000-00-00", "0000-00-00 00:00:00"]
# These are missing values too, but only in a column whose type is given.
NO_VALUE = r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|#+)|(?i:unknown|missing|none|error|tbd)"
SIGNS = "$€£¥₹"
_CURRENCY = f"[ \u00a0\u202f]*[{SIGNS}][ \u00a0\u202f]*"
_PLAINER = {
    f"^({NO_VALUE})$": "",
    rf"^([-(]?){_CURRENCY}|{_CURRENCY}(\)?)$": r"\1\2",
    r"^\((.+)\)$|^(.+)-$": r"-\1\2",
    r"^\+(\d)": r"\1",
}
_MINUS = "\N{MINUS SIGN}"
_EXACT_FLOATS = 10**15
_WHOLE = r"(0|[1-9]\d{0,14})"
_NOT_FINITE = "-?(?i:nan|inf|infinity)"
_GAPS = " \u00a0\u202f'’"


@dataclass(frozen=True)
class Spelling:
    name: str
    type: pa.DataType
    # Raises ValueError for a value that it cannot read.
    convert: Callable[[pa.Array], pa.Array]
    pattern: str = ""
    # What the user passes to ask for it.
    advice: str = ""

    def read(self, texts: pa.Array) -> pa.Array:
        if self.type == pa.string():
            return texts
        if not self.pattern or self.name in _PLAIN:
            with suppress(ValueError):
                return self.convert(texts)
        with suppress(ValueError):
            return self._checked(cleaned(texts))
        return self._checked(plainer(texts))

    def misfits(self, texts: pa.Array) -> list[int]:
        """The indexes of texts that `read` refuses."""
        values = plainer(texts)
        refused = pa.array(self._refused(values.unique()), pa.string())
        return list(pc.indices_nonzero(pc.is_in(values, refused)).to_pylist())

    def _refused(self, values: pa.Array) -> list[str]:
        with suppress(ValueError):
            self._checked(values)
            return []
        if half := len(values) // 2:
            return self._refused(values[:half]) + self._refused(values[half:])
        return list(values.to_pylist())

    def _checked(self, values: pa.Array) -> pa.Array:
        if self.name not in _PLAIN and self.pattern and not all_match(values, self.pattern):
            raise ValueError(self.name)
        return self.convert(values)

    def fits(self, values: pa.Array, first: str) -> bool:
        if not re.fullmatch(self.pattern, first) or not all_match(values, self.pattern):
            return False
        try:
            self.convert(values)
        except ValueError:
            return False
        return True


def matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^({pattern})$")


def all_match(texts: pa.Array, pattern: str) -> bool:
    return not matching(texts, pattern).false_count


def cleaned(texts: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(texts)
    if _MINUS.encode() in bytes(contents(trimmed)):
        trimmed = pc.replace_substring(trimmed, _MINUS, "-")
    return pc.if_else(pc.is_in(trimmed, pa.array(MARKERS)), None, trimmed)


def plainer(texts: pa.Array) -> pa.Array:
    """Without currency signs, and with a minus in front. Replacing is slow, so it comes last."""
    texts = cleaned(pc.utf8_trim(texts, SIGNS))
    for pattern, meaning in _PLAINER.items():
        if pc.match_substring_regex(texts, pattern).true_count:
            texts = cleaned(pc.replace_substring_regex(texts, pattern, meaning))
    return texts


def _cast(kind: pa.DataType, texts: pa.Array) -> pa.Array:
    return texts.cast(kind)


def _number(kind: pa.DataType, groups: str, point: str, texts: pa.Array) -> pa.Array:
    for mark in groups:
        texts = pc.replace_substring(texts, mark, "")
    return pc.replace_substring(texts, point, ".").cast(kind)


def _each(kind: pa.DataType, read: Callable[[str], Any], texts: pa.Array) -> pa.Array:
    coded = texts.dictionary_encode()
    return pa.array(map(read, coded.dictionary.to_pylist()), kind).take(coded.indices)


def _strptime(format: str, is_date: bool, text: str) -> date:
    if format.endswith(" %X") and ":" not in text:
        format = format.removesuffix(" %X")
    elif format.endswith("%X"):
        clock = "%M:%S" if text.count(":") == 2 else "%M"
        is_twelve = text[-1] in "Mm"
        format = format.replace("%X", f"%I:{clock} %p" if is_twelve else f"%H:{clock}")
    if "%b" in format:
        text = re.sub(r"(?i)\b(sep)t\b", r"\1", text)
    moment = datetime.strptime(text, format)
    return moment.date() if is_date else moment


def by_format(format: str, pattern: str = "") -> Spelling:
    is_date = not re.search("%[HIXcTR]", format)
    kind = pa.date32() if is_date else pa.timestamp("us", "UTC" if "%z" in format else None)
    convert = partial(_each, kind, partial(_strptime, format, is_date))
    return Spelling(format, kind, convert, pattern, repr(format))


def _plain(name: str, kind: pa.DataType, pattern: str = "") -> Spelling:
    return Spelling(name, kind, partial(_cast, kind), pattern, name)


def _numbers(point: str, groups: str) -> list[Spelling]:
    grouped = rf"[1-9]\d{{0,2}}([{groups}]\d{{3}}){{1,4}}"
    if point == ".":
        # Lakhs and crores.
        grouped += r"|[1-9]\d?(,\d\d){1,5},\d{3}"
    whole = rf"-?({_WHOLE}|{grouped})"
    fraction = rf"{whole}(\{point}\d+)?([eE][-+]?\d{{1,2}})?|{_NOT_FINITE}"
    fraction += rf"|\+({_WHOLE}|{grouped})\{point}\d{{1,7}}"
    return [
        Spelling(name, kind, partial(_number, kind, groups, point), pattern, f"decimal={point!r}")
        for name, kind, pattern in [
            (f"int{point}", pa.int64(), whole),
            (f"float{point}", pa.float64(), fraction),
        ]
    ]


_DATE_FORMATS = [each for s in "/-" for each in f"%d{s}%m{s}%Y %m{s}%d{s}%Y %Y{s}%m{s}%d".split()]
_DATE_FORMATS += ["%d.%m.%Y", "%Y.%m.%d", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d-%b-%Y"]
_DATE_FORMATS += ["%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
# Codes look like these too, so they need every digit.
_PADDED_FORMATS = ["%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%y/%m/%d"]
_MONTH = "(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?"
_MONTH += "|(sept?|nov|dec)(ember)?)"
_PARTS = {"d": r"[0-3]?\d", "m": r"[0-3]?\d", "Y": r"\d{4}", "y": r"\d\d", "b": _MONTH, "B": _MONTH}
_ANY_CLOCK = r"( \d\d?:\d\d(:\d\d)?( [AaPp][Mm])?)?"


def _day(format: str, **parts: str) -> str:
    pattern = re.sub("%(.)", lambda mark: (_PARTS | parts)[mark[1]], format.replace(".", r"\."))
    return pattern.replace("?", "") if format in _PADDED_FORMATS else pattern


def _dates(format: str) -> list[Spelling]:
    return [by_format(format, _day(format)), by_format(f"{format} %X", _day(format) + _ANY_CLOCK)]


_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_ZONE = r"Z|[-+]\d\d(:?\d\d)?"
_FLOAT = rf"-?({_WHOLE}\.?|(0|[1-9]\d*)?\.\d+)([eE][-+]?\d{{1,3}})?|{_NOT_FINITE}"
# A whole number after a plus may well be a telephone's.
_FLOAT += rf"|\+{_WHOLE}\.(\d{{1,7}}|\d+[eE][-+]?\d{{1,3}})"
TEXT = _plain("str", pa.string())
_PLAIN = {
    spelling.name: spelling
    for spelling in [
        _plain("int", pa.int64(), r"-?(0|[1-9]\d*)"),
        _plain("float", pa.float64(), _FLOAT),
        _plain("bool", pa.bool_(), "(?i:true|false)"),
        _plain("date", pa.date32(), _DAY),
        _plain("datetime", pa.timestamp("us"), f"{_DAY}({_CLOCK})?"),
        _plain("zoned", pa.timestamp("us", "UTC"), f"{_DAY}{_CLOCK}({_ZONE})"),
    ]
}
_POINT, _COMMA = _numbers(".", "," + _GAPS), _numbers(",", "." + _GAPS)
_DATES = [each for format in _DATE_FORMATS + _PADDED_FORMATS for each in _dates(format)]
_ANY_DAY = "|".join(_day(format, Y=r"((19|20)\d\d|9999)") for format in _DATE_FORMATS)
# Where it alone fits, a column has dates that are spelled in several ways, or do not exist.
SOME_DATE = Spelling(
    "some date", pa.null(), lambda texts: texts, f"({_ANY_DAY})({_ANY_CLOCK}|{_CLOCK}({_ZONE})?)"
)
UNLIKE_DATES = frozenset([SOME_DATE.name])
# In order of preference.
SPELLINGS = _PLAIN | {each.name: each for each in [*_POINT, *_COMMA, *_DATES, SOME_DATE]}
_NUMBERS = frozenset(["int", "float", "int.", "float.", "int,", "float,"])
_BY_TYPE: dict[Any, frozenset[str]] = {
    int: frozenset(["int", "int.", "int,"]),
    float: frozenset(["float", "float.", "float,"]),
    date: frozenset(name for name, each in SPELLINGS.items() if each.type == pa.date32()),
    datetime: frozenset(n for n, each in SPELLINGS.items() if pa.types.is_timestamp(each.type)),
}


def narrow(names: frozenset[str] | None, texts: pa.Array) -> frozenset[str] | None:
    """Those of the spellings that fit these values too. `None` means no value so far."""
    if (names is None or "int" in names) and (numbers := _plain_numbers(texts)):
        return numbers if names is None else names & numbers
    values = cleaned(texts).drop_null()
    if not len(values):
        return names
    first = values[0].as_py()
    return frozenset(name for name in names or SPELLINGS if SPELLINGS[name].fits(values, first))


def _plain_numbers(texts: pa.Array) -> frozenset[str] | None:
    """A short cut for the commonest kind of column, which needs no pattern for most values."""
    try:
        texts[:8].cast(pa.int64())
        least, most = pc.min_max(texts.cast(pa.int64())).as_py().values()
    except ValueError:
        return None
    if least is None or not all_match(texts.filter(pc.less(texts, "1")), _PLAIN["int"].pattern):
        return None
    return _NUMBERS if max(-least, most) < _EXACT_FLOATS else frozenset(["int"])


def rivals(names: Collection[str], decimal: str | None, wanted: Any = None) -> list[Spelling]:
    """The best spelling, and after it any that fits as well but gives other values."""
    barred = {".": ("int,", "float,"), ",": ("float", "int.", "float."), None: ()}[decimal]
    allowed = _BY_TYPE.get(wanted, SPELLINGS)
    fitting = [s for n, s in SPELLINGS.items() if n in names and n in allowed and n not in barred]
    if not fitting or "int" in names or "date" in names:
        return fitting[:1]
    best = fitting[0]
    if best.name in _NUMBERS:
        # Only 1.234 and 1,234 are whole numbers in one spelling and fractions in the other.
        whole = [name for name in ("int.", "int,") if name in names]
        other = {"int.": "float,", "int,": "float."}.get(whole[0]) if len(whole) == 1 else None
        if decimal is None and other and other in names:
            return [SPELLINGS[whole[0]], SPELLINGS[other]]
        return [best]
    same = (each for each in fitting[1:] if each.type == best.type)
    return [best, *(each for each in same if each.name[:2] == "%m" and best.name[:2] == "%d")]


def is_open(kind: Any) -> bool:
    """Whether the type leaves the spelling to be found."""
    return kind in (date, datetime, None)


def declared(kind: Any, decimal: str | None = None) -> Spelling:
    """The spelling for a value of `types=`."""
    if kind in (int, float) and decimal:
        return SPELLINGS[kind.__name__ + decimal]
    if kind in (int, float, bool, date, datetime):
        return _PLAIN[kind.__name__]
    if kind is str:
        return TEXT
    if kind is Decimal:
        kind = pa.decimal128(38, 9)
    if isinstance(kind, pa.DataType):
        return Spelling(f"{kind} ", kind, partial(_cast, kind))
    if isinstance(kind, str) and "%" in kind:
        return by_format(kind)
    raise UsageError(
        "a column's type is str, int, float, bool, date, datetime, Decimal, an Arrow type or a "
        f"date format such as '%d/%m/%Y', not {kind!r}"
    )
