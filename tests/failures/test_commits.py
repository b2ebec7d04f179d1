"""A commit is cut off at each of its lines in turn, and its output is always whole."""

import itertools
import sys
from contextlib import suppress

import pytest

from shoal.errors import OutputError
from shoal.storage import folder as local
from shoal.storage.outputs import output_folder

OLD = {"part-0": "old", "part-9": "old"}
NEW = {"part-0": "new", "part-1": "new"}


class Killed(BaseException):
    pass


def die():
    raise Killed


def interrupted(function, line, interruption):
    """Whether `function` reached that many lines of the commit, where the interruption then ran."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if frame.f_code.co_filename != local.__file__:
            return None
        if event == "line" and next(lines) == line:
            interruption()
        return trace

    sys.settrace(trace)
    try:
        # An attempt that wakes up after its successor may fail in any way: it no longer counts.
        with suppress(Killed, OSError, OutputError):
            function()
    finally:
        sys.settrace(None)
    return next(lines) > line


def visible(path):
    if not path.exists():
        return None
    return {file.name: file.read_text() for file in path.iterdir() if file.name != "_SUCCESS"}


def staged(place, overwrite):
    place.mkdir()
    if overwrite:
        (place / "out").mkdir()
        for name, text in OLD.items():
            (place / "out" / name).write_text(text)
    folder = output_folder(place / "out", None, overwrite=overwrite)
    folder.prepare("id")
    for name, text in {"0.1": "from a lost attempt", "0.2": "new", "1.1": "new"}.items():
        with folder.create("id", name) as file:
            file.write(text.encode())
    return folder, lambda attempt: folder.commit("id", attempt, {"0.2": "part-0", "1.1": "part-1"})


@pytest.fixture(params=["create", "exchange", "no exchange, as on NFS"])
def way(request, monkeypatch):
    """Whether the output exists, and what a reader may see of it during the commit."""
    if request.param == "create":
        return False, [None, NEW]
    if request.param == "exchange":
        return True, [OLD, NEW]
    monkeypatch.setattr(local, "_exchange", lambda one, other: False)
    return True, [OLD, None, NEW]


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_a_second_attempt_finishes_the_commit_wherever_the_first_stopped(tmp_path, way, fate):
    overwrite, allowed = way
    for line in itertools.count():
        place = tmp_path / str(line)
        _, commit = staged(place, overwrite)
        interruption = die if fate == "killed" else lambda commit=commit: commit(2)
        if not interrupted(lambda commit=commit: commit(1), line, interruption):
            break
        assert visible(place / "out") in allowed
        if fate == "killed":
            commit(2)
        assert visible(place / "out") == NEW
        assert (place / "out" / "_SUCCESS").exists()
        assert [path.name for path in place.iterdir()] == ["out"], f"at line {line}"
    assert line > 20


def test_an_abort_after_a_broken_commit_loses_no_output(tmp_path, way):
    overwrite, _ = way
    for line in itertools.count():
        place = tmp_path / str(line)
        folder, commit = staged(place, overwrite)
        if not interrupted(lambda commit=commit: commit(1), line, die):
            break
        folder.abort("id")
        assert visible(place / "out") in (OLD if overwrite else None, NEW)
        assert not list(place.glob(".*"))
    assert line > 20


def test_a_task_that_wakes_after_the_commit_can_write_nothing(tmp_path):
    folder, commit = staged(tmp_path / "place", overwrite=False)
    commit(1)
    with pytest.raises(OutputError), folder.create("id", "1.2"):
        pass
    assert [path.name for path in (tmp_path / "place").iterdir()] == ["out"]
