"""The production shape in network namespaces: PostgreSQL, Redis, web, two coordinators, nodes."""

import ctypes
import os
import secrets
import signal
import sys
from contextlib import suppress

from tests.support.clusters import SHOAL, environment_for
from tests.support.postgres import Postgres
from tests.support.waiting import until

NODES = 3


class Service:
    """A process that is started again, as a container's would be, when the test says so."""

    def __init__(self, name, machine, command, environment, folder):
        self.name, self.machine, self.folder = name, machine, folder
        self.command, self.environment = command, environment
        self.process = None
        self.start()

    def start(self):
        if self.process is None or self.process.poll() is not None:
            with (self.folder / f"{self.name}.log").open("ab") as log:
                self.process = self.machine.start(
                    self.command, env=self.environment, cwd=self.folder, stdout=log, stderr=log
                )

    def signal(self, number):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)
            if number == signal.SIGKILL:
                self.process.wait()


class Deployment:
    """It moves this process into the head machine's network."""

    def __init__(self, network, folder, stack):
        self.folder = folder
        self.head = head = network.machine()
        _enter(head)
        self.url, self.token = f"http://{head.address}:8800", secrets.token_hex(16)
        self.postgres = Postgres(head.address)
        stack.callback(self.postgres.stop)
        password, join_token = secrets.token_hex(16), secrets.token_hex(16)
        servers = environment_for(
            folder,
            DATABASE_URL=self.postgres.url(),
            REDIS_URL=f"redis://:{password}@{head.address}:6379/0",
            SHOAL_SECRET_KEY=secrets.token_hex(32),
            SHOAL_PUBLIC_URL=self.url,
        )
        self.services = {}
        redis = ["redis-server", "--bind", head.address, "--requirepass", password, "--save", ""]
        self._add("redis", head, redis, servers)
        web = [sys.executable, "-P", "-m", "shoal_site", "serve", "--host", head.address]
        tokens = {"SHOAL_TOKEN": self.token, "SHOAL_JOIN_TOKEN": join_token}
        self._add("web", head, [*web, "--prepare"], servers | tokens)
        self.services["web"].command = web
        until((folder / "prepared.json").exists)
        for number in (1, 2):
            self._add(f"coordinator-{number}", head, [SHOAL, "coordinator"], servers)
        self.nodes = [f"node-{number + 1}" for number in range(NODES)]
        for name in self.nodes:
            machine = network.machine()
            flags = ["--join", self.url, "--name", name, "--slots", 1, "--host", machine.address]
            environment = environment_for(folder, SHOAL_JOIN_TOKEN=join_token)
            self._add(name, machine, [SHOAL, "node", *flags], environment)

    def _add(self, name, machine, command, environment):
        self.services[name] = Service(name, machine, command, environment, self.folder)


def _enter(machine):
    with open(f"/run/netns/{machine.namespace}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise OSError(ctypes.get_errno(), "setns")
