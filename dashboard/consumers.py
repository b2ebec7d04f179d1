"""The websockets. They only send: every change goes through REST."""

import time
from contextlib import suppress
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.db import Error as DatabaseError
from django.http import Http404
from django.urls import re_path
from redis import RedisError
from starlette.requests import HTTPConnection

from accounts.authentication import authorise
from accounts.models import Role
from cluster.endpoints import in_database
from coordinator.updates import CLUSTER_GROUP, job_group
from dashboard import summaries
from jobs import submission
from shoal.errors import Error
from shoal.protocol import limits


class Updates(AsyncWebsocketConsumer):  # type: ignore[misc]
    """Passes on the coordinator's updates, for one job or for the cluster."""

    job: str | None = None
    check_at = 0.0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            # A page whose socket closes opens another, so an absent Redis is no fault here.
            with suppress(RedisError, OSError):
                await super().__call__(scope, receive, send)
        finally:
            if self.job:
                summaries.leave(self.job, self.send)

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels' own tidies database connections in a thread, which costs more than a send."""
        if message["type"] == "update":
            # If the socket has just closed, the next message says so, and leaves the group.
            with suppress(OSError, RuntimeError):
                await self.send(message["text"])
                await self._check_now_and_then()
        else:
            await super().dispatch(message)

    async def connect(self) -> None:
        job = self.scope["url_route"]["kwargs"].get("job")
        if not await in_database(self._is_allowed, job):
            await self.close()
            return
        self.job, self.check_at = job, time.monotonic() + limits.SOCKET_CHECK_EVERY
        self.groups = [job_group(job) if job else CLUSTER_GROUP]
        await self.channel_layer.group_add(self.groups[0], self.channel_name)
        await self.accept()
        if job:
            await summaries.join(job, self.send)

    async def _check_now_and_then(self) -> None:
        """Signing out, or a revoked token, ends a socket that is already open."""
        if time.monotonic() >= self.check_at:
            self.check_at = time.monotonic() + limits.SOCKET_CHECK_EVERY
            if not await in_database(self._is_allowed, self.job):
                await self.close()

    def _is_allowed(self, job: str | None) -> bool:
        with suppress(Error, Http404, DatabaseError):
            authorise(HTTPConnection(self.scope), Role.VIEWER)
            return bool(job is None or submission.find(job))
        return False


class Unknown(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None

    async def connect(self) -> None:
        await self.close()


routes = [
    re_path(r"^ws/jobs/(?P<job>[0-9a-z]+)/$", Updates.as_asgi()),
    re_path(r"^ws/cluster/$", Updates.as_asgi()),
]
application = URLRouter([*routes, re_path("", Unknown.as_asgi())])
