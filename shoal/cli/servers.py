"""The server processes."""

import os
import sys

import typer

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
