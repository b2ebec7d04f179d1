"""Give a command one flag for each job option."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import typer

from shoal.protocol.options import Options


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets the flags that were given as its `options` dictionary."""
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
