import re
from pathlib import Path

import pytest

import shoal


@pytest.mark.parametrize("page", ["graphs.md", "learning.md"])
def test_the_examples_run(cluster, page, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOAL_URL", cluster.url)
    monkeypatch.setenv("SHOAL_TOKEN", cluster.token)
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", text))
    exec(code, {"__name__": "__main__", "shoal": shoal})
    assert len(capsys.readouterr().out.splitlines()) >= code.count("print(") > 0
