import os
import signal
import subprocess
import sys
import threading

import pytest

import shoal
from tests.support.waiting import until

HOLDER = """
import ctypes, sys, shoal
with shoal.connect(sys.argv[1], sys.argv[2]) as sc:
    try:
        with sc.lock(sys.argv[3], ttl=float(sys.argv[4])) as lock:
            print(lock.token, flush=True)
            # Waits for input without letting go of the interpreter, as one long call would.
            ctypes.PyDLL(None).getchar()
            print(lock.lost, flush=True)
    except shoal.LockLostError:
        print("told", flush=True)
"""


@pytest.fixture
def hold(cluster):
    started = []

    def start(name, ttl):
        command = [sys.executable, "-c", HOLDER, cluster.url, cluster.token, name, str(ttl)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes))
        return started[-1], int(started[-1].stdout.readline())

    yield start
    for process in started:
        with process:
            process.kill()


def test_tokens_grow_and_a_held_lock_is_refused(sc, cluster):
    with sc.lock("reports/daily: ü") as first:
        with pytest.raises(shoal.LockTimeoutError, match=f"held by job {sc.job_id}"):
            sc.lock("reports/daily: ü", wait=0).acquire()
        assert cluster.get("/locks/reports/daily: ü")["waiters"] == []
        first.check()
    assert first.lost
    with sc.lock("reports/daily: ü", wait=0) as second:
        assert second.token > first.token


def test_waiters_are_served_in_order(sc, cluster):
    served = []

    def wait(number):
        with sc.lock("line"):
            served.append(number)

    threads = [threading.Thread(target=wait, args=(number,)) for number in range(4)]
    with sc.lock("line"):
        for count, thread in enumerate(threads, 1):
            thread.start()
            until(lambda count=count: len(cluster.get("/locks/line")["waiters"]) == count)
    for thread in threads:
        thread.join()
    assert served == [0, 1, 2, 3]


def test_a_dead_holders_lock_passes_on_long_before_its_ttl(sc, hold):
    holder, token = hold("killed", 3600)
    holder.kill()
    with sc.lock("killed", wait=60) as lock:
        assert lock.token == token + 1


def test_a_busy_holder_keeps_its_lock_and_a_frozen_one_is_told(sc, cluster, hold):
    holder, token = hold("frozen", 2)
    expiries = set()
    until(lambda: expiries.add(cluster.get("/locks/frozen")["expires_at"]) or len(expiries) > 2)
    os.kill(holder.pid, signal.SIGSTOP)
    with sc.lock("frozen", wait=60) as lock:
        assert lock.token == token + 1
        os.kill(holder.pid, signal.SIGCONT)
        assert holder.communicate("\n")[0].split() == ["True", "told"]
        lock.check()


def test_tasks_exclude_each_other(sc, tmp_path):
    total = tmp_path / "total"
    total.write_text("0")

    def add(_):
        with sc.lock("total") as lock:
            total.write_text(str(int(total.read_text()) + 1))
            return lock.token

    assert sorted(sc.range(20, partitions=2).map(add).collect()) == list(range(1, 21))
    assert total.read_text() == "20"


def test_a_task_cannot_run_actions(sc):
    with pytest.raises(shoal.TaskError, match="only the driver can use datasets"):
        sc.range(1).map(lambda _: sc.range(3).count()).collect()


def test_rest_shares_the_same_locks(sc, cluster):
    api = cluster.api
    token = api.post("/locks/rest/acquire", json={"ttl": 600}).json()["token"]
    assert api.post("/locks/rest/acquire").status_code == 409
    assert api.post("/locks/rest/renew", json={"token": token}).status_code == 204
    assert api.post("/locks/rest/release", json={"token": token}).status_code == 204
    assert api.post("/locks/rest/renew", json={"token": token}).status_code == 409
    lock = sc.lock("rest", wait=0).acquire()
    assert api.post("/locks/rest/release", json={"token": token}).status_code == 409
    listed = {each["name"]: each for each in cluster.items("/locks")}
    assert listed["rest"]["token"] == lock.token
    assert not any("leader" in name for name in listed)
    api.delete("/locks/rest")
    with pytest.raises(shoal.LockLostError):
        lock.release()


@pytest.mark.parametrize(("name", "ttl"), [("", 1), ("a\0", 1), ("a", 0), ("a", float("nan"))])
def test_bad_names_and_times_are_refused(sc, name, ttl):
    with pytest.raises(shoal.UsageError):
        sc.lock(name, ttl).acquire()
