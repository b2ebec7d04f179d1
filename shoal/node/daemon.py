"""Join the cluster, then carry out the coordinator's commands."""

import logging
import os
import shutil
import signal
import socket
import warnings
from pathlib import Path

from celery import signals
from celery.exceptions import SecurityWarning
from filelock import FileLock, Timeout
from msgspec import msgpack

from shoal.client import tls
from shoal.client.http import Connection
from shoal.errors import ClusterError
from shoal.local.node_config import DISMISSED, NodeConfig
from shoal.node import usage
from shoal.node.celery_app import make_app
from shoal.node.data_server import DataServer
from shoal.node.drivers import Drivers
from shoal.node.keeper import Keeper
from shoal.node.logs import LogShipper
from shoal.node.pulls import Puller
from shoal.node.runners import Runners, start_fork_server
from shoal.node.slots import Slots
from shoal.node.uplink import Uplink
from shoal.protocol import messages
from shoal.protocol.blocks import BlockCommand
from shoal.protocol.calls import Join, Versions, Welcome
from shoal.protocol.messages import Delivery, Heartbeat
from shoal.runtime.fetch import Fetcher

log = logging.getLogger(__name__)


class Daemon:
    """No command blocks, so a kill never waits behind a launch."""

    def __init__(self, config: NodeConfig, welcome: Welcome) -> None:
        self.config, self.incarnation = config, welcome.incarnation
        self.epoch = 0
        web = Connection(config.url, welcome.token)
        self.uplink = Uplink(welcome.redis_url, config.name, welcome.incarnation)
        self.keeper = Keeper(config, welcome, self.uplink.send)
        self.runners = Runners(
            config, web, welcome.peer_token, str(self.keeper.disk.folder), LogShipper(web)
        )
        self.slots = Slots(config, self.runners, self.uplink)
        fetcher = Fetcher(config.name, config.scratch, welcome.peer_token)
        self.puller = Puller(fetcher, self.runners.is_released)
        self.drivers = Drivers(self.runners)
        self.uplink.start(self.heartbeat)

    def heartbeat(self) -> Heartbeat:
        jobs = sorted(self.slots.jobs() | self.runners.jobs() | self.puller.jobs())
        work = self.slots.listed(), self.drivers.listed(), jobs, self.drivers.stranded()
        return Heartbeat(self.config.name, self.incarnation, *work)

    def deliver(self, data: bytes) -> None:
        delivery = msgpack.decode(data, type=Delivery)
        if delivery.epoch >= self.epoch:
            self.epoch = delivery.epoch
            for command in delivery.commands:
                self._obey(command)

    def _obey(self, command: messages.NodeCommand) -> None:
        match command:
            case BlockCommand():
                self.keeper.obey(command)
            case messages.Launch():
                self.slots.launch(command)
            case messages.Pull():
                self.puller.pull(command)
            case messages.Kill():
                self.slots.kill(command.attempts)
            case messages.Recall():
                self.slots.recall()
            case messages.StartDriver():
                self.drivers.start(command.job, command.incarnation)
            case messages.StopDriver():
                self.drivers.stop(command.job, command.incarnation)
            case messages.Discard():
                self.slots.discard(command)
            case messages.Release():
                self.slots.release(command.job)
            case messages.Shutdown():
                log.warning("stopping: %s", command.reason)
                os._exit(DISMISSED)


def serve(config: NodeConfig) -> None:
    Path(config.folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(Path(config.folder, "lock"))
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise ClusterError(
            f"a node already runs in {config.folder}; choose another --name"
        ) from None
    start_fork_server()
    # No one can ask for an earlier incarnation's outputs.
    shutil.rmtree(config.scratch, ignore_errors=True)
    try:
        listener = socket.create_server((config.host, config.port), backlog=1024)
    except OSError as error:
        raise ClusterError(f"cannot listen on {config.host}: {error.strerror}") from None
    secure = tls.for_server()
    address = f"http{'s' if secure else ''}://{config.host}:{listener.getsockname()[1]}"
    join = Join(Versions(), config.name, config.rack, config.slots, config.memory, address)
    join.returning = config.member_file.exists()
    answer = Connection(config.url, config.join_token).post("/nodes", join)
    welcome = msgpack.decode(answer, type=Welcome)
    daemon = Daemon(config, welcome)
    config.member_file.write_text(config.rack)
    DataServer(listener, secure, config.scratch, daemon.keeper, welcome.token).start()
    daemon.keeper.start()
    usage.start(welcome.redis_url, config.name, config.folder)
    _consume(daemon, welcome)


def _consume(daemon: Daemon, welcome: Welcome) -> None:
    config = daemon.config
    app = make_app(welcome.redis_url)

    @app.task(name=messages.CELERY_TASK)
    def deliver(data: bytes) -> None:
        daemon.deliver(data)

    def on_ready(**_: object) -> None:
        # Runners end with this process, and the scheduler redoes their work.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: os._exit(0))
        config.ready_file.write_text(str(os.getpid()))
        log.info("%s has joined %s with %d slots", config.name, config.url, config.slots)

    signals.worker_ready.connect(on_ready, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    # The warning is about pickled messages run as root, and this worker accepts no pickles.
    warnings.simplefilter("ignore", SecurityWarning)
    # The task only queues work for runners, so Celery needs no pool of its own.
    worker = app.Worker(
        hostname=config.name,
        pool_cls="solo",
        queues=[messages.queue_name(config.name, welcome.incarnation)],
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
