import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.nesting import check_nesting
from shoal.protocol.parameters import read_signature


def test_the_table_in_the_docs_is_true():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = page.partition("|---|\n")[2].partition("\n\n")[0].splitlines()
    listed = {}
    for row in rows:
        number, unit, name = re.search(r"\| ([\d,]+) ?(\w*) \| `(\w+)` \|$", row).groups()
        listed[name] = int(number.replace(",", "")) * (getattr(limits, unit) if unit else 1)
    assert listed == {name: getattr(limits, name) for name in listed}
    promised = "REQUEST SOURCE RESULT LINE LOG JSON_NESTING PARTITIONS REQUEST_RATE"
    assert listed.keys() >= set(promised.split())


@given(st.text('[]{}"\\ué'), st.booleans())
def test_nesting_is_counted_exactly_whatever_the_strings_hold(text, escaped):
    value = text
    for level in range(limits.JSON_NESTING):
        value = [text, value, text] if level % 2 else {text: value}
    check_nesting(json.dumps(value, ensure_ascii=escaped).encode(), "it")
    with pytest.raises(UsageError, match="more than 200 deep"):
        check_nesting(json.dumps([[], value], ensure_ascii=escaped).encode(), "it")


def test_a_list_typed_as_text_cannot_nest_too_deep():
    signature = read_signature("def main(sc, x: list): ...", "job.py")
    with pytest.raises(UsageError, match="a parameter nests"):
        signature.bind({"x": "[" * 100_000})
