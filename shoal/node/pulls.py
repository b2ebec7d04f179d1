"""Copy map output here ahead of the tasks that will read it. This takes no slot."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from shoal.client.peers import PEER_ERRORS
from shoal.protocol.messages import Pull
from shoal.runtime.failures import FetchError
from shoal.runtime.fetch import Fetcher

_THREADS = 2


class Puller:
    def __init__(self, fetcher: Fetcher, is_released: Callable[[str], bool]) -> None:
        self._fetcher, self._is_released = fetcher, is_released
        self._threads = ThreadPoolExecutor(_THREADS, "pull")
        self._jobs: set[str] = set()

    def jobs(self) -> set[str]:
        """Heartbeats list them, so that their files go even if the word of their end is lost."""
        self._jobs -= {job for job in list(self._jobs) if self._is_released(job)}
        return set(self._jobs)

    def pull(self, pull: Pull) -> None:
        self._jobs.add(pull.job)
        self._threads.submit(self._copy, pull)

    def _copy(self, pull: Pull) -> None:
        # The task that needs the data will meet any trouble itself, and report it.
        with suppress(FetchError, *PEER_ERRORS):
            for segment in pull.segments:
                if not self._is_released(pull.job):
                    self._fetcher.pull(pull.source, segment)
        if self._is_released(pull.job):
            shutil.rmtree(self._fetcher.scratch / pull.job, ignore_errors=True)
