"""What `shoal doctor` looks at. Each finding that is not well says what to do."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import redis

from shoal.client.http import Connection
from shoal.errors import Error
from shoal.local.home import Home
from shoal.protocol import limits

_LEAST_FREE = 2 * limits.GB


@dataclass(frozen=True)
class Finding:
    text: str
    # None when all is well.
    fix: str | None = None


def this_machine(home: Home) -> Iterator[Finding]:
    try:
        home.make()
    except Error as error:
        yield Finding(str(error), "set SHOAL_HOME to a folder that you can write")
        return
    if not os.access(home.path, os.W_OK):
        yield Finding(f"{home.path} cannot be written", "set SHOAL_HOME to a folder that can")
    free = shutil.disk_usage(home.path).free
    fix = "free some space, or move SHOAL_HOME: shuffles and spills are written there"
    text = f"{home.path} has {free / limits.GB:.1f} GB free"
    yield Finding(text, fix if free < _LEAST_FREE else None)


def server_settings() -> Iterator[Finding]:
    """Only where this machine is set up to run web or a coordinator."""
    if url := os.environ.get("REDIS_URL"):
        yield _redis(url)
    if os.environ.get("DATABASE_URL"):
        yield from _database()


def _redis(url: str) -> Finding:
    try:
        with redis.Redis.from_url(url, socket_timeout=3, socket_connect_timeout=3) as server:
            memory: Any = server.info("memory")
    except (redis.RedisError, ValueError) as error:
        return Finding(f"Redis does not answer: {error}", "start it, or mend REDIS_URL")
    if (policy := memory.get("maxmemory_policy", "noeviction")) != "noeviction":
        return Finding(f"Redis evicts keys ({policy})", "set its maxmemory-policy to noeviction")
    return Finding("Redis answers")


def _database() -> Iterator[Finding]:
    deploy = os.environ.get("SHOAL_PUBLIC_URL", "").startswith("https:")
    if said := _django(
        "check", "--database=default", "--fail-level=WARNING", *["--deploy"] * deploy
    ):
        yield _trouble(said)
    elif (said := _django("migrate", "--check")) is None:
        yield Finding("the database and settings are in order")
    else:
        yield _trouble(said) if said else Finding("the database lacks tables", "run `shoal setup`")


def _django(*arguments: str) -> list[str] | None:
    """What a command said of its failure; None if it succeeded."""
    command = [sys.executable, "-P", "-m", "django", *arguments, "--settings=shoal_site.settings"]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = done.stderr.splitlines()
    said = [line for line in lines if line.startswith(("?:", "django."))] or lines[-1:]
    return list(dict.fromkeys(said)) if done.returncode else None


def _trouble(said: list[str]) -> Finding:
    text = "\n".join(said)
    if "django.db." in text:
        return Finding(f"cannot use the database\n{text}", "start it, or mend DATABASE_URL")
    key = "set SHOAL_SECRET_KEY to 50 or more random characters, the same on every server"
    fix = key if "SECRET_KEY" in text else "mend that setting"
    return Finding(f"the settings are not in order\n{text}", fix)


def cluster(connection: Connection) -> Iterator[Finding]:
    status = connection.rest("GET", "/cluster")
    yield Finding(f"web answers at {connection.url}, and accepts the token")
    if status["leader"]:
        yield Finding("a coordinator leads")
    else:
        yield Finding("no coordinator leads", "start `shoal coordinator`, or read its log")
        return
    up = [node for node in status["nodes"] if node["state"] == "up"]
    text = f"nodes that are up: {len(up)}, with {sum(node['slots'] for node in up)} slots"
    yield Finding(text, None if up else "add one with `shoal node --join`")
    for node in status["nodes"]:
        fixes = {"lost": "start it again, or retire it", "quarantined": "mend it, then resume it"}
        if fix := fixes.get(node["state"]):
            yield Finding(f"{node['name']} is {node['state']}: {node['reason']}", fix)
    health = connection.rest("GET", "/fsck")
    if health["healthy"]:
        yield Finding("every stored file has its replicas")
    else:
        yield Finding("some stored files lack replicas", "see `shoal fs fsck`")
