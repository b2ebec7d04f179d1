"""What a driver does so that its job's files and dependencies reach the nodes."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from shoal.client.job import JobClient
from shoal.context.imports import read_source
from shoal.context.modules import LoadedModules
from shoal.dataset.session import Session
from shoal.protocol.calls import History, Memo
from shoal.protocol.plans import Payload, digest_of
from shoal.protocol.scripts import Declared, read_declared
from shoal.runtime import packages, pickling
from shoal.runtime.batches import Batch
from shoal.runtime.sources import Range
from shoal.storage.paths import InputFile
from shoal.storage.shipping import find_shipped, read_shipped


def store_files(client: JobClient, files: dict[str, InputFile]) -> dict[str, Payload]:
    return {name: client.store(data) for name, data in read_shipped(files)}


def fetch_files(session: Session, entries: Sequence[str]) -> dict[str, Payload]:
    """For a driver on a node: copies of files in shared storage, fixed for the whole job."""
    client, cwd = session.client, session.cwd()

    def fetch() -> dict[str, Payload]:
        return store_files(client, find_shipped(entries, cwd, [cwd] if cwd else [], client))

    return session.recorded(f"files {entries}", fetch) if entries else {}


def resolve_once(client: JobClient, incarnation: int, history: History, declared: Declared) -> str:
    """For a driver on a node. Later drivers, and jobs that resume this one, get the same answer."""
    _check_python(declared.requires_python)
    if not (wanted := sorted({*declared.dependencies, *client.briefing.options.dependencies})):
        return ""
    key = digest_of(f"dependencies {wanted}".encode())
    # Pickled, as the journal takes every memo to be.
    if (memo := history.memos.get(key)) is None:
        memo = history.inherited_memos.get(key) or pickling.dumps(
            packages.resolve(wanted, packages.installed_versions())
        )
        client.remember(Memo(incarnation, key, memo))
    return str(pickling.loads(memo))


def _check_python(required: str) -> None:
    if required:
        from packaging.specifiers import SpecifierSet

        if (version := ".".join(map(str, sys.version_info[:3]))) not in SpecifierSet(required):
            raise packages.DependencyError(
                f"the program requires Python {required}, but the nodes run {version}"
            )


def equip(session: Session, code: LoadedModules) -> dict[str, str]:
    """For a driver in the user's process. Returns where each of the job's files is here."""
    options, script = session.client.briefing.options, _script()
    declared = read_declared(read_source(script), script) if script else Declared()
    cwd = os.getcwd()
    home = os.path.dirname(script) or cwd
    files = find_shipped(declared.tool.shoal.files, home, [home], session.client)
    files |= find_shipped(options.files, cwd, [home, cwd], session.client)
    code.files = store_files(session.client, files)
    if wanted := sorted({*declared.dependencies, *options.dependencies}):
        # A node resolves them, because it has the index. Versions in use here are preferred.
        task = partial(_resolve, wanted, packages.installed_versions())
        (answer,) = session.summarise(Range(range(0), 1), task, "resolve dependencies")
        if isinstance(answer, Exception):
            raise answer
        code.requirements = answer
    return {name: file.path for name, file in files.items()}


def _script() -> str:
    path = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    return os.path.abspath(path) if path.endswith(".py") and os.path.isfile(path) else ""


def _resolve(wanted: Iterable[str], preferred: dict[str, str], *_: object) -> Iterator[Batch]:
    try:
        yield [packages.resolve(wanted, preferred)]
    except packages.DependencyError as error:
        yield [error]
