"""`shoal backup` and `shoal restore`: the database as one file. Blocks stay on the nodes."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

import django
import msgspec
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import F
from django.db.models.functions import Now

django.setup()

from cluster import presence  # noqa: E402
from cluster.models import Lease, Node, Request  # noqa: E402
from jobs.models import Action, Attempt, Job  # noqa: E402
from shoal.errors import Error, UsageError  # noqa: E402
from shoal.local.home import Home, read_json, write_private  # noqa: E402
from shoal.protocol import requests  # noqa: E402
from shoal.protocol.records import ENDINGS  # noqa: E402

_VERSION = 1
# Tokens and incarnations must only grow, and more of them were handed out after the backup.
_LEAP = 1_000_000


def save(file: Path) -> None:
    if file.exists():
        raise UsageError(f"{file} already exists")
    if not _has_tables():
        raise UsageError("there is nothing to back up; check SHOAL_HOME or DATABASE_URL")
    secrets = read_json(Home.current().path / "secrets.json")
    manifest = {"version": _VERSION, "database": connection.vendor, "secrets": secrets}
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        dump, whole = Path(folder, "database"), Path(folder, "whole")
        if connection.vendor == "sqlite":
            _copy_sqlite(connection.settings_dict["NAME"], dump)
        else:
            _postgres("pg_dump", "--format=custom", f"--file={dump}")
        whole.touch(0o600)
        with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
            archive.write(dump, dump.name)
        whole.rename(file)
    print(f"The database is in {file}. It holds credentials, so keep it private.")


def restore(file: Path) -> None:
    home = Home.current()
    if not (lock := home.lock("cluster")):
        raise UsageError(f"a cluster is running on {home.path}; stop it first")
    with (
        lock,
        presence.alone(),
        zipfile.ZipFile(file) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["version"] > _VERSION:
            raise UsageError(f"{file} was made by a newer Shoal; upgrade first")
        if manifest["database"] != connection.vendor:
            raise UsageError(f"{file} holds {manifest['database']}, not {connection.vendor}")
        dump = archive.extract("database", folder)
        aside = f"before-restore-{time.strftime('%Y%m%d-%H%M%S')}"
        if connection.vendor == "sqlite":
            database = connection.settings_dict["NAME"]
            if os.path.exists(database):
                _copy_sqlite(database, f"{database}.{aside}")
                print(f"The database that was here is now {database}.{aside}")
            _copy_sqlite(dump, database)
        elif _has_tables():
            raise UsageError("restore into an empty database, and point DATABASE_URL at that")
        else:
            _postgres("pg_restore", "--no-owner", "--single-transaction", dump)
        if manifest["secrets"]:
            if (secrets := home.path / "secrets.json").exists():
                shutil.copy(secrets, f"{secrets}.{aside}")
            write_private(secrets, manifest["secrets"])
        call_command("migrate", verbosity=0, skip_checks=True)
        _cut_ties()
    print("Restored. Start the cluster, and then run `shoal fs fsck`.")


@transaction.atomic
def _cut_ties() -> None:
    """What was under way at the backup has since gone on, so it must not start again by itself."""
    unended = Job.objects.exclude(state__in=ENDINGS)
    Attempt.objects.filter(job__in=unended, state="running").update(state="lost")
    Action.objects.filter(job__in=unended).exclude(state__in=ENDINGS).update(state="cancelled")
    error = "the database was restored from a backup that was made while this job ran"
    unended.update(state="failed", ending="failed", error=error, ended_at=time.time())
    for request in Request.objects.all():
        body = msgspec.msgpack.decode(request.body, type=requests.Request)
        if isinstance(body, requests.SubmitJob | requests.FromDriver | requests.NodeJoined):
            request.delete()
    Lease.objects.update(token=F("token") + _LEAP, expires_at=Now())
    Node.objects.update(joins=F("joins") + _LEAP)
    Node.objects.exclude(state="retired").update(state="lost", reason="the database was restored")


def _has_tables() -> bool:
    if connection.vendor == "sqlite" and not os.path.exists(connection.settings_dict["NAME"]):
        return False
    return bool(connection.introspection.table_names())


def _copy_sqlite(source: str | Path, target: str | Path) -> None:
    """One snapshot, also while others write."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def _postgres(program: str, *arguments: str) -> None:
    command, secret = connection.client.settings_to_cmd_args_env(connection.settings_dict, [])
    *options, database = command[1:]
    environment = os.environ | (secret or {})
    subprocess.run([program, *options, "-d", database, *arguments], env=environment, check=True)


try:
    {"save": save, "restore": restore}[sys.argv[1]](Path(sys.argv[2]).absolute())
except (zipfile.BadZipFile, KeyError):
    sys.exit(f"error: {sys.argv[2]} is not a whole backup of Shoal")
except (Error, OSError, subprocess.CalledProcessError, django.db.Error) as error:
    sys.exit(f"error: {error}")
