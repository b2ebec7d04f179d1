import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("datasets.md", ["[('to', 2), ('be', 2)]", "broadcast the right side (2 records"]),
        ("from-pyspark.md", ["[('a', 1), ('b', 2)]"]),
        ("debugging.md", ["4\n", "n/a int raised ValueError"]),
    ],
)
def test_the_examples_run(cluster, monkeypatch, capsys, page, printed):
    monkeypatch.setenv("SHOAL_URL", cluster.url)
    monkeypatch.setenv("SHOAL_TOKEN", cluster.token)
    for example in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        exec(example, {"__name__": "__main__"})
    output = capsys.readouterr().out
    assert [text for text in printed if text not in output] == []
