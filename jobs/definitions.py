"""Programs: checked, stored with their versions, and found by name."""

import difflib
from dataclasses import dataclass, field

from django.db import IntegrityError, transaction
from django.db.models import Max, QuerySet
from django.http import Http404

from accounts.models import User
from cluster.names import NAME, check_name
from jobs import code_files
from jobs.models import Code, Definition
from shoal import examples
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.parameters import Signature, read_signature
from shoal.protocol.scripts import check_names, read_declared


@dataclass
class Program:
    name: str
    filename: str
    source: str
    modules: dict[str, str] = field(default_factory=dict)
    # Where its file is, on the machine that sent it.
    path: str = ""
    definition: Definition | None = None
    # Beyond its definition's. Without any, a new version keeps those of the last.
    files: dict[str, bytes] | None = None

    @classmethod
    def of(cls, name: str, code: Code) -> "Program":
        definition = code if isinstance(code, Definition) else None
        return cls(name, code.filename, code.source, code.modules, definition=definition)

    def check(self) -> Signature:
        files = self.files or {}
        check_names([*self.modules, *files])
        if odd := [name for name in self.modules if not name.endswith(".py")]:
            raise UsageError(f"{odd[0]!r} is not a module's path inside the program's folder")
        if sum(map(len, [*self.modules.values(), *files.values()])) > limits.MODULES:
            raise UsageError(
                f"the program's modules and files are past {limits.MODULES // limits.MB} MB"
            )
        read_declared(self.source, self.filename)
        return read_signature(self.source, self.filename)


def define(author: User, program: Program) -> Definition:
    """Store a new version, unless the latest one is the same program."""
    check_name(program.name)
    program.check()
    while True:
        latest = latest_version(program.name)
        kept = code_files.contents(definition=latest) if latest else {}
        files = kept if program.files is None else program.files
        wanted = program.source, program.modules, files
        if latest and (latest.source, latest.modules, kept) == wanted:
            return latest
        try:
            with transaction.atomic():
                definition = Definition.objects.create(
                    name=program.name,
                    version=latest.version + 1 if latest else 1,
                    filename=program.filename,
                    source=program.source,
                    modules=program.modules,
                    author=author,
                )
                code_files.attach(files, definition=definition)
                return definition
        except IntegrityError:
            continue  # Another caller took that version number.


def latest_version(name: str) -> Definition | None:
    if not NAME.fullmatch(name):
        return None
    return Definition.objects.filter(name=name).order_by("-version").first()


def latest_versions() -> QuerySet[Definition]:
    latest = Definition.objects.values("name").annotate(latest=Max("id")).values("latest")
    return Definition.objects.filter(id__in=latest)


def stored(name: str, version: int | None = None) -> Definition:
    definition = latest_version(name)
    if definition and version is not None:
        definition = Definition.objects.filter(name=name, version=version).first()
    if definition is None:
        raise Http404(f"there is no definition {name}" + (f" v{version}" if version else ""))
    return definition


def find(name: str) -> Program:
    """A stored definition, or else a bundled example."""
    if definition := latest_version(name):
        return Program.of(name, definition)
    bundled = examples.sources()
    if name in bundled:
        return Program(name, f"{name}.py", bundled[name])
    names = {*bundled, *Definition.objects.values_list("name", flat=True)}
    close = difflib.get_close_matches(name, names, 1)
    advice = f"did you mean {close[0]}?" if close else f"the examples are {', '.join(bundled)}"
    raise Http404(f"there is no definition or example {name!r}; {advice}")
