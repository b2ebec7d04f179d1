"""Give a runner its job's modules, files and dependencies."""

import linecache
import os
import shutil
import sys
from pathlib import Path
from tokenize import detect_encoding

from filelock import FileLock
from msgspec import msgpack

from shoal.client.job import JobClient
from shoal.protocol.plans import Environment, digest_of
from shoal.runtime.resources import JobFile


def install(environment: Environment, job_folder: Path, client: JobClient) -> Path:
    """Put the program's folder first on the path, and enter it. A job's runners share one copy."""
    contents = msgpack.encode((environment.modules, environment.files))
    code = job_folder / f"code-{digest_of(contents)}"
    if not code.exists():
        job_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(code.with_suffix(".lock")):
            if not code.exists():
                _unpack(environment, code.with_suffix(".new"), client)
                code.with_suffix(".new").rename(code)
    sys.path.insert(0, str(code))
    sys.path_importer_cache.pop(str(code), None)
    os.chdir(code)
    JobFile.folder = str(code)
    for filename, source in environment.sources.items():
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    return code


def _unpack(environment: Environment, folder: Path, client: JobClient) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in [*environment.modules, *environment.files]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, source in environment.modules.items():
        (folder / name).write_bytes(_encoded(source))
    for name, payload in environment.files.items():
        (folder / name).write_bytes(client.load(payload))
        # Any of them may be a program to pipe through.
        (folder / name).chmod(0o755)


def _encoded(source: str) -> bytes:
    """In the encoding that the module's own first lines declare."""
    lines = iter(source.encode(errors="replace").splitlines(True))
    return source.encode(detect_encoding(lambda: next(lines, b""))[0])
