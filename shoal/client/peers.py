"""Requests to a node's data server.

They use the standard client, which reads straight from the socket, several times as fast as httpx.
"""

import http.client
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from ipaddress import ip_address
from urllib.parse import urlsplit

from shoal.client import tls
from shoal.protocol import limits

# All that can go wrong between here and a peer.
PEER_ERRORS = (OSError, http.client.HTTPException)


class RefusedError(http.client.HTTPException):
    """The peer answered, but did not do what was asked."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def ask(
    address: str,
    token: str,
    method: str,
    path: str,
    body: bytes | Iterable[bytes | memoryview] = b"",
    length: int | None = None,
    timeout: float = limits.TRANSFER_STALL,
) -> Iterator[http.client.HTTPResponse]:
    """A body that comes in pieces needs its `length`."""
    url = urlsplit(address)
    connection = (
        http.client.HTTPSConnection(url.netloc, timeout=timeout, context=tls.for_client())
        if url.scheme == "https"
        else http.client.HTTPConnection(url.netloc, timeout=timeout)
    )
    headers = {"Authorization": f"Bearer {token}"}
    if length is not None:
        headers["Content-Length"] = str(length)
    with closing(connection):
        connection.request(method, url.path + path, body, headers)
        with connection.getresponse() as answer:
            if answer.status != http.client.OK:
                raise RefusedError(answer.status, answer.read(1000).decode(errors="replace"))
            yield answer


def call(address: str, token: str, path: str, body: bytes = b"") -> bytes:
    with ask(address, token, "POST", path, body) as answer:
        return answer.read()
