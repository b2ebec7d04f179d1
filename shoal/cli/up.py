"""`shoal up`."""

import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


@app.command()
def up(
    nodes: Annotated[int | None, Option(min=1, max=64, help="1, or 3 with --demo.")] = None,
    slots: Annotated[int | None, Option(min=1, max=1024, help="For each node.")] = None,
    racks: Annotated[int | None, Option(min=1, help="The nodes are dealt out among them.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="For each node, like 2GB.")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="8800; 0 picks a free one.")] = None,
    demo: Annotated[bool, Option("--demo", help="Run a first job on three nodes.")] = False,
) -> None:
    """Run a whole cluster on this machine, until Ctrl-C."""
    from shoal.cli.demo import start_demo
    from shoal.local.home import Home
    from shoal.local.shape import DEFAULT_PORT, Shape, storing_shape
    from shoal.local.supervisor import running
    from shoal.protocol.options import parse_size

    home = Home.current()
    storing, their_racks = storing_shape(home)
    if nodes and nodes < storing:
        print(f"Some stored files may be unreadable without --nodes {storing}.", file=sys.stderr)
    shape = Shape(
        nodes=nodes or max(storing, 3 if demo else 1),
        slots=slots,
        racks=racks or their_racks,
        memory=parse_size(memory) if memory else None,
        port=DEFAULT_PORT if port is None else port,
        demo=demo,
    )
    for stop in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running(home, shape) as cluster:
        count = f"{shape.nodes} node{'s' * (shape.nodes > 1)}"
        print(f"Shoal is up at {cluster.url} with {count}. Ctrl-C stops it.", flush=True)
        link = f"Sign in with this link, which works once:\n  {cluster.sign_in_link}"
        if demo:
            start_demo(cluster.url, cluster.token, link)
        else:
            print(link, flush=True)
        while True:
            for name in cluster.tend():
                print(f"{name} died and was restarted; see {home.log(name)}", file=sys.stderr)
            time.sleep(0.2)
