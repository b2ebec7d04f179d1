"""Go through each page as a reader would, running its Python and its console transcripts."""

import ast
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

import shoal
from shoal.protocol.parameters import read_signature
from shoal.protocol.scripts import read_declared
from tests.docs import props
from tests.docs.pages import PAGES, blocks, text_of

WITH_EXAMPLES = [page for page in PAGES if re.search("```(python|console)", text_of(page))]
# Beside what the examples' own comments promise.
PRINTED = {
    "datasets.md": ["broadcast the right side (2 records"],
    "from-pyspark.md": ["[('a', 1), ('b', 2)]"],
    "debugging.md": ["n/a int raised ValueError"],
}


class Reader:
    def __init__(self, cluster, text, capsys):
        self.cluster, self.text, self.capsys = cluster, text, capsys
        self.names = {"__name__": "__main__", "shoal": shoal}
        self.printed = ""

    def python(self, code):
        if "\ndef main(sc" in f"\n{code}":
            # A job file runs only if a transcript or a prop starts it.
            read_signature(code, "job.py")
            read_declared(code, "job.py")
            return
        with suppress(props.EnoughError):
            exec(code, self.names)
        lines = self.capsys.readouterr().out.splitlines()
        assert len(lines) >= code.count("print("), code
        assert [text for text in promised(code) if text not in lines] == []
        self.printed += "\n".join(lines)

    def console(self, transcript):
        """A transcript that starts with `…` is part of an error, in which `…` is any text."""
        for command, shown in re.findall(r"(?m)^\$ shoal (.*)\n((?:[^$].*\n)*)", transcript):
            done = self.cluster.shoal(*shlex.split(command))
            if shown.startswith("…"):
                pattern = ".*".join(re.escape(part.strip(" ")) for part in shown.split("…"))
                assert done.returncode == 1
                assert re.search(pattern, done.stderr), done.stderr
            else:
                assert (done.returncode, done.stdout) == (0, shown), done.stderr


def promised(code):
    for comment in re.findall(r"print\(.*\)  # (.*)", code):
        with suppress(SyntaxError, ValueError):
            yield str(ast.literal_eval(comment))


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, cluster, request, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOAL_URL", cluster.url)
    monkeypatch.setenv("SHOAL_TOKEN", cluster.token)
    monkeypatch.chdir(tmp_path)
    reader = Reader(cluster, text_of(page), capsys)
    reader.names["sc"] = request.getfixturevalue("sc")
    if prepare := getattr(props, page.removesuffix(".md").lower(), None):
        prepare(reader, request)
    for name, language, code in blocks(reader.text):
        if name:
            Path(name).write_text(code)
        elif language in ("python", "console"):
            getattr(reader, language)(code)
    assert [text for text in PRINTED.get(page, []) if text not in reader.printed] == []
