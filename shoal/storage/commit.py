"""The one commit protocol, which every kind of output follows."""

from collections.abc import Iterator
from typing import Any, Protocol


class Sink(Protocol):
    """Tasks stage their parts out of sight; one commit then makes all of them appear.

    A sink is pickled to the nodes before it is prepared. Every method may run more than once, and
    may be cut off at any point.
    """

    @property
    def target(self) -> str:
        """What is written. The coordinator lets one action at a time write a target."""

    def prepare(self, commit_id: str) -> None:
        """On the driver, before any task: refuse an output that cannot be written."""

    def stage(self, commit_id: str, partition: int, attempt: int, batches: Iterator[Any]) -> Any:
        """Write one partition where no reader looks, and return a receipt for it."""

    def commit(self, commit_id: str, attempt: int, receipts: list[Any]) -> None:
        """Publish exactly the parts that these receipts name. `attempt` rises with each try."""

    def abort(self, commit_id: str) -> None:
        """Remove whatever was prepared or staged, which may be nothing."""
