"""Refuse what Django would take badly, before it reads a body or asks who is calling."""

from django.conf import settings
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cluster.problems import CONTENT_TYPE, document
from shoal.protocol import limits
from shoal_site.rates import Rates, caller_of

_TOO_LARGE = f"the request is larger than {limits.REQUEST // limits.MB} MB"


def paced(public: ASGIApp) -> ASGIApp:
    rates = Rates(settings.REQUEST_RATE)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        is_asset = scope["path"].startswith(settings.STATIC_URL)
        answer = public
        if not is_asset and (seconds := rates.wait(caller_of(HTTPConnection(scope)))):
            detail = f"more than {rates.rate:g} requests a second; try again in {seconds} s"
            answer = Response(
                document(429, detail), 429, {"Retry-After": str(seconds)}, CONTENT_TYPE
            )
        await answer(scope, receive, send)

    return application


def guarded(django: ASGIApp) -> ASGIApp:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def refuse(status: int, detail: str) -> None:
            response = Response(document(status, detail), status, media_type=CONTENT_TYPE)
            await response(scope, receive, send)

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limits.REQUEST:
                return message
            await refuse(413, _TOO_LARGE)
            return {"type": "http.disconnect"}

        if int(Headers(scope=scope).get("content-length", 0)) > limits.REQUEST:
            await refuse(413, _TOO_LARGE)
        elif "\0" in scope["path"] or b"%00" in scope["query_string"]:
            await refuse(400, "an address cannot hold the character NUL")
        else:
            await django(scope, counted, send)

    return application
