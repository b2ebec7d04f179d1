"""The form of a program's parameters and a job's options.

It is made from `main`'s signature, and checked by the code that checks REST and the command line.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import msgspec

from jobs import submission
from shoal.errors import Error
from shoal.protocol.options import Options, parse_options
from shoal.protocol.parameters import Parameter, Signature

_YES_NO = ["true", "false"]
_DEFAULTS = json.loads(msgspec.json.encode(Options()))


@dataclass
class Field:
    name: str
    label: str
    value: str
    hint: str = ""
    placeholder: str = ""
    choices: list[str] | None = None
    # The input's type. Numbers are text, so that what was typed comes back with its error.
    type: str = "text"
    takes_path: bool = False
    error: str = ""

    def check(self, convert: Callable[[str], object]) -> None:
        try:
            convert(self.value)
        except Error as error:
            self.error = str(error)


def chosen_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value != _DEFAULTS.get(name)}


def as_typed(params: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, str]:
    """What a user would have typed in the form, to give these."""
    typed = {f"param-{name}": value for name, value in params.items()}
    for name, value in chosen_options(options).items():
        typed[f"option-{name}"] = ", ".join(map(str, value)) if isinstance(value, list) else value
    return {
        n: v if isinstance(v, str) else json.dumps(v) for n, v in typed.items() if v is not None
    }


class JobForm:
    """With `templated`, as for a schedule, any parameter may hold `{due}`."""

    def __init__(
        self, signature: Signature | None, typed: Mapping[str, Any], *, templated: bool = False
    ) -> None:
        self.signature, self._typed, self._templated = signature, typed, templated
        self.parameters = [self._parameter(p) for p in signature.parameters] if signature else []
        self.options = [self._option(*pair) for pair in Options.__annotations__.items()]
        # What was typed for parameters that the program does not have just now.
        shown = {field.name for field in self.parameters}
        self.kept = {n: v for n, v in typed.items() if n.startswith("param-") and n not in shown}

    def _parameter(self, parameter: Parameter) -> Field:
        name = f"param-{parameter.name}"
        field = Field(name, parameter.name, self._typed.get(name, ""))
        required = parameter.default is None and not parameter.optional
        kind = {"any": "text", "boolean": "true or false"}.get(parameter.kind, parameter.kind)
        words = [f"list of {kind}, with commas" if parameter.many else kind]
        field.hint = ", ".join(words + ["required"] * required)
        field.placeholder = parameter.default or ""
        if parameter.many:
            return field
        if parameter.choices is not None or parameter.kind == "boolean":
            field.choices = list(map(str, parameter.choices or _YES_NO))
        elif parameter.kind == "date" and self._templated:
            field.placeholder = "{due:date}"
        elif parameter.kind == "datetime":
            field.placeholder = "{due}" if self._templated else "2030-01-31T08:00"
        elif parameter.kind == "date":
            field.type = "date"
        else:
            field.takes_path = parameter.kind in ("text", "any")
        return field

    def _option(self, option: str, annotation: Any) -> Field:
        kind, meta = get_args(annotation)
        name, default = f"option-{option}", _DEFAULTS[option]
        placeholder = "" if default in (None, []) else str(default)
        choices = _YES_NO if kind is bool else None
        return Field(
            name, option, self._typed.get(name, ""), meta.description, placeholder, choices
        )

    def check(self) -> bool:
        """Put each error beside its field, and say whether there were none."""
        parameters = self.signature.parameters if self.signature else []
        for parameter, field in zip(parameters, self.parameters, strict=True):
            if self._templated and ("{due" in field.value or parameter.name == "due"):
                continue
            if field.value:
                field.check(parameter.convert)
            elif parameter.default is None and not parameter.optional:
                field.error = f"parameter {parameter.name} is required"
        for field in self.options:
            if field.value:
                field.check(lambda text, name=field.label: _check_option(name, text))  # type: ignore[misc]
        return not any(field.error for field in self.parameters + self.options)

    @property
    def options_touched(self) -> bool:
        return any(field.value for field in self.options)

    def given(self) -> tuple[dict[str, str], dict[str, str]]:
        """The parameters and the options. A field that is left empty takes its default."""
        return _filled(self.parameters), _filled(self.options)


def _filled(fields: list[Field]) -> dict[str, str]:
    return {field.label: field.value for field in fields if field.value}


def _check_option(name: str, text: str) -> None:
    submission.check_options(parse_options({name: text}))
