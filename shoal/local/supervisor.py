"""Start Redis, web, the coordinator and nodes on this machine, and keep them running."""

import os
import secrets
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from shoal.errors import ClusterError
from shoal.local import redis_server
from shoal.local.home import Home, read_json, write_private
from shoal.local.machine import machine_memory, machine_slots
from shoal.local.node_config import NodeConfig
from shoal.local.processes import Supervised
from shoal.local.shape import Shape

# For freezes and full logs, which cost more to find than deaths do.
_LOOK_EVERY = 1.0
_START_PATIENCE = 120.0
_PYTHON = [sys.executable, "-P", "-m"]


class Cluster:
    def __init__(self, home: Home, shape: Shape, listener: socket.socket, stack: ExitStack) -> None:
        self.home, self.shape = home, shape
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._listener, self._stack = listener, stack
        self._processes: dict[str, Supervised] = {}
        self._next_look = 0.0
        self._secrets = _secrets(home)
        self.token: str = self._secrets["token"]

    def start(self) -> None:
        environment = os.environ | {
            "SHOAL_HOME": str(self.home.path),
            "SHOAL_SECRET_KEY": self._secrets["secret_key"],
            "SHOAL_PUBLIC_URL": self.url,
            "SHOAL_COORDINATOR_NAME": f"up-{secrets.token_hex(8)}",
            "SHOAL_DEMO": str(self.shape.demo),
            "DJANGO_SETTINGS_MODULE": "shoal_site.settings",
        }
        if not environment.get("REDIS_URL"):
            command, environment["REDIS_URL"] = redis_server.prepare(self.home)
            self._run("redis", command, dict(os.environ))
        # Nodes load while the database is made ready; their first call waits on the listener.
        nodes = [self._node(index) for index in range(self.shape.nodes)]
        tokens = {"SHOAL_TOKEN": self.token, "SHOAL_JOIN_TOKEN": self._secrets["join_token"]}
        descriptor = self._listener.fileno()
        web = [*_PYTHON, "shoal_site", "serve", "--fd", str(descriptor)]
        (self.home.path / "prepared.json").unlink(missing_ok=True)
        self._run("web", [*web, "--prepare"], environment | tokens, (descriptor,))
        self._processes["web"].command, self._processes["web"].environment = web, environment
        self._await(lambda: (self.home.path / "prepared.json").exists())
        self._run("coordinator", [*_PYTHON, "coordinator"], environment)
        self._await(lambda: all(node.ready_file.exists() for node in nodes))
        self._describe()

    @property
    def sign_in_link(self) -> str:
        return self.url + str(read_json(self.home.path / "prepared.json")["sign_in"])

    def tend(self) -> list[str]:
        """Restart whatever has died, and return the names."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_EVERY
            # A frozen node is the coordinator's to deal with. These have no one else to stand in.
            for name in self._processes.keys() & {"redis", "web", "coordinator"}:
                self._processes[name].end_if_frozen()
            for process in self._processes.values():
                process.trim_log()
        revived = [name for name, process in self._processes.items() if process.revive()]
        if revived:
            self._describe()
        return revived

    def _node(self, index: int) -> NodeConfig:
        shape, name = self.shape, f"node-{index + 1}"
        config = NodeConfig(
            url=self.url,
            join_token=self._secrets["join_token"],
            name=name,
            rack=f"rack-{index % shape.racks + 1}",
            slots=shape.slots or max(1, machine_slots() // shape.nodes),
            memory=shape.memory or machine_memory() // shape.nodes,
            host="127.0.0.1",
            folder=str(self.home.node(name)),
        )
        config.ready_file.unlink(missing_ok=True)
        # Starting the whole cluster anew brings back even a node that was retired.
        config.member_file.unlink(missing_ok=True)
        self._run(name, *config.command())
        return config

    def _run(
        self,
        name: str,
        command: list[str],
        environment: dict[str, str],
        descriptors: tuple[int, ...] = (),
    ) -> None:
        process = Supervised(name, command, environment, self.home.log(name), descriptors)
        process.start()
        self._processes[name] = process
        self._stack.callback(process.stop)

    def _await(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_PATIENCE
        while not condition():
            for name, process in self._processes.items():
                if process.exit_code is not None:
                    raise ClusterError(f"{name} could not start:\n{process.last_words()}")
            if time.monotonic() > deadline:
                raise ClusterError(f"the cluster did not start; see {self.home.log('web').parent}")
            time.sleep(0.02)

    def _describe(self) -> None:
        pids = {name: process.pid for name, process in self._processes.items()}
        described = {"url": self.url, "token": self.token, "pids": pids}
        write_private(self.home.cluster_file, described | {"temporary": self.shape.temporary})


@contextmanager
def running(home: Home, shape: Shape) -> Iterator[Cluster]:
    with ExitStack() as stack:
        _claim(home, stack)
        home.cluster_file.unlink(missing_ok=True)
        stack.callback(home.cluster_file.unlink, missing_ok=True)
        try:
            # Held here, so that calls wait instead of failing while web restarts.
            listener = socket.create_server(("127.0.0.1", shape.port), backlog=2048)
        except OSError as error:
            why = os.strerror(error.errno or 0).lower()
            text = f"cannot use port {shape.port}: {why}; choose another with --port"
            raise ClusterError(text) from None
        cluster = Cluster(home, shape, stack.enter_context(listener), stack)
        cluster.start()
        yield cluster


def _claim(home: Home, stack: ExitStack) -> None:
    # A command that only looks whether a cluster is up holds the lock for an instant.
    for _ in range(10):
        if lock := home.lock("cluster"):
            stack.enter_context(lock)
            return
        time.sleep(0.02)
    live = read_json(home.cluster_file) or {}
    where = f" at {live['url']}" if live else ""
    stop = "end the command or notebook that started it" if live.get("temporary") else "stop it"
    raise ClusterError(
        f"a cluster is already running{where} on {home.path}; "
        f"{stop}, or set SHOAL_HOME to another folder for a second one"
    )


def _secrets(home: Home) -> dict[str, str]:
    path = home.path / "secrets.json"
    if not path.exists():
        names = ("secret_key", "token", "join_token")
        write_private(path, {name: secrets.token_hex(32) for name in names})
    stored: dict[str, str] = read_json(path)
    return stored
