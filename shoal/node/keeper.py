"""Looks after this node's blocks: it copies, deletes, lists and scrubs them."""

import errno
import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import msgpack

from shoal.client import peers
from shoal.client.blocks.chunks import CorruptBlockError
from shoal.client.http import Connection
from shoal.errors import Error
from shoal.local.node_config import NodeConfig
from shoal.node.blocks import BlockDisk
from shoal.node.roster import Peers
from shoal.protocol import blocks, limits
from shoal.protocol.calls import Welcome
from shoal.protocol.messages import Message

log = logging.getLogger(__name__)

# Looking over the folder may take this share of the time.
_SURVEY_SHARE = 0.005
# A report with no news still repairs a lost one, and lets a new leader ask for an inventory.
_REPEAT_EVERY = 3 * limits.HEARTBEAT_EVERY


class NoSourceError(Exception):
    """No node gave a good copy of a block."""


class Keeper:
    def __init__(
        self, config: NodeConfig, welcome: Welcome, send: Callable[[Message], None]
    ) -> None:
        self.disk = BlockDisk(config.blocks, welcome.store, config.disk)
        self.peers = Peers(config.url, welcome.token)
        self._name, self._welcome, self._send = config.name, welcome, send
        self._web = Connection(config.url, welcome.token, patience=limits.INVENTORY_PATIENCE)
        # The coordinator relies on deletions and inventories being done in the order given.
        self._in_order = ThreadPoolExecutor(1, "blocks")
        self._copiers = ThreadPoolExecutor(limits.COPIES_PER_NODE, "copy")

    def start(self) -> None:
        for work in (self._report, self._follow_roster, self._scrub):
            threading.Thread(target=_for_ever, args=(work,), daemon=True).start()

    def obey(self, command: blocks.BlockCommand) -> None:
        if command.store == self.disk.store:
            self._in_order.submit(self._obey, command)

    def _obey(self, command: blocks.BlockCommand) -> None:
        try:
            match command:
                case blocks.DeleteBlocks():
                    self.disk.delete(command.blocks)
                case blocks.CopyBlock():
                    self._copiers.submit(self._copy, command)
                case blocks.TakeInventory():
                    stamp, held = self.disk.stamp, self.disk.survey()
                    found = blocks.Inventory(
                        self._name, command.round, stamp, held, self.disk.damaged()
                    )
                    answer = self._web.post(f"/nodes/inventory/{self.disk.store}", found)
                    self.disk.delete(msgpack.decode(answer, type=list[str]))
        except (Error, OSError) as error:
            log.warning("cannot carry out %s: %s", type(command).__name__, error)

    def _copy(self, command: blocks.CopyBlock) -> None:
        done = False
        try:
            self.fetch(command.block, command.size, command.sources)
            done = True
        except (NoSourceError, OSError) as error:
            log.warning("cannot copy block %s: %s", command.block, error)
        self._send(blocks.Copied(self._name, command.block, command.round, done))

    def fetch(self, block: str, size: int, sources: list[str]) -> None:
        """Copy a block from the first of these nodes that has it whole."""
        token, troubles = self._welcome.peer_token, []
        if not all(map(self.peers.address, sources)):
            self.peers.refresh()
        for address in filter(None, map(self.peers.address, sources)):
            try:
                with peers.ask(address, token, "GET", f"/blocks/{block}") as answer:
                    return self.disk.receive(block, size, answer.readinto)
            except (CorruptBlockError, EOFError, *peers.PEER_ERRORS) as error:
                if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    raise
                troubles.append(f"{address}: {error}")
                if not isinstance(error, OSError):
                    with suppress(*peers.PEER_ERRORS):
                        peers.call(address, token, f"/checks/{block}")
        raise NoSourceError("; ".join(troubles))

    def _report(self) -> None:
        due, told, again = 0.0, None, 0.0
        while True:
            if (started := time.monotonic()) >= due:
                self.disk.survey()
                due = started + (time.monotonic() - started) / _SURVEY_SHARE
            disk, sender = self.disk, (self._name, self._welcome.incarnation)
            report = blocks.DiskReport(*sender, disk.stamp, disk.used, *disk.room())
            if (news := (report.stamp, report.used, report.full)) != told or started >= again:
                self._send(report)
                told, again = news, started + _REPEAT_EVERY
            time.sleep(limits.HEARTBEAT_EVERY)

    def _follow_roster(self) -> None:
        self.peers.refresh()
        time.sleep(limits.ROSTER_EVERY)

    def _scrub(self) -> None:
        """One pass. It starts anywhere, so that restarts leave no block out for long."""
        held, read = self.disk.survey(), 0

        def pace(size: int) -> None:
            nonlocal read
            read += size
            time.sleep(size / limits.SCRUB_RATE)

        for block in random.sample(held, len(held)):
            self.disk.check(block, pace)
        time.sleep(limits.SCRUB_PAUSE + limits.SCRUB_REST * read / limits.SCRUB_RATE)


def _for_ever(work: Callable[[], None]) -> None:
    while True:
        try:
            work()
        except OSError as error:
            log.warning("cannot look after the blocks: %s", error)
            time.sleep(limits.HEARTBEAT_EVERY)
