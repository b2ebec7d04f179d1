"""Find the cluster that a command or `connect()` should use, or start one."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from shoal.client.http import Connection
from shoal.errors import ClusterError, UsageError
from shoal.local.home import Home, read_json

# A wrong address should be reported at once. Later calls have the patience for a restart.
_FIRST_CALL_PATIENCE = 5.0


@contextmanager
def reach_cluster(
    url: str | None = None, token: str | None = None, *, may_start: bool = True
) -> Iterator[Connection]:
    home = Home.current()
    url = url or os.environ.get("SHOAL_URL")
    token = token or os.environ.get("SHOAL_TOKEN")
    advice = ""
    with ExitStack() as stack:
        if url:
            if not url.lower().startswith(("http://", "https://")):
                raise UsageError(
                    f"{url!r} is not a cluster's web address, such as http://host:8800; "
                    "give none to use this machine"
                )
            token = token or _remembered_token(home, url)
        elif login := read_json(home.login_file):
            url, token = login["url"], token or login["token"]
            advice = "\nThat is from `shoal login`; after `shoal logout`, this machine is used."
        else:
            live = stack.enter_context(_local_cluster(home, may_start))
            url, token = live["url"], token or live["token"]
        assert url
        assert token
        connection = stack.enter_context(closing(Connection(url, token)))
        patience, connection.patience = connection.patience, _FIRST_CALL_PATIENCE
        try:
            connection.request("GET", "/healthz")
        except ClusterError as error:
            raise ClusterError(f"{error}{advice}") from None
        connection.patience = patience
        yield connection


def is_temporary(connection: Connection) -> bool:
    """Whether its cluster ends with the commands and programs that use it."""
    live = read_json(Home.current().cluster_file) or {}
    return live.get("url") == connection.url and bool(live.get("temporary"))


def _remembered_token(home: Home, url: str) -> str:
    for known in (read_json(home.login_file), read_json(home.cluster_file)):
        if known and known["url"].rstrip("/") == url.rstrip("/"):
            return str(known["token"])
    raise UsageError(f"no token for {url}; set SHOAL_TOKEN, or run `shoal login {url}`")


@contextmanager
def _local_cluster(home: Home, may_start: bool) -> Iterator[dict[str, str]]:
    using = home.lock("users", shared=True, wait=True)
    starting = home.lock("start", wait=True)
    assert using
    assert starting
    supervisor = None
    try:
        with starting:
            if not home.is_locked("cluster"):
                if not may_start:
                    raise ClusterError("no cluster is running; start one with `shoal up`")
                supervisor = _start(home)
            live = _await_cluster(home, supervisor)
        yield live
    finally:
        using.close()
        # Unless another command still uses it, it is gone by the time that this one ends.
        if supervisor and (alone := home.lock("users")):
            with alone:
                supervisor.terminate()
                supervisor.wait()


def _start(home: Home) -> subprocess.Popen[bytes]:
    home.cluster_file.unlink(missing_ok=True)
    with home.log("supervisor").open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shoal.local"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _await_cluster(home: Home, supervisor: subprocess.Popen[bytes] | None) -> dict[str, str]:
    while not (live := read_json(home.cluster_file)):
        if supervisor and supervisor.poll() is not None:
            raise ClusterError(home.log("supervisor").read_text().strip())
        if not supervisor and not home.is_locked("cluster"):
            raise ClusterError("the local cluster stopped while it was starting")
        time.sleep(0.02)
    return dict(live)
