"""`shoal secret`."""

import sys

import typer

from shoal.cli.calls import call, print_all, segment
from shoal.cli.flags import AsJson
from shoal.errors import UsageError

app = typer.Typer()
secret = typer.Typer(help="Credentials that jobs ask for with --secrets.", no_args_is_help=True)
app.add_typer(secret, name="secret")


@secret.command("set")
def set_secret(name: str) -> None:
    """Store a secret, read from the terminal or from stdin."""
    try:
        if sys.stdin.isatty():
            value = typer.prompt(name, hide_input=True)
        else:
            value = sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise UsageError("a secret must be UTF-8 text") from None
    call("PUT", f"/secrets/{segment(name)}", json={"value": value})


@secret.command("ls")
def list_secrets(as_json: AsJson = False) -> None:
    """List their names."""
    print_all("/secrets", ["name", "owner", "updated_at"], as_json=as_json)


@secret.command("rm")
def delete_secret(name: str) -> None:
    """Delete one."""
    call("DELETE", f"/secrets/{segment(name)}")
