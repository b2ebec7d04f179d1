"""Read Hadoop Streaming's command line."""

import glob
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from shoal.errors import UsageError
from shoal.hadoop.properties import REDUCES, Properties, class_name

_IDENTITIES = ("IdentityMapper", "IdentityReducer", "Mapper", "Reducer")
_JAVA_CLASS = re.compile(r"([a-z]\w*\.){2,}[A-Z][\w$]*")
_PLAIN = {
    "-inputformat": ("TextInputFormat", "KeyValueTextInputFormat"),
    "-outputformat": ("TextOutputFormat",),
    "-io": ("text",),
}
_LISTS = {"-input": "inputs", "-file": "files", "-files": "files", "-cacheFile": "files"}
_LISTS |= {"-archives": "archives", "-cacheArchive": "archives"}
_PROGRAMS = ("-mapper", "-combiner", "-reducer")
_OTHERS = ("-output", "-cmdenv", "-numReduceTasks", "-partitioner", "-D", "-jobconf")
_FLAGS = (*_LISTS, *_PROGRAMS, *_OTHERS, *_PLAIN)


@dataclass
class Streaming:
    inputs: list[str] = field(default_factory=list)
    output: str = ""
    # Each program's words. One with none passes its lines on.
    mapper: list[str] = field(default_factory=list)
    combiner: list[str] = field(default_factory=list)
    reducer: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    properties: Properties = field(default_factory=Properties)

    def shipped(self) -> list[str]:
        """Files and archives as `path#name`: each lands in the programs' working folder."""
        return [
            entry if glob.has_magic(entry) else f"{entry.partition('#')[0]}#{link_name(entry)}"
            for entry in self.files + self.archives
        ]


def link_name(entry: str) -> str:
    path, _, name = entry.partition("#")
    return name or path.rstrip("/").rpartition("/")[2]


def parse(words: Sequence[str]) -> Streaming:
    job, rest = Streaming(), [word for word in words if word != "-verbose"]
    forced: dict[str, str] = {}
    while rest:
        flag = rest.pop(0)
        if flag.startswith("-D") and "=" in flag:
            flag, rest = "-D", [flag[2:], *rest]
        if flag not in _FLAGS:
            raise UsageError(f"{flag} is not supported; the options are {' '.join(_FLAGS)}")
        if not rest:
            raise UsageError(f"{flag} needs a value")
        value = rest.pop(0)
        if flag in _LISTS:
            values = [value] if flag == "-file" else value.split(",")
            # The shell has expanded a glob.
            while rest and not rest[0].startswith("-"):
                values.append(rest.pop(0))
            getattr(job, _LISTS[flag]).extend(each.removeprefix("file://") for each in values)
        elif flag == "-numReduceTasks" or (flag, value) == ("-reducer", "NONE"):
            forced[REDUCES] = value if "0" not in forced.values() and value != "NONE" else "0"
        else:
            _take(job, flag, value)
    if not (job.inputs and job.output):
        raise UsageError("shoal streaming needs -input and -output")
    for name, value in forced.items():
        job.properties.set(name, value)
    job.properties.check()
    return job


def _take(job: Streaming, flag: str, value: str) -> None:
    if flag in _PLAIN:
        if class_name(value) not in _PLAIN[flag]:
            raise UsageError(f"{flag} {value} is not supported: inputs and outputs are lines")
    elif flag in _PROGRAMS:
        setattr(job, flag[1:], _command(flag, value))
    elif flag == "-output":
        job.output = value.removeprefix("file://")
    elif flag == "-partitioner":
        job.properties.set("mapreduce.job.partitioner.class", value)
    else:
        name, equals, text = value.partition("=")
        if not (name and equals):
            raise UsageError(f"write {flag} {value} as {flag} name=value")
        if flag == "-cmdenv":
            job.variables[name] = text
        else:
            job.properties.set(name, text)


def _command(flag: str, text: str) -> list[str]:
    if text == "aggregate" or _JAVA_CLASS.fullmatch(text):
        if class_name(text) in _IDENTITIES:
            return []
        raise UsageError(f"{flag} {text} is not supported: give a program, not a Java class")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{flag} {text}: {error}") from None
