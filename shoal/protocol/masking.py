"""Keep the values of a job's secrets out of the text that is stored and shown."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from msgspec import Struct, structs

MASK = "[secret]"
# Masking anything shorter would garble ordinary text.
_SHORTEST = 4
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:(.+)@")


class Masker:
    def __init__(self, values: Iterable[str] = ()) -> None:
        found = {text for value in values for text in _spellings(value) if len(text) >= _SHORTEST}
        self._texts = sorted(found, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._texts)))

    def __bool__(self) -> bool:
        return bool(self._texts)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._texts else text

    def within(self, value: Any) -> Any:
        """The same JSON value or message, with its text masked."""
        if isinstance(value, Struct):
            return type(value)(*self.within(structs.astuple(value)))
        if isinstance(value, dict):
            return {self(key): self.within(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.within, value))
        return self(value) if isinstance(value, str) else value

    def split(self, text: str) -> tuple[str, str]:
        """For text that goes on: what is safe to show, and a rest that may be a secret's start."""
        if not self:
            return text, ""
        whole = [match.span() for match in self._pattern.finditer(text)]
        for start in range(max(0, len(text) - len(self._texts[0])), len(text)):
            rest = text[start:]
            begins = any(secret != rest and secret.startswith(rest) for secret in self._texts)
            if begins and not any(first < start < end for first, end in whole):
                return self(text[:start]), rest
        return self(text), ""


def _spellings(value: str) -> Iterator[str]:
    passwords = _PASSWORD_IN_URL.findall(value)
    for text in (value, *passwords, *map(unquote, passwords)):
        yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1], quote(text, safe=""))
