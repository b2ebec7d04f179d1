"""The commands for secrets and for signing in."""

import sys
from urllib.parse import quote

import typer

from shoal.cli.run import AsJson
from shoal.cli.tables import print_listing
from shoal.errors import UsageError

app = typer.Typer()
secret = typer.Typer(help="Credentials that jobs ask for with --secrets.", no_args_is_help=True)
app.add_typer(secret, name="secret")


@secret.command("set")
def set_secret(name: str) -> None:
    """Store a secret, read from the terminal or from stdin."""
    from shoal.local.discovery import reach_cluster

    try:
        if sys.stdin.isatty():
            value = typer.prompt(name, hide_input=True)
        else:
            value = sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UsageError("a secret must be UTF-8 text") from None
    with reach_cluster() as connection:
        connection.rest("PUT", f"/secrets/{quote(name, safe='')}", json={"value": value})


@secret.command("ls")
def list_secrets(as_json: AsJson = False) -> None:
    """List their names."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        items = list(connection.pages("/secrets"))
    print_listing(items, ["name", "owner", "updated_at"], as_json=as_json)


@secret.command("rm")
def delete_secret(name: str) -> None:
    """Delete one."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        connection.rest("DELETE", f"/secrets/{quote(name, safe='')}")


@app.command()
def link() -> None:
    """Print a link that signs you in to the pages, once."""
    from shoal.local.discovery import reach_cluster

    with reach_cluster() as connection:
        print(connection.rest("POST", "/me/link")["url"])
