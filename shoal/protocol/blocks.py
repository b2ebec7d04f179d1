"""What the replication machine hears, saves and says; and what nodes tell web of their disks."""

import hashlib
import hmac
from typing import Literal

from msgspec import Struct


class BlockRecord(Struct, array_like=True):
    id: str
    size: int
    replicas: int
    nodes: list[str]


class DiskRecord(Struct):
    name: str
    # The bytes of its blocks, and how many more it would take.
    disk_used: int
    disk_free: int


# Requests, which web stores


class BlocksAdded(Struct, tag=True):
    blocks: list[BlockRecord]


class BlocksRemoved(Struct, tag=True):
    blocks: list[str]
    # An unfinished file went too, so nodes may hold blocks that they never reported.
    abandoned: bool = False


class MoveBlocks(Struct, tag=True):
    # Each is a block, the node that gives it up and the node that takes it.
    moves: list[tuple[str, str, str]]


class Inventory(Struct, tag=True):
    """All that a node holds, in answer to `TakeInventory`."""

    node: str
    round: float
    stamp: str
    blocks: list[str]
    damaged: list[str]


BlockRequest = BlocksAdded | BlocksRemoved | MoveBlocks | Inventory

# Messages from nodes


class DiskReport(Struct, tag=True):
    node: str
    incarnation: int
    # It changes when the node starts, and when it finds a block damaged or gone.
    stamp: str
    used: int
    free: int
    # Not even tasks have room.
    full: bool


class Copied(Struct, tag=True):
    node: str
    block: str
    round: float
    done: bool


# Commands to nodes. Each names the database that it speaks for.


class BlockCommand(Struct, tag=True):
    store: str


class TakeInventory(BlockCommand):
    round: float


class CopyBlock(BlockCommand):
    block: str
    size: int
    sources: list[str]
    round: float


class DeleteBlocks(BlockCommand):
    blocks: list[str]


# Calls from nodes to web


class Roster(Struct):
    """The digests of the peer tokens that count now, and each node's address."""

    digests: set[str]
    addresses: dict[str, str]


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def ticket(node_token: str, right: Literal["read", "write"], file: str) -> str:
    """Only web and the node itself can make this."""
    return hmac.digest(node_token.encode(), f"{right} {file}".encode(), "sha256").hex()
