"""`python -m shoal_site serve`: the web process."""

import argparse
import asyncio
import os
import socket

import django
import uvicorn

from cluster import schema
from shoal.client import tls


class Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, only to see whether it should stop."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.5)


parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["serve"])
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, default=8800)
parser.add_argument("--fd", type=int, help="a socket that is listening already")
parser.add_argument("--prepare", action="store_true", help="first set up a local cluster")
arguments = parser.parse_args()

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shoal_site.settings")
django.setup()
if arguments.prepare:
    from shoal_site.prepare import prepare_local_cluster

    prepare_local_cluster()
else:
    schema.await_known()

# `shoal up` listens only on loopback.
certificate, key = tls.server_files() if arguments.fd is None else (None, None)
config = uvicorn.Config(
    "shoal_site.asgi:application",
    host=arguments.host,
    port=arguments.port,
    ssl_certfile=certificate,
    ssl_keyfile=key,
    lifespan="off",
    log_config=None,
    access_log=False,
    # Compressing each update for each page would cost more than the job that they watch.
    ws_per_message_deflate=False,
    ws_max_size=1024,
    timeout_keep_alive=75,
    timeout_graceful_shutdown=2,
)
Server(config).run(None if arguments.fd is None else [socket.socket(fileno=arguments.fd)])
