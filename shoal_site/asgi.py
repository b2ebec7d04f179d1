"""Internal calls bypass Django's request cycle, which would cost more than a small task does."""

from django.core.asgi import get_asgi_application
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

_django = get_asgi_application()

# These import models, which Django must have set up first.
from cluster import internal as cluster_internal  # noqa: E402
from cluster.files import api as files_api  # noqa: E402
from cluster.files import internal as files_internal  # noqa: E402
from dashboard import consumers  # noqa: E402
from jobs import (  # noqa: E402
    coordination_internal,
    holds,
    streams_internal,
    tables_internal,
)
from jobs import internal as jobs_internal  # noqa: E402
from shoal_site.guard import guarded, paced  # noqa: E402


async def _healthz(request: Request) -> PlainTextResponse:
    return PlainTextResponse("ok")


_direct = Starlette(
    routes=[
        Route("/healthz", _healthz),
        files_api.upload_route,
        Mount(
            "/internal",
            routes=[
                *cluster_internal.routes,
                *files_internal.routes(holds.check_job),
                *jobs_internal.routes,
                *coordination_internal.routes,
                *streams_internal.routes,
                *tables_internal.routes,
            ],
        ),
    ]
)
_pages = guarded(_django)  # type: ignore[arg-type]


@paced
async def _public(scope: Scope, receive: Receive, send: Send) -> None:
    is_upload = scope["method"] == "PUT" and scope["path"].startswith("/api/v1/files/")
    await (_direct if is_upload else _pages)(scope, receive, send)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await consumers.application(scope, receive, send)
        return
    direct = scope["path"].startswith(("/internal/", "/healthz"))
    await (_direct if direct else _public)(scope, receive, send)
