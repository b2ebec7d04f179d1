"""The commands for nodes."""

import os
from typing import Annotated

import typer
from typer import Option

from shoal.cli.calls import print_all
from shoal.cli.flags import AsJson

app = typer.Typer()


@app.command()
def nodes(as_json: AsJson = False) -> None:
    """List the cluster's nodes. Sizes are in bytes."""
    columns = ["name", "rack", "state", "slots", "disk_used", "disk_free", "reason"]
    print_all("/nodes", columns, as_json=as_json)


@app.command()
def node(
    join: Annotated[str, Option(metavar="URL", help="The cluster's web address.")],
    token: Annotated[str, Option(envvar="SHOAL_JOIN_TOKEN", help="A join token.")],
    name: Annotated[str | None, Option(help="By default, this machine's name.")] = None,
    rack: str = "rack-1",
    slots: Annotated[int | None, Option(min=1, help="By default, one for each CPU.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="By default, 70% of it.")] = None,
    disk: Annotated[str | None, Option(metavar="SIZE", help="The most to keep in blocks.")] = None,
    host: Annotated[
        str | None, Option(help="Where peers reach it. By default, its address towards the server.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="For peers. By default, any.")] = 0,
) -> None:
    """Join this machine to a cluster."""
    from shoal.local import joining
    from shoal.local.home import Home
    from shoal.local.machine import machine_memory, machine_slots
    from shoal.local.node_config import NodeConfig
    from shoal.protocol.options import parse_size

    host = host or joining.address_towards(join)
    name = name or joining.default_name(Home.current())
    size = parse_size(memory) if memory else machine_memory()
    folder = str(Home.current().node(name))
    config = NodeConfig(join, token, name, rack, slots or machine_slots(), size, host, folder)
    config.port, config.disk = port, parse_size(disk) if disk else None
    command, environment = config.command()
    os.execve(command[0], command, environment)
