"""One connection to web, which rides out restarts and turns problem documents into errors."""

import time
from collections.abc import Iterator
from typing import Any

import httpx
import msgspec

from shoal.client import tls
from shoal.errors import ClusterError, Error, JobError, ReplacedError, UsageError
from shoal.protocol import limits

MSGPACK = "application/vnd.msgpack"

_ERRORS: dict[int, type[Error]] = {400: UsageError, 404: UsageError, 409: UsageError}
_ERRORS |= {410: JobError, 412: ReplacedError, 413: UsageError, 422: UsageError}
_LONGEST_PAUSE = 1.0
_TOO_OFTEN = 429
_PASSING = (_TOO_OFTEN, 502, 503, 504)


class Connection:
    """Every call made through it must be safe to repeat."""

    def __init__(self, url: str, token: str, patience: float = limits.SERVER_PATIENCE) -> None:
        self.url = url.rstrip("/")
        self.token = token
        self.patience = patience
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(60, connect=10),
            # Loading certificates takes longer than a small job, and plain HTTP needs none.
            verify=self.url.startswith("https:") and tls.for_client(),
            trust_env=self.url.startswith("https:"),
        )

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        deadline, pause = None, 0.05
        while True:
            try:
                response = self.http.request(method, path, **arguments)
            except (httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
                raise UsageError(f"cannot call {self.url!r}: {error}") from None
            except httpx.TransportError as error:
                trouble = str(error) or type(error).__name__
            else:
                if response.status_code not in _PASSING:
                    return check(response)
                trouble = _detail(response)
                if response.status_code == _TOO_OFTEN:
                    pause = _LONGEST_PAUSE
            deadline = deadline or time.monotonic() + self.patience
            if time.monotonic() >= deadline:
                raise ClusterError(f"cannot reach Shoal at {self.url}: {trouble}")
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def rest(self, method: str, path: str, **arguments: Any) -> Any:
        """Call the public API, and return its JSON."""
        response = self.request(method, f"/api/v1{path}", **arguments)
        return response.json() if response.content else None

    def pages(self, path: str, **params: Any) -> Iterator[Any]:
        """Every item of a list in the public API."""
        while True:
            page = self.rest("GET", path, params=params)
            yield from page["items"]
            if page["next"] is None:
                return
            params["cursor"] = page["next"]

    def post(self, path: str, body: object) -> bytes:
        """Make an internal call."""
        content = msgspec.msgpack.encode(body)
        headers = {"Content-Type": MSGPACK}
        return self.request("POST", f"/internal{path}", content=content, headers=headers).content

    def get(self, path: str, **params: Any) -> bytes:
        return self.request("GET", f"/internal{path}", params=params).content

    def close(self) -> None:
        self.http.close()


def check(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    raise _ERRORS.get(response.status_code, ClusterError)(_detail(response))


def _detail(response: httpx.Response) -> str:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        return str(response.json()["detail"])
    return f"{response.url} answered {response.status_code} {response.reason_phrase}"
