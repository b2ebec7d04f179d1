"""Bytes that belong to a stream rather than to the job that runs it."""

from dataclasses import dataclass

from shoal.client.job import JobClient
from shoal.errors import ClusterError
from shoal.protocol import limits
from shoal.protocol.plans import Payload, digest_of

_INLINE = 4 * limits.KB


@dataclass(frozen=True)
class Parts:
    """A part lasts until a resume point is saved that does not name it."""

    stream: str

    def store(self, client: JobClient, data: bytes, *, inline: bool = True) -> Payload:
        if inline and len(data) <= _INLINE:
            return Payload(digest_of(data), len(data), data)
        part = Payload(digest_of(data), len(data))
        self._request(client, "PUT", part, data)
        return part

    def load(self, client: JobClient, part: Payload) -> bytes:
        data = self._request(client, "GET", part) if part.data is None else part.data
        if digest_of(data) != part.digest:
            raise ClusterError(f"part {part.digest} of the stream {self.stream} is corrupt")
        return data

    def _request(
        self, client: JobClient, method: str, part: Payload, data: bytes | None = None
    ) -> bytes:
        path = f"/internal/jobs/{client.briefing.job}/streams/parts/{part.digest}"
        params = {"name": self.stream}
        return client.connection.request(method, path, params=params, content=data).content
