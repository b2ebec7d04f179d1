"""Listings as they come out when files move in the middle of them."""

from dataclasses import dataclass

import pytest

from shoal.errors import InputError
from shoal.storage.inputs import InputFile
from shoal.stream.ledger import Ledger
from shoal.stream.watched import Watched
from tests.stream.test_state import InlineParts


@dataclass(frozen=True)
class Listed(InputFile):
    inode: str

    def identity(self):
        return self.inode


class Folder:
    """`take(a="x")` lists the file with the identity x at the path a, and gives what is read."""

    def __init__(self):
        self.read = Ledger(InlineParts())
        self.watched = Watched(self, self.read, lambda file: "lines")

    def files(self):
        return self.listing

    def take(self, **files):
        self.listing = [Listed(path, 1, inode.lower(), inode) for path, inode in files.items()]
        self.watched.look()
        pieces = list(self.watched.unread())
        self.watched.record(None, pieces)
        return [piece.file.path for piece in pieces]


@pytest.fixture
def folder(monkeypatch):
    monkeypatch.setattr("shoal.stream.watched._STILL", 0)
    monkeypatch.setattr("shoal.stream.watched._tail", lambda file, size: (file.version, True))
    return Folder()


def test_a_file_that_listings_miss_during_rotations_is_not_read_again(folder):
    assert folder.take(a="x", b="y") == ["a", "b"]
    assert folder.take(b="x") == []
    assert folder.take(c="x") == []
    assert folder.take(a="z", c="x", d="y") == ["a"]


def test_files_that_have_gone_are_forgotten(folder):
    folder.take(a="x", b="y")
    for _ in range(2):
        folder.take(b="y")
    assert list(folder.read.table) == ["y"]


def test_a_file_is_read_once_under_two_names_or_two_identities(folder):
    assert len(folder.take(file="x", link="x")) == 1
    assert folder.take(file="X", link="X") == []
    assert folder.take(moved="X") == []


def test_an_identity_taken_just_after_a_rotation_misleads_no_later_look(folder, monkeypatch):
    folder.take(log="x")
    with monkeypatch.context() as patch:
        patch.setattr("shoal.stream.watched._STILL", 1)
        folder.listing = [Listed("log", 1, "x", "y")]
        folder.watched.look()
        assert list(folder.watched.unread()) == []
    assert folder.take(log="y", old="x") == ["log"]


def test_a_log_that_is_rotated_out_of_the_glob_says_what_to_watch(folder):
    folder.take(log="x")
    with pytest.raises(InputError, match="rotated needs a glob that takes in its older names"):
        folder.take(log="y")
