"""The calls that a job's driver and runners make with the job's own token."""

import json
import secrets
from typing import TypeVar

from msgspec import msgpack, structs

from shoal.client.blocks.link import Link
from shoal.client.blocks.store import BlockStore
from shoal.client.http import Connection
from shoal.client.sealing import seal, unseal
from shoal.errors import ClusterError, UsageError
from shoal.protocol import limits
from shoal.protocol.calls import ActionStatus, Briefing, End, History, Memo, Point, SetAside
from shoal.protocol.masking import Masker
from shoal.protocol.plans import Payload, digest_of
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import DriverRequest, SubmitAction

T = TypeVar("T")


class JobClient:
    def __init__(self, url: str, briefing: Briefing) -> None:
        self.briefing = briefing
        self.connection = Connection(url, briefing.token)
        self.mask = Masker(briefing.secrets.values())
        self._key = briefing.sealing_key
        self.blocks = BlockStore(Link.through(self.connection))
        self._path = f"/jobs/{briefing.job}"

    def call(self, path: str, body: object, answer: type[T]) -> T:
        return msgpack.decode(self.connection.post(f"{self._path}{path}", body), type=answer)

    def store(self, data: bytes, *, inline: bool = True, freeable: bool = False) -> Payload:
        """Make bytes durable. Small ones are simply carried by whatever refers to them."""
        data = seal(self._key, data)
        digest = digest_of(data)
        if inline and len(data) <= limits.INLINE_PAYLOAD:
            return Payload(digest, len(data), data)
        if len(data) > limits.PAYLOAD:
            raise UsageError(
                f"a value of {len(data) // limits.MB:,} MB is past the limit of "
                f"{limits.PAYLOAD // limits.MB} MB for one function, broadcast or batch; "
                "write it to a file and read that in the tasks"
            )
        payload = Payload(digest, len(data), tag=secrets.token_hex(8) if freeable else "")
        if payload.size > limits.BLOCK_PAYLOAD:
            self.blocks.store_payload(payload.key, data)
        else:
            path = f"/internal{self._path}/payloads/{payload.key}"
            self.connection.request("PUT", path, content=data)
        return payload

    def free(self, keys: list[str]) -> None:
        self.connection.post(f"{self._path}/payloads/free", keys)

    def has(self, keys: list[str]) -> bool:
        """Whether none of these payloads has been freed."""
        return msgpack.decode(self.connection.post(f"{self._path}/payloads/have", keys), type=bool)

    def load(self, payload: Payload) -> bytes:
        if payload.data is not None:
            return unseal(self._key, payload.data)
        if payload.size > limits.BLOCK_PAYLOAD:
            data = self.blocks.load_payload(payload.key)
        else:
            data = self.connection.get(f"{self._path}/payloads/{payload.key}")
        if digest_of(data) != payload.digest:
            raise ClusterError(f"stored payload {payload.digest} is corrupt")
        return unseal(self._key, data)

    def send(self, *requests: DriverRequest) -> None:
        self.connection.post(f"{self._path}/requests", [self._masked(r) for r in requests])

    def _masked(self, request: DriverRequest) -> DriverRequest:
        """A plan's readable parts may name a database by its address."""
        if not (self.mask and isinstance(request, SubmitAction)):
            return request
        plan, mask = request.plan, self.mask
        stages = [structs.replace(stage, name=mask(stage.name)) for stage in plan.stages]
        shown = {"label": mask(plan.label), "commit": mask.within(plan.commit), "stages": stages}
        return structs.replace(request, plan=structs.replace(plan, **shown))

    def wait(self, job: str, number: int) -> ActionStatus:
        """Block until an action has ended: one of this job, or of a job that it resumes."""
        while True:
            answer = self.connection.get(f"{self._path}/actions/{job}/{number}")
            status = msgpack.decode(answer, type=ActionStatus)
            if status.state in ENDINGS:
                return status

    def counters(self, position: int) -> dict[str, int | float]:
        """The counters as they stood before the action at `position`."""
        answer = self.connection.get(f"{self._path}/counters/{position}")
        return msgpack.decode(answer, type=dict[str, int | float])

    def set_aside(
        self, job: str, before: int | None = None, *, rounds: bool = True
    ) -> list[SetAside]:
        """A job's bad records, as they stood before the action at that position.

        `rounds` takes in those of its streams' saved batches.
        """
        return self.call("/bad-records", (job, before, rounds), list[SetAside])

    def history(self) -> History:
        history = msgpack.decode(self.connection.get(f"{self._path}/history"), type=History)
        for memos in (history.memos, history.inherited_memos):
            memos.update({key: unseal(self._key, value) for key, value in memos.items()})
        return history

    def remember(self, memo: Memo) -> None:
        memo.value = seal(self._key, memo.value)
        self.connection.post(f"{self._path}/memos", memo)

    def plot(self, point: Point) -> None:
        self.connection.post(f"{self._path}/points", self.mask.within(point))

    def end(self, end: End) -> None:
        """Report the driver's end, and return once the coordinator has acted on it."""
        if self.mask:
            result = end.result and json.dumps(self.mask.within(json.loads(end.result)))
            end = structs.replace(end, error=self.mask(end.error), result=result)
        self.connection.post(f"{self._path}/end", end)
