"""What a job file declares in its `# /// script` block (PEP 723)."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import PurePosixPath

import msgspec

from shoal.errors import UsageError

_OPENING = re.compile(r"^# /// script[ \t\r]*$", re.MULTILINE)
_CLOSING = "# ///"


class _Shoal(msgspec.Struct, forbid_unknown_fields=True):
    files: list[str] = []


class _Tools(msgspec.Struct):
    shoal: _Shoal = msgspec.field(default_factory=_Shoal)


class Declared(msgspec.Struct, rename="kebab"):
    dependencies: list[str] = []
    requires_python: str = ""
    tool: _Tools = msgspec.field(default_factory=_Tools)


def read_declared(source: str, filename: str) -> Declared:
    if (opening := _OPENING.search(source)) is None:
        return Declared()
    comments = []
    for line in source[opening.end() :].split("\n")[1:]:
        if not line.startswith("#"):
            break
        comments.append(line.rstrip())
    if _CLOSING not in comments:
        raise UsageError(f"{filename}: its `# /// script` block has no closing `{_CLOSING}` line")
    block = "\n".join(line[1:] for line in comments[: comments.index(_CLOSING)])
    try:
        declared = msgspec.convert(tomllib.loads(block), Declared)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"{filename}: its `# /// script` block is wrong: {error}") from None
    declared.dependencies = check_requirements(declared.dependencies)
    return declared


def check_requirements(given: Iterable[str]) -> list[str]:
    """Each as one canonical line. Shoal itself is left out, because every node has it."""
    checked = []
    for text in given:
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            requirement = Requirement(text)
            if not str(requirement).isprintable():
                raise InvalidRequirement
        except InvalidRequirement:
            raise UsageError(f"{text!r} is not a dependency; write it like 'pandas>=2'") from None
        if requirement.name.lower() != "shoal":
            checked.append(str(requirement))
    return checked


def check_names(names: Iterable[str]) -> None:
    """The paths of a job's modules and files, which must all fit in one folder."""
    paths = {name: PurePosixPath(name) for name in names}
    for name, path in paths.items():
        is_plain = str(path) == name and path.name and "\0" not in name and len(name) <= 255
        if not is_plain or path.is_absolute() or ".." in path.parts:
            raise UsageError(f"{name!r} is not a path inside the program's folder")
        if clash := [parent for parent in map(str, path.parents) if parent in paths]:
            raise UsageError(f"{clash[0]!r} is both a file and a folder of the program")
