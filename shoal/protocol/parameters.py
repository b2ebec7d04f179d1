"""A job file's parameters, read from `main`'s signature by parsing it, never by running it."""

import ast
import datetime
import difflib
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.nesting import check_nesting

Kind = Literal["text", "integer", "number", "boolean", "date", "datetime", "any"]

_KINDS: dict[str, Kind] = {"str": "text", "int": "integer", "float": "number", "bool": "boolean"}
_KINDS |= {"date": "date", "datetime": "datetime"}
_TYPES: dict[Kind, Any] = {"text": str, "integer": int, "number": float, "boolean": bool}
_TYPES |= {"date": datetime.date, "datetime": datetime.datetime, "any": Any}
_EXPECTED = {"text": "text", "integer": "a whole number", "number": "a number"}
_EXPECTED |= {"boolean": "true or false", "date": "a date such as 2030-01-31"}
_EXPECTED |= {"datetime": "a date and time such as 2030-01-31T08:00"}
_YES_NO = {"yes": True, "y": True, "on": True, "no": False, "n": False, "off": False}


class ParameterError(UsageError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass
class Parameter:
    name: str
    kind: Kind = "any"
    many: bool = False
    optional: bool = False
    choices: list[Any] | None = None
    # The default as it is written in the source; None if the parameter is required.
    default: str | None = None

    def convert(self, value: Any) -> Any:
        """The typed value, from JSON or from text as it is typed in a shell or a form."""
        if self.optional and (value is None or (value == "" and self.kind != "text")):
            return None
        if not self.many:
            return self._convert_one(value)
        if isinstance(value, str):
            value = _split(value)
        return [self._convert_one(item) for item in (value if isinstance(value, list) else [value])]

    def _convert_one(self, value: Any) -> Any:
        if self.choices is not None:
            for choice in self.choices:
                if value == choice or value == str(choice):
                    return choice
            expected = "one of " + ", ".join(map(repr, self.choices))
        else:
            with suppress(ValueError):
                if isinstance(value, str) and self.kind not in ("text", "any"):
                    return self._from_text(value.strip())
                return msgspec.convert(value, _TYPES[self.kind])
            expected = _EXPECTED[self.kind]
        raise ParameterError(self.name, f"parameter {self.name} must be {expected}, not {value!r}")

    def _from_text(self, text: str) -> Any:
        if self.kind == "boolean":
            return msgspec.convert(_YES_NO.get(text.lower(), text), bool, strict=False)
        kind = _TYPES[self.kind]
        return getattr(kind, "fromisoformat", kind)(text)


def _split(text: str) -> Any:
    if text.lstrip().startswith("["):
        check_nesting(text.encode(errors="replace"), "a parameter")
        with suppress(ValueError):
            return json.loads(text)
    return [item.strip() for item in text.split(",")] if text.strip() else []


@dataclass
class Signature:
    summary: str
    parameters: list[Parameter]

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The keyword arguments for `main`, or an error that names the parameter."""
        known = {parameter.name: parameter for parameter in self.parameters}
        for name in given:
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                advice = f"did you mean {close[0]}?" if close else f"it takes {self._names()}"
                raise ParameterError(name, f"the job has no parameter {name!r}; {advice}")
        for name, parameter in known.items():
            if name not in given and parameter.default is None and not parameter.optional:
                raise ParameterError(name, f"parameter {name} is required")
        return {
            name: parameter.convert(given.get(name))
            for name, parameter in known.items()
            if name in given or parameter.default is None
        }

    def _names(self) -> str:
        return ", ".join(parameter.name for parameter in self.parameters) or "none"


def read_signature(source: str, filename: str) -> Signature:
    if len(source) > limits.SOURCE:
        raise UsageError(f"{filename} is larger than {limits.SOURCE // limits.MB} MB")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, filename)
            # Some errors, such as `return` outside a function, show only on compiling.
            compile(tree, filename, "exec", dont_inherit=True)
    except SyntaxError as error:
        shown = f"\n  {error.text.strip()}" if error.text else ""
        raise UsageError(
            f"{filename}, line {error.lineno}: SyntaxError: {error.msg}{shown}"
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{filename} is not valid Python: {error}") from None
    mains = [
        node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "main"
    ]
    if not mains or not (mains[-1].args.posonlyargs or mains[-1].args.args):
        advice = "; a script that calls connect() is run with python" * ("connect(" in source)
        raise UsageError(f"{filename} needs a function `def main(sc, …)` at its top level{advice}")
    arguments = mains[-1].args
    positional = arguments.posonlyargs + arguments.args
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    named = zip(positional + arguments.kwonlyargs, defaults + arguments.kw_defaults, strict=True)
    summary = ast.get_docstring(mains[-1]) or ast.get_docstring(tree) or ""
    return Signature(summary, [_parameter(*pair) for pair in named][1:])


def _parameter(argument: ast.arg, default: ast.expr | None) -> Parameter:
    parameter = Parameter(argument.arg, default=ast.unparse(default) if default else None)
    if argument.annotation:
        _annotate(parameter, argument.annotation)
    if isinstance(default, ast.Constant):
        parameter.optional |= default.value is None
        if not argument.annotation:
            parameter.kind = _KINDS.get(type(default.value).__name__, "any")
    return parameter


def _annotate(parameter: Parameter, annotation: ast.expr) -> None:
    match annotation:
        case ast.Constant(None):
            parameter.optional = True
        case ast.Constant(str(text)):
            with suppress(SyntaxError, ValueError):
                _annotate(parameter, ast.parse(text, mode="eval").body)
        case ast.BinOp(left, ast.BitOr(), right):
            _annotate(parameter, left)
            _annotate(parameter, right)
        case ast.Subscript(generic, inner):
            _annotate_generic(parameter, _last_name(generic), inner)
        case _ if _last_name(annotation) in ("list", "List"):
            parameter.many = True
        case _:
            parameter.kind = _KINDS.get(_last_name(annotation), "any")


def _annotate_generic(parameter: Parameter, generic: str, inner: ast.expr) -> None:
    items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
    if generic == "Literal":
        with suppress(ValueError, TypeError):
            parameter.choices = [ast.literal_eval(item) for item in items]
    elif generic in ("list", "List", "Sequence", "Optional", "Union", "Annotated"):
        parameter.many |= generic in ("list", "List", "Sequence")
        parameter.optional |= generic == "Optional"
        for item in items if generic == "Union" else items[:1]:
            _annotate(parameter, item)


def _last_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]
