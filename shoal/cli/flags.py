"""The flags and arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import typer

from shoal.errors import UsageError
from shoal.protocol.options import Options

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the job's id and return at once.")]


def _id_in(address: str) -> str:
    return address.rstrip("/").rpartition("/")[2]


JobId = Annotated[str, typer.Argument(callback=_id_in, help="Its id, or its page's address.")]


def parse_params(words: list[str]) -> dict[str, Any]:
    """A name that is given several times makes a list."""
    values: dict[str, list[str]] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise UsageError(f"write the parameter {word!r} as name=value")
        values.setdefault(name.replace("-", "_"), []).append(value)
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each job option. The command gets those that were given as `options`."""
    flags = [_flag(name, annotation) for name, annotation in Options.__annotations__.items()]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {flag.name: arguments.pop(flag.name) for flag in flags}
        command(**arguments, options={k: v for k, v in given.items() if v not in (None, [])})

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    wrapper.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return wrapper


def _flag(name: str, annotation: Any) -> inspect.Parameter:
    kind, meta = get_args(annotation)
    # Values stay text here: `parse_options` reads them, as it does for REST and `connect()`.
    typed: Any = bool if kind is bool else list[str] if get_origin(kind) is list else str
    option = typer.Option(f"--{name.replace('_', '-')}", help=meta.description)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[typed | None, option],
    )
