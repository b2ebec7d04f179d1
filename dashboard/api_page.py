"""The REST API's reference, made from its OpenAPI schema."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from ninja import NinjaAPI

Json = dict[str, Any]


@require_safe
def reference(request: HttpRequest, api: NinjaAPI) -> HttpResponse:
    schema = api.get_openapi_schema()
    groups: defaultdict[str, list[Json]] = defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, call in methods.items():
            status, answer = next(iter(call["responses"].items()))
            parameters = [
                (p["name"], _kind(p["schema"]), p.get("required"), p.get("description", ""))
                for p in call.get("parameters", [])
                if p["in"] != "path"
            ]
            tables = {
                "Query": parameters,
                "Body": _fields(call.get("requestBody", {}), schema),
                f"Answer, {status}": _fields(answer, schema),
            }
            shown = {"method": method.upper(), "path": path, "tables": tables}
            groups[call.get("tags", ["other"])[0]].append(call | shown)
    return render(request, "dashboard/api.html", {"groups": dict(groups)})


def _fields(message: Json, schema: Json) -> list[tuple[str, str, bool, str]]:
    body = message.get("content", {}).get("application/json", {}).get("schema", {})
    name = body.get("anyOf", [body])[0].get("$ref", "").rpartition("/")[2]
    model = schema["components"]["schemas"].get(name, {})
    if items := model.get("properties", {}).get("items", {}).get("items"):
        each = _fields({"content": {"application/json": {"schema": items}}}, schema)
        more = ("next", "string or null", True, "The cursor of the next page.")
        return [*((f"items[].{field[0]}", *field[1:]) for field in each), more]
    return [
        (field, _kind(about), field in model.get("required", ()), about.get("description", ""))
        for field, about in model.get("properties", {}).items()
    ]


def _kind(about: Json) -> str:
    if "anyOf" in about:
        return " or ".join(map(_kind, about["anyOf"]))
    if "enum" in about:
        return " | ".join(map(str, about["enum"]))
    if "items" in about:
        return f"list of {_kind(about['items'])}"
    return str(about.get("format") or about.get("type") or about.get("$ref", "any").split("/")[-1])
