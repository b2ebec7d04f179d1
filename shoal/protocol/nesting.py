"""How deep JSON text nests, found without parsing it, because parsers recurse."""

from array import array
from itertools import accumulate

from shoal.errors import UsageError
from shoal.protocol import limits

_OTHERS = bytes(set(range(256)) - set(b'"[]{}'))
# As signed bytes, 1 and -1.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def too_deep(what: str) -> str:
    return f"{what} nests lists and objects more than {limits.JSON_NESTING} deep"


def check_nesting(text: bytes, what: str) -> None:
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _OTHERS)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if limits.JSON_NESTING + 1 in accumulate(array("b", outside_strings)):
        raise UsageError(too_deep(what))
