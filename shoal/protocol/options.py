"""Job options, declared once for `connect()`, `shoal run` and REST."""

import os
import re
import zoneinfo
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.scripts import check_requirements

_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)

Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pool: Annotated[str, Meta(description="The share of the cluster to run in.")] = "default"
    priority: Annotated[
        int, Meta(ge=-1000, le=1000, description="Higher goes first within the pool.")
    ] = 0
    retries: Annotated[
        int, Meta(ge=0, le=100, description="How often a failed task is tried again.")
    ] = 3
    timeout: Annotated[Seconds | None, Meta(description="Seconds that the job may run.")] = None
    task_timeout: Annotated[Seconds | None, Meta(description="Seconds for one attempt.")] = None
    cpus: Annotated[int, Meta(ge=1, le=4096, description="Slots for each task.")] = 1
    memory: Annotated[
        Annotated[int, Meta(gt=0, le=1 << 50)] | None,
        Meta(description="Memory for each task, such as 2GB."),
    ] = None
    seed: Annotated[
        Annotated[int, Meta(ge=0, le=(1 << 63) - 1)] | None,
        Meta(description="Seeds `random` and `numpy.random`; fresh by default."),
    ] = None
    timezone: Annotated[str, Meta(description="The time zone of drivers and tasks.")] = "UTC"
    files: Annotated[
        list[str], Meta(description="A file, folder or glob that travels with the job.")
    ] = []
    dependencies: Annotated[
        list[str], Meta(description="A package to install for the job, such as 'pandas>=2'.")
    ] = []
    secrets: Annotated[
        list[str], Meta(description="Stored secrets, which become environment variables.")
    ] = []
    webhook: Annotated[
        str | None, Meta(description="The name of an allowed address to tell when the job ends.")
    ] = None
    max_bad_records: Annotated[
        int, Meta(ge=0, le=10_000_000, description="How many failing records may be set aside.")
    ] = 0
    max_collect: Annotated[
        int, Meta(gt=0, le=1 << 50, description="Memory that one collect may take, such as 2GB.")
    ] = limits.COLLECT
    speculate: Annotated[bool, Meta(description="Start a second copy of slow tasks.")] = False
    verify: Annotated[bool, Meta(description="Run each task on two nodes and compare.")] = False
    sql_partitions: Annotated[
        Annotated[int, Meta(ge=1, le=65_535)] | None,
        Meta(description="Split each step of SQL into this many tasks, however small it is."),
    ] = None
    sql_broadcast: Annotated[
        int, Meta(ge=0, le=1 << 50, description="SQL broadcasts tables below this size: 32MB.")
    ] = limits.SQL_BROADCAST


def parse_size(text: str) -> int:
    """Read a size such as `512MB` or `1.5g`. Units are powers of 1,024."""
    match = _SIZE.fullmatch(text)
    if match is None:
        raise UsageError(f"{text!r} is not a size; write it like 512MB or 2GB")
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check options as a user gave them, or say which one is wrong."""
    if unknown := sorted(set(given) - set(Options.__struct_fields__)):
        known = ", ".join(Options.__struct_fields__)
        raise UsageError(f"unknown job option {unknown[0]!r}; the options are {known}")
    values = dict(given)
    for size in ("memory", "max_collect", "sql_broadcast"):
        if isinstance(values.get(size), str):
            values[size] = parse_size(values[size])
    if isinstance(names := values.get("secrets"), str | list):
        listed = [names] if isinstance(names, str) else names
        values["secrets"] = ",".join(map(str, listed)).replace(",", " ").split()
    for name in ("files", "dependencies"):
        if isinstance(items := values.get(name), str | os.PathLike | list | tuple):
            items = items if isinstance(items, list | tuple) else [items]
            values[name] = [os.fspath(i) if isinstance(i, os.PathLike) else i for i in items]
    try:
        options = msgspec.convert(values, Options, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"bad job option: {error}") from None
    if options.timezone != "UTC" and options.timezone not in zoneinfo.available_timezones():
        raise UsageError(f"unknown timezone {options.timezone!r}; write it like Europe/Paris")
    return msgspec.structs.replace(options, dependencies=check_requirements(options.dependencies))
