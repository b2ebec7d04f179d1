"""A file lasts for as long as it has a name or a hold. Then its blocks go."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from cluster import requests
from cluster.files.transactions import changing
from cluster.models import Block, File, Hold, Node
from shoal.protocol import limits
from shoal.protocol.blocks import BlocksRemoved
from shoal.protocol.files import STREAMS

_SWEPT_AT_ONCE = 500


@dataclass(frozen=True)
class Caller:
    """A job's holds last until it ends. Any other holder must show up now and then."""

    job: str = ""

    def owner(self, holder: str) -> str:
        return STREAMS if self.job and holder.startswith(STREAMS) else self.job

    def holds(self, holder: str) -> QuerySet[Hold]:
        return Hold.objects.filter(job=self.owner(holder), holder=holder)

    def hold(self, holder: str, files: Iterable[str], label: str = "") -> None:
        until = self._until()
        rows = [
            Hold(file_id=f, job=self.owner(holder), holder=holder, label=label, until=until)
            for f in files
        ]
        Hold.objects.bulk_create(rows, ignore_conflicts=True)

    def renew(self, holder: str) -> None:
        if until := self._until():
            self.holds(holder).filter(until__lt=until - limits.HOLD / 10).update(until=until)

    def _until(self) -> float | None:
        return None if self.job else time.time() + limits.HOLD


def unwanted_files() -> QuerySet[File]:
    return File.objects.filter(key=None, removed_at=None, holds=None)


def sweep(now: float) -> None:
    """Record that files are gone. Nodes delete a block only on the word of such a record."""
    lapsed = Hold.objects.filter(until__lt=now)
    unwanted = unwanted_files()
    if Node.objects.exclude(mode="retired").filter(unknown_blocks__gt=0).exists():
        # This may be a restored database, and what it takes for an upload long since finished.
        unwanted = unwanted.filter(named=True)
    forgotten = File.objects.filter(removed_at__lt=now - limits.REMOVAL_REMEMBERED)
    while lapsed.exists() or unwanted.exists():
        with changing():
            lapsed.delete()
            ids = list(unwanted.values_list("pk", flat=True)[:_SWEPT_AT_ONCE])
            files, blocks = File.objects.filter(pk__in=ids), Block.objects.filter(file__in=ids)
            abandoned = files.filter(whole=False).exists()
            requests.submit(BlocksRemoved(list(blocks.values_list("pk", flat=True)), abandoned))
            blocks.delete()
            files.update(removed_at=now)
            forgotten.delete()
