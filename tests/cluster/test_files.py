"""The catalogue, on whichever database the tests are given."""

import secrets
import time

import pytest

from cluster import nodes
from cluster.files import catalogue, health, holds, names
from cluster.files.holds import Caller
from cluster.files.transactions import store_id
from cluster.models import Block, Node
from cluster.problems import RefusalError
from shoal.protocol import files, limits
from shoal.protocol.blocks import Inventory, token_digest
from shoal.protocol.calls import Join, Versions

pytestmark = pytest.mark.django_db


def call(request):
    return catalogue.answer(request, Caller())


def stage(holder, label):
    file = secrets.token_hex(16)
    for _ in range(2):
        call(files.Extend(file, holder, label, 1024, 1, [files.Written(0, 5, ["n"])], 5))
    return file


def commit(holder, mode, *paths):
    staged = [stage(holder, path) for path in paths]
    request = files.CommitFolder(holder, "out", {path: path for path in paths}, mode)
    call(request)
    return staged, request


def listed(path="out"):
    return [entry.path.removeprefix("out/") for entry in call(files.ListFolder(path, True))]


def test_each_mode_of_commit_and_a_late_repeat():
    _, first = commit("c1", "create", "k=1/a", "k=2/a", "K=2/a")
    with pytest.raises(RefusalError, match="already exists"):
        commit("c2", "create", "a")
    commit("c3", "replace_partitions", "k=2/b")
    commit("c4", "append", "k=2/r/a")
    commit("c5", "append", "k=2/r/b")
    assert listed() == ["K=2/a", "_SUCCESS", "k=1/a", "k=2/b", "k=2/r/a"]
    assert [entry.path for entry in names.children("out")] == [
        f"out/{n}" for n in ("K=2", "_SUCCESS", "k=1", "k=2")
    ]
    commit("c6", "replace", "z")
    call(first)
    assert listed() == ["_SUCCESS", "z"]


def test_only_blocks_of_files_known_to_be_removed_are_given_up():
    Node.objects.create(name="n")
    (named, held, removed), _ = commit("c1", "create", "named", "held", "removed")
    call(files.Stat("out/held", "reader"))
    call(files.Remove("out/held"))
    call(files.Remove("out/rem*"))
    uploading, unknown = stage("writer", "x"), "f" * 32
    inventory = Inventory(
        "n", 0, "", [f"{f}-0" for f in (named, held, removed, uploading, unknown)], []
    )
    holds.sweep(time.time())
    assert health.take_inventory(store_id(), inventory) == [f"{removed}-0"]
    with pytest.raises(RefusalError, match="another database"):
        health.take_inventory("other", inventory)
    # The unknown block suggests a restored database, in which an upload may since have finished.
    holds.sweep(time.time() + 2 * limits.HOLD)
    assert set(Block.objects.values_list("file", flat=True)) == {named, uploading}


def test_a_glob_copies_and_removes_the_folders_that_it_matches_whole():
    commit("c1", "create", "a/part", "a/_SUCCESS", "b/part")
    copied = call(files.ListInputs("out/a*", everything=True))
    assert [entry.path for entry, _ in copied] == ["out/a/_SUCCESS", "out/a/part"]
    call(files.Remove("out/a*", recursive=True))
    assert listed() == ["_SUCCESS", "b/part"]


def test_a_job_reads_its_own_copy_of_a_payload():
    copies = {job: secrets.token_hex(16) for job in ("a", "b")}
    for job, file in copies.items():
        catalogue.answer(files.Extend(file, files.PAYLOADS, "key", 1024, 1, [], 0), Caller(job))
    found = {job: catalogue.answer(files.FindPayload("key"), Caller(job)).id for job in "abc"}
    assert found.pop("c") in copies.values()
    assert found == copies


@pytest.mark.parametrize(
    ("versions", "reason"),
    [(Versions(python="3.4"), "Python 3.4"), (Versions(protocol=0), "protocol 0")],
)
def test_a_node_of_another_version_is_refused_with_the_reason(versions, reason):
    with pytest.raises(RefusalError, match=reason):
        nodes.admit(Join(versions, "n", "r", 1, 1, "http://127.0.0.1:1"))


def test_retiring_a_node_revokes_its_credentials_alone():
    one, other = (nodes.admit(Join(Versions(), n, "r", 1, 1, "http://127.0.0.1:1")) for n in "ab")
    Node.objects.filter(name="a").update(mode="retired")
    assert [token_digest(w.peer_token) in nodes.roster().digests for w in (one, other)] == [
        False,
        True,
    ]
    for check in (nodes.check_standing, nodes.roster_for):
        check("b/1")
        for subject in ("a/1", "b/0"):
            with pytest.raises(RefusalError, match="retired"):
                check(subject)
