"""Archives and shipped files cannot leave their folder."""

import io
import tarfile
import zipfile

import pytest

from shoal.errors import InputError
from shoal.hadoop.programs import _unpacked
from shoal.protocol import limits
from shoal.runtime.resources import JobFile


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A file two folders above where archives are unpacked, which must stay as it is."""
    (tmp_path / "job").mkdir()
    monkeypatch.setattr(JobFile, "folder", str(tmp_path / "job/code"))
    (kept := tmp_path / "kept").write_text("as it was")
    yield kept
    assert kept.read_text() == "as it was"
    assert {path.name for path in tmp_path.iterdir()} <= {"job", "kept", "archive"}


def tar_of(folder, *members):
    with tarfile.open(folder / "archive", "w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name.format(folder))
            member.type, member.linkname = kind, target.format(folder)
            archive.addfile(member, io.BytesIO())
    return str(folder / "archive")


@pytest.mark.parametrize(
    "members",
    [
        [("../../kept", tarfile.REGTYPE, "")],
        [("up", tarfile.SYMTYPE, "../.."), ("up/kept", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{}/kept"), ("link", tarfile.REGTYPE, "")],
        [("link", tarfile.LNKTYPE, "../../kept"), ("link", tarfile.REGTYPE, "")],
        [("link", tarfile.LNKTYPE, "{}/kept"), ("link", tarfile.REGTYPE, "")],
    ],
)
def test_a_tar_that_would_write_outside_is_refused(outside, members):
    with pytest.raises(InputError, match="cannot unpack archive"):
        _unpacked(tar_of(outside.parent, *members))


def test_an_archive_past_a_limit_is_refused_before_anything_is_written(outside, monkeypatch):
    folder, huge = outside.parent, tarfile.TarInfo("huge")
    huge.size = limits.UNPACKED + 1
    (folder / "job/a.tar").write_bytes(tarfile.TarInfo("first").tobuf() + huge.tobuf())
    with zipfile.ZipFile(folder / "job/a.zip", "w") as archive:
        for name in ("first", "second"):
            archive.writestr(name, "")
            archive.getinfo(name).file_size = limits.UNPACKED // 2 + 1
    for name in ("a.tar", "a.zip"):
        with pytest.raises(InputError, match=f"{name} .* holds more than 8 GB"):
            _unpacked(str(folder / "job" / name))
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 1)
    with pytest.raises(InputError, match="more than 1 members"):
        _unpacked(tar_of(folder, ("first", tarfile.REGTYPE, ""), ("second", tarfile.REGTYPE, "")))
    assert not list(folder.rglob("first"))


@pytest.mark.parametrize("members", [1001, 70_000], ids=["zip", "zip64"])
def test_a_crowded_zip_is_refused_before_its_directory_is_read(outside, monkeypatch, members):
    with zipfile.ZipFile(path := outside.parent / "archive", "w") as archive:
        archive.writestr("empty", "")
        archive.filelist *= members
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", members - 1)
    monkeypatch.delattr(zipfile, "ZipInfo")
    with pytest.raises(InputError, match=f"more than {members - 1:,} members"):
        _unpacked(str(path))


def test_absolute_and_climbing_names_land_inside(outside):
    folder = outside.parent
    unpacked = _unpacked(tar_of(folder, ("{}/kept", tarfile.REGTYPE, "")))
    assert (folder / f"{unpacked}{outside}").exists()
    with zipfile.ZipFile(folder / "job/a.zip", "w") as archive:
        for name in ("../../kept", str(outside)):
            archive.writestr(name, "changed")
    assert (folder / _unpacked(str(folder / "job/a.zip")) / "kept").read_text() == "changed"


@pytest.mark.parametrize("name", ["../up.py", "a/../../up.py", "{}/up.py"])
def test_a_shipped_name_that_leaves_is_refused(cluster, tmp_path, name):
    name, source = name.format(tmp_path), "def main(sc): ..."
    for path in ("/jobs", "/definitions"):
        for kind in ("modules", "files"):
            answer = cluster.api.post(path, json={"name": "a", "source": source, kind: {name: ""}})
            assert "not a path inside the program's folder" in answer.json()["detail"]
    (tmp_path / "data").write_text("a")
    job = cluster.run(source, {"files": [f"{tmp_path}/data#{name}"]})
    assert "not a path inside the program's folder" in job["error"]
    assert not (tmp_path / "up.py").exists()
