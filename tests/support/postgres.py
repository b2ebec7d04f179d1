"""A private PostgreSQL server."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.needs import need
from tests.support.waiting import until


def programs():
    """The folder of the server's programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return found and Path(found).resolve().parent


def free_port(host="127.0.0.1"):
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """It trusts whoever reaches `host`. `prefix` is a command that enters a network namespace."""

    def __init__(self, host="127.0.0.1", prefix=(), port=None):
        self.programs = need(programs(), "PostgreSQL")
        self.host, self.port, self.prefix = host, port or free_port(), list(prefix)
        self.folder = Path(tempfile.mkdtemp(prefix="shoal-postgres-"))
        self.numbers = itertools.count(1)
        # It refuses to run as root.
        self.user = []
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self.user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        options = ["--no-sync", "--auth=trust", "--username=shoal", "--encoding=UTF8", "--locale=C"]
        command = [*self.user, self.programs / "initdb", *options, self.folder / "data"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder)
        (self.folder / "data/pg_hba.conf").write_text(
            "local all all trust\nhost all all samenet trust\n"
        )
        self.start()

    def start(self):
        options = ["-h", self.host, "-p", str(self.port), "-k", self.folder, "-F", "-N", "300"]
        command = [*self.prefix, *self.user, self.programs / "postgres", "-D", "data", *options]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def execute(self, statement):
        place = {"host": str(self.folder), "port": self.port, "user": "shoal", "dbname": "postgres"}
        with psycopg.connect(**place, autocommit=True) as connection:
            connection.execute(statement)

    def url(self, database="postgres"):
        return f"postgresql://shoal@{self.host}:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"shoal_{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def crash(self):
        """End it with no shutdown; `start` then recovers."""
        self.process.send_signal(3)
        self.process.wait(30)

    def stop(self):
        self.crash()
        shutil.rmtree(self.folder)
