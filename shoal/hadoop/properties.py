"""The `-D` properties of a Streaming job: those that are followed, harmless or refused."""

import re
from dataclasses import dataclass, field

from shoal.errors import UsageError
from shoal.hadoop.keys import KeyFields, Splitter
from shoal.protocol import limits

REDUCES = "mapreduce.job.reduces"
_MAPS = "mapreduce.job.maps"
_NAME = "mapreduce.job.name"
_PARTITIONER = "mapreduce.job.partitioner.class"
_PARTITION_BY = "mapreduce.partition.keypartitioner.options"
_COMPARATOR = "mapreduce.job.output.key.comparator.class"
_SORT_BY = "mapreduce.partition.keycomparator.options"
_KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
_OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
_COMPRESS = "mapreduce.output.fileoutputformat.compress"
_CODEC = f"{_COMPRESS}.codec"
_FIRST_FIELDS = "num.key.fields.for.partition"

_DEFAULTS = {
    REDUCES: "1",
    _MAPS: "0",
    _NAME: "streaming",
    _PARTITIONER: "HashPartitioner",
    _PARTITION_BY: "",
    _FIRST_FIELDS: "0",
    _COMPARATOR: "",
    _SORT_BY: "",
    _KEY_SEPARATOR: "\t",
    _OUTPUT_SEPARATOR: "\t",
    _COMPRESS: "false",
    _CODEC: "GzipCodec",
    "stream.map.output.field.separator": "\t",
    "stream.num.map.output.key.fields": "1",
    "stream.reduce.input.field.separator": "\t",
    "stream.reduce.output.field.separator": "\t",
    "stream.num.reduce.output.key.fields": "1",
    "stream.non.zero.exit.is.failure": "true",
}
_OLD_NAMES = {
    "mapred.reduce.tasks": REDUCES,
    "mapred.map.tasks": _MAPS,
    "mapred.job.name": _NAME,
    "mapred.partitioner.class": _PARTITIONER,
    "mapred.text.key.partitioner.options": _PARTITION_BY,
    "mapred.output.key.comparator.class": _COMPARATOR,
    "mapred.text.key.comparator.options": _SORT_BY,
    "map.output.key.field.separator": _KEY_SEPARATOR,
    "mapred.textoutputformat.separator": _OUTPUT_SEPARATOR,
    "mapred.output.compress": _COMPRESS,
    "mapred.output.compression.codec": _CODEC,
}
_CODECS = {"GzipCodec": "gzip", "BZip2Codec": "bzip2", "ZStandardCodec": "zstd"}
_HADOOPS = re.compile(r"(stream|mapreduce|mapred|map|reduce|textinputformat|io|fs|key)\.")
# They only tune how Hadoop runs a job.
_HARMLESS = re.compile(
    r"memory|java\.opts|vcores|queue|priority|timeout|specul|attempts|slowstart|io\.sort|jvm"
    r"|shuffle|map\.output\.compress|compress\.map\.output|compress(ion)?\.type|split\.m(in|ax)size"
    r"|m(in|ax)\.split\.size|input\.dir\.recursive|log\.level|running\.\w+\.limit|ubertask|\.tags$"
    r"|counters\.(max|limit)|buffer\.size"
)


def class_name(text: str) -> str:
    return text.rpartition(".")[2]


@dataclass
class Properties:
    given: dict[str, str] = field(default_factory=dict)

    def set(self, name: str, value: str) -> None:
        current = _OLD_NAMES.get(name, name)
        if current not in _DEFAULTS and _HADOOPS.match(name) and not _HARMLESS.search(name):
            raise UsageError(f"-D {name} is not supported, and ignoring it may change the result")
        self.given[name] = self.given[current] = value

    def check(self) -> None:
        """Read each one now, so that a wrong one is refused before any work."""
        for name, member in vars(Properties).items():
            if isinstance(member, property):
                getattr(self, name)

    def _text(self, name: str) -> str:
        return self.given.get(name, _DEFAULTS[name])

    def _number(self, name: str, least: int = 0) -> int:
        text = self._text(name).strip()
        if not (text.isdecimal() and least <= int(text) <= limits.PARTITIONS):
            raise UsageError(f"{name} must be from {least} to {limits.PARTITIONS:,}, not {text!r}")
        return int(text)

    def _choice(self, name: str, *allowed: str) -> str:
        chosen = class_name(self._text(name).strip())
        if (chosen := chosen.lower() if "true" in allowed else chosen) not in allowed:
            choices = " or ".join(filter(None, allowed))
            raise UsageError(f"{name}={self._text(name)} is not supported; use {choices}")
        return chosen

    def _separator(self, name: str) -> bytes:
        if not (text := self._text(name)):
            raise UsageError(f"{name} is empty")
        return b"\t" if text == "\\t" else text.encode()

    def _splitter(self, step: str, joiner: str) -> Splitter:
        fields = self._number(f"stream.num.{step}.output.key.fields", least=1)
        separator = self._separator(f"stream.{step}.output.field.separator")
        return Splitter(separator, fields, self._separator(joiner))

    @property
    def name(self) -> str:
        return self._text(_NAME)

    @property
    def reducers(self) -> int:
        return self._number(REDUCES)

    @property
    def mappers(self) -> int | None:
        return self._number(_MAPS) or None

    @property
    def checks_exit(self) -> bool:
        return self._choice("stream.non.zero.exit.is.failure", "true", "false") == "true"

    @property
    def compression(self) -> str | None:
        is_wanted = self._choice(_COMPRESS, "true", "false") == "true"
        return _CODECS[self._choice(_CODEC, *_CODECS)] if is_wanted else None

    @property
    def map_output(self) -> Splitter:
        joiner = "stream.reduce.input.field.separator" if self.reducers else _OUTPUT_SEPARATOR
        return self._splitter("map", joiner)

    @property
    def reduce_output(self) -> Splitter:
        return self._splitter("reduce", _OUTPUT_SEPARATOR)

    @property
    def partition_by(self) -> KeyFields | None:
        kind = self._choice(_PARTITIONER, "HashPartitioner", "KeyFieldBasedPartitioner")
        first = self._number(_FIRST_FIELDS)
        options = f"-k1,{first}" if first else self._text(_PARTITION_BY)
        return self._fields(options, kind != "HashPartitioner", "-partitioner ")

    @property
    def sort_by(self) -> KeyFields | None:
        kind = self._choice(_COMPARATOR, "", "KeyFieldBasedComparator")
        return self._fields(self._text(_SORT_BY), bool(kind), f"-D {_COMPARATOR}=")

    def _fields(self, options: str, is_followed: bool, advice: str) -> KeyFields | None:
        if options and not is_followed:
            kind = "Partitioner" if "-partitioner" in advice else "Comparator"
            raise UsageError(
                f"Hadoop would ignore the key options {options}; "
                f"remove them, or add {advice}KeyFieldBased{kind}"
            )
        return KeyFields.parse(options, self._separator(_KEY_SEPARATOR)) if options else None
