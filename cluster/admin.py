"""The node console. It writes no node's row: the coordinator carries out each action."""

import re
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.validators import RegexValidator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat

from accounts.access import user_of
from accounts.admin import ChangeOnly
from cluster import steering
from cluster.models import Node, Pool
from cluster.names import NAME
from shoal.errors import Error

_name = RegexValidator(
    rf"\A{NAME.pattern}\Z", "Use letters, digits, '.', '-' and '_'.", flags=re.ASCII
)


def _action(verb: str, description: str) -> Callable[..., None]:
    def act(console: "NodeAdmin", request: HttpRequest, chosen: QuerySet[Node]) -> None:
        for node in chosen:
            try:
                steering.steer(user_of(request), node.name, verb)
                messages.success(request, f"Asked the coordinator to {verb} {node.name}.")
            except Error as error:
                messages.error(request, str(error))

    act.__name__ = verb
    return admin.action(description=description)(act)


class RackForm(forms.ModelForm):  # type: ignore[type-arg]
    rack = forms.CharField(validators=[_name])

    def clean(self) -> dict[str, Any] | None:
        if self.instance.mode == "retired":
            raise forms.ValidationError("This node is retired.")
        return super().clean()


@admin.register(Node)
class NodeAdmin(ChangeOnly):
    form = RackForm
    list_display = ("name", "state", "rack", "slots", "memory_size", "address", "reason")
    list_filter = ("state", "rack")
    search_fields = ("name",)
    ordering = ("name",)
    readonly_fields = ("name", "state", "reason", "slots", "memory_size", "address", "incarnation")
    fields = (*readonly_fields, "rack")
    actions = (
        _action("drain", "Drain: finish its work, and take no more"),
        _action("resume", "Resume: take work again"),
        _action("quarantine", "Quarantine: keep work away from it"),
        _action("retire", "Retire: remove it, and revoke its credentials"),
    )

    @admin.display(description="memory", ordering="memory")
    def memory_size(self, node: Node) -> str:
        return filesizeformat(node.memory)

    def save_model(self, request: HttpRequest, node: Node, form: Any, change: bool) -> None:
        steering.move(user_of(request), node.name, node.rack)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """`steering` has logged it."""


class PoolForm(forms.ModelForm):  # type: ignore[type-arg]
    weight = forms.FloatField(min_value=0.001, max_value=1e6, initial=1)
    limit = forms.IntegerField(
        min_value=0,
        max_value=1_000_000,
        required=False,
        help_text="The most slots that it may use.",
    )

    def clean_name(self) -> Any:
        _name(self.cleaned_data["name"])
        return self.cleaned_data["name"]


@admin.register(Pool)
class PoolAdmin(ChangeOnly):
    form = PoolForm
    list_display = fields = ("name", "weight", "limit")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def get_readonly_fields(self, request: HttpRequest, pool: Pool | None = None) -> list[str]:
        return ["name"] if pool else []

    def save_model(self, request: HttpRequest, pool: Pool, form: Any, change: bool) -> None:
        steering.set_pool(user_of(request), pool.name, pool.weight, pool.limit)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """`steering` has logged it."""

    log_addition = log_change
