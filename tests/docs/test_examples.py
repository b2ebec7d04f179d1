"""Go through each page as a reader would, running its Python, commands and transcripts."""

import ast
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import shoal
from shoal.protocol.parameters import read_signature
from shoal.protocol.scripts import read_declared
from tests.docs import props
from tests.docs.pages import PAGES, blocks, text_of
from tests.support.clusters import SHOAL, environment_for

RUN = ("python", "sh", "console")
WITH_EXAMPLES = [page for page in PAGES if any(kind in RUN for _, kind, _ in blocks(text_of(page)))]
# Beside what the examples' own comments promise.
PRINTED = {
    "datasets.md": ["broadcast the right side (2 records"],
    "from-pyspark.md": ["[('a', 1), ('b', 2)]"],
    "debugging.md": ["n/a int raised ValueError", "said by a task"],
    "failures.md": ["4950"],
    "rest.md": ["4950"],
    "security.md": ["[secret]"],
    "sql.md": ["north,3", "4242"],
    "storage.md": ["README.md"],
}


class Reader:
    def __init__(self, cluster, text, capsys):
        self.cluster, self.text, self.capsys = cluster, text, capsys
        self.names = {"__name__": "__main__", "shoal": shoal}
        self.typed = self.printed = ""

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

    def sh(self, commands):
        cluster = self.cluster
        path = f"{Path(SHOAL).parent}{os.pathsep}{os.environ['PATH']}"
        reach = {"SHOAL_URL": cluster.url, "SHOAL_TOKEN": cluster.token, "PATH": path}
        done = subprocess.run(
            ["sh", "-ec", f'curl() {{ command curl --fail --noproxy "*" "$@"; }}\n{commands}'],
            env=environment_for(cluster.home, **reach),
            input=self.typed,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, commands + done.stdout + done.stderr
        self.printed += done.stdout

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
    if prepare := getattr(props, page.removesuffix(".md").lower().replace("-", "_"), None):
        prepare(reader, request)
    for name, language, code in blocks(reader.text):
        if name:
            Path(name).write_text(code)
        elif language in RUN:
            getattr(reader, language)(code)
    assert [text for text in PRINTED.get(page, []) if text not in reader.printed] == []
