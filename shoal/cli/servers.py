"""The server processes, and the way to remember a remote cluster."""

import os
import sys
from typing import Annotated

import typer
from typer import Option

app = typer.Typer()


def become(module: str, *arguments: str) -> None:
    """`-P` keeps a `jobs.py` in the user's folder from standing in for Shoal's own."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "shoal_site.settings"
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])


@app.command()
def setup() -> None:
    """Migrate DATABASE_URL, and add SHOAL_ADMIN_PASSWORD's user and SHOAL_JOIN_TOKEN to it."""
    become("shoal_site.setup")


@app.command()
def web(host: str = "127.0.0.1", port: int = 8800) -> None:
    """Serve pages and the API. Set DATABASE_URL, REDIS_URL and SHOAL_SECRET_KEY."""
    become("shoal_site", "serve", "--host", host, "--port", str(port))


@app.command()
def coordinator() -> None:
    """Schedule jobs, or stand by while another coordinator does."""
    become("coordinator")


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
