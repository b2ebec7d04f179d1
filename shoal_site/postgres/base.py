"""PostgreSQL, with a few connections kept for the next request. Under ASGI each has a new thread.

Django's `pool` option does not serve. After a restart of the database it pauses for each dead
connection, twice as long each time.
"""

from collections import defaultdict, deque
from contextlib import suppress
from time import monotonic
from typing import Any

from django.db.backends.postgresql import base
from psycopg import Connection, OperationalError
from psycopg.pq import TransactionStatus

_MOST_SPARES = 4
# In seconds. A session may have gone bad and still answer, as one does on a demoted server.
_LIFETIME = 2.0
# Each with the time at which it expires.
_spares: defaultdict[str, deque[tuple[Connection[Any], float]]] = defaultdict(deque)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        self._spares = _spares[conn_params.get("dbname", "")]
        with suppress(IndexError):
            while True:
                spare, self._expires = self._spares.pop()
                if monotonic() < self._expires:
                    with suppress(OperationalError):
                        spare.execute("")
                        return spare
                spare.close()
        self._expires = monotonic() + _LIFETIME
        return super().get_new_connection(conn_params)

    def _close(self) -> None:
        # Inside `atomic`, Django goes on pointing at the connection that it has closed.
        unused = not self.in_atomic_block and self.connection.autocommit
        idle = self.connection.info.transaction_status == TransactionStatus.IDLE
        if unused and idle and len(self._spares) < _MOST_SPARES:
            self._spares.append((self.connection, self._expires))
        else:
            super()._close()  # type: ignore[misc]
