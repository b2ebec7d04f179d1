"""How many nodes a cluster on this machine has, and what each gets of it."""

from dataclasses import dataclass

from shoal.local.home import Home

DEFAULT_PORT = 8800


@dataclass(frozen=True)
class Shape:
    """`slots` and `memory` are for each node; by default the nodes share out the machine."""

    nodes: int = 1
    slots: int | None = None
    racks: int = 1
    memory: int | None = None
    port: int = DEFAULT_PORT
    demo: bool = False
    # A command or program started it, and it ends with the last that uses it.
    temporary: bool = False


def storing_shape(home: Home) -> tuple[int, int]:
    """How many nodes and racks it takes to serve the files that earlier clusters stored here."""
    folders = home.path.glob("nodes/node-*")
    numbered = {int(f.name[5:]): f for f in folders if f.name[5:].isdecimal()}
    nodes = max((n for n, f in numbered.items() if any(f.glob("blocks/*/*"))), default=1)
    members = (numbered[n] / "member" for n in numbered if n <= nodes)
    return nodes, max(1, len({file.read_text() for file in members if file.exists()}))
