"""The commands that sign a browser, or this machine's commands, in to a cluster."""

from typing import Annotated

import typer
from typer import Option

from shoal.cli.calls import reach

app = typer.Typer()


@app.command()
def link() -> None:
    """Print a link that signs you in to the pages, once."""
    with reach(may_start=False) as connection:
        print(connection.rest("POST", "/me/link")["url"])


@app.command()
def login(
    url: str, token: Annotated[str, Option(prompt=True, hide_input=True, envvar="SHOAL_TOKEN")]
) -> None:
    """Remember a cluster, for commands and connect() to use."""
    from shoal.local.discovery import reach_cluster
    from shoal.local.home import Home, write_private

    with reach_cluster(url, token) as connection:
        connection.rest("GET", "/nodes")
    home = Home.current()
    home.make()
    write_private(home.login_file, {"url": connection.url, "token": token})
    print(f"Commands now use {connection.url}; `shoal logout` undoes that.")


@app.command()
def logout() -> None:
    """Forget the cluster that `login` remembered."""
    from shoal.local.home import Home

    Home.current().login_file.unlink(missing_ok=True)
